//! The model file.

use hermite_bridge::io::{Annotations, Model};
use hermite_bridge::{Error, FitOptions};

use crate::support::*;

fn model(options: &FitOptions, points: usize) -> Model {
    let (bridge, mut report) = swiss_roll_problem(points, 0.5).fit(options).unwrap();
    report.seconds = None;
    let ids = Some((0..points).map(|k| format!("cell {k}")).collect());
    let annotations = vec![Annotations { ids, labels: None }, Annotations::default()];
    Model {
        columns: Some(vec!["x".into(), "é".into()]), annotations, ..Model::new(bridge, report)
    }
}

#[test]
fn every_class_comes_back_whole() {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    for class in CLASSES {
        let model = model(&FitOptions::with(class), 200);
        model.save(&path).unwrap();
        assert_eq!(Model::load(&path).unwrap(), model);
    }
}

#[test]
fn any_cut_and_any_flipped_byte_is_noticed() {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    model(&FitOptions::default(), 4).save(&path).unwrap();
    let whole = std::fs::read(&path).unwrap();
    for at in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 1 << (at % 8);
        for damaged in [&whole[..at], &flipped] {
            std::fs::write(&path, damaged).unwrap();
            let error = Model::load(&path).unwrap_err();
            assert!(
                matches!(error, Error::Input(_)) && error.to_string().contains("damaged"),
                "{error}"
            );
        }
    }
}

#[test]
fn a_later_version_is_named() {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    model(&FitOptions::default(), 4).save(&path).unwrap();
    let mut bytes = std::fs::read(&path).unwrap();
    let field = br#"version\":1"#;
    let at = bytes.windows(field.len()).position(|window| window == field).unwrap();
    bytes[at + field.len() - 1] = b'9';
    let (body, checksum) = bytes.split_last_chunk_mut().unwrap();
    *checksum = crc32fast::hash(body).to_le_bytes();
    std::fs::write(&path, bytes).unwrap();
    let message = Model::load(&path).unwrap_err().to_string();
    assert!(message.contains("format version 9") && message.contains("upgrade"), "{message}");
}
