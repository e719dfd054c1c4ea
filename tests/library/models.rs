//! The model file.

use hermite_bridge::course::Quantity;
use hermite_bridge::io::{Cells, Origin};
use hermite_bridge::{
    Class, Error, FitOptions, Interpolation, Model, Points, Relaxation, Sampling, Schedule,
};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::support::*;

fn model(options: &FitOptions, points: usize) -> Model {
    let (bridge, mut report) = swiss_roll_problem(points, 0.5).fit(options).unwrap();
    report.findings.seconds = None;
    let ids = Some((0..points).map(|k| format!("cell {k}")).collect());
    let cells = vec![Cells { ids, ..Cells::at(0..points) }, Cells::at(0..points)];
    Model {
        origin: Origin {
            id_column: Some("cell".into()),
            array_times: Some(vec![0.0, 2.0]),
            columns: Some(vec!["x".into(), "é".into()]),
            embedding: Some("X_umap".into()),
            ..Origin::default()
        },
        cells,
        ..Model::new(bridge, report)
    }
}

#[test]
fn every_class_comes_back_whole() {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    for class in [Class::Hermite, Class::LogHermite, Class::Mlp, Class::Sinkhorn] {
        let model = model(&FitOptions::with(class), 200);
        model.save(&path).unwrap();
        assert_eq!(Model::load(&path).unwrap(), model);
    }
}

#[test]
fn epsilon_tau_and_the_class_are_the_bridges_own_whatever_the_report_says() {
    let relaxed = swiss_roll_problem(100, 0.5).unbalanced(Relaxation { source: 0.9, target: 1.0 });
    let fits = [
        relaxed.unwrap().fit(&FitOptions::default()).unwrap(),
        swiss_roll_problem(100, 0.7).fit(&FitOptions::with(Class::Hermite)).unwrap(),
    ];
    for (bridge, _) in &fits {
        for bridge in [bridge.clone(), bridge.reversed().unwrap()] {
            for (_, report) in &fits {
                let bytes = Model::new(bridge.clone(), report.clone()).to_bytes().unwrap();
                assert_eq!(Model::from_bytes(&bytes).unwrap().bridge(), &bridge);
            }
        }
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
    let field = br#"version\":4"#;
    let at = bytes.windows(field.len()).position(|window| window == field).unwrap();
    bytes[at + field.len() - 1] = b'9';
    let (body, checksum) = bytes.split_last_chunk_mut().unwrap();
    *checksum = crc32fast::hash(body).to_le_bytes();
    std::fs::write(&path, bytes).unwrap();
    let message = Model::load(&path).unwrap_err().to_string();
    assert!(message.contains("format version 9") && message.contains("upgrade"), "{message}");
}

/// Every later release must open these files, and give the values that were recorded with them.
#[test]
fn the_files_of_format_version_1_open_and_give_the_same_values() {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/models-v1");
    let expected: serde_json::Value =
        serde_json::from_str(include_str!("../fixtures/models-v1/values.json")).unwrap();
    let probes = Points::from_rows(&[[0.25, -0.5], [-0.75, 1.0], [4.0, 4.0]]).unwrap();
    for name in ["hermite", "log-hermite", "mlp", "sinkhorn", "course"] {
        let model = Model::load(format!("{directory}/{name}.safetensors")).unwrap();
        assert_eq!(Model::from_bytes(&model.to_bytes().unwrap()).unwrap(), model);
        for (what, key) in [(Quantity::LogPotential, "log-potential"), (Quantity::Drift, "drift")] {
            let values =
                model.course.evaluate(what, &probes, Some(0.5), false, Schedule::Constant).unwrap();
            assert_close(values.values(), &flat(&expected[name][key]), 1e-9);
        }
        let report = model.report_json();
        for (key, value) in expected[name]["report"].as_object().unwrap() {
            assert_eq!(&report[key], value, "{name}: {key}");
        }
        assert_eq!(report["interpolation"], "bridge");
        assert_eq!(model.cells[1].ids.as_ref().unwrap()[0], "cell12");
        assert_eq!(model.cells[1].labels.as_ref().unwrap()[0], "=b");
    }
}

#[test]
fn every_released_file_is_migrated_whole_to_the_one_format() {
    let mut count = 0;
    for version in 1..=4 {
        let folder = format!("{}/tests/fixtures/models-v{version}", env!("CARGO_MANIFEST_DIR"));
        let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        for path in paths.filter(|path| path.extension().unwrap() == "safetensors") {
            let bytes = Model::load(&path).unwrap().to_bytes().unwrap();
            assert!(String::from_utf8_lossy(&bytes).contains(r#"version\":4"#), "{path:?}");
            // A mixture's report holds NaN, which equals nothing.
            let [old, new] = [Model::load(&path), Model::from_bytes(&bytes)]
                .map(|it| format!("{:?}", it.unwrap()));
            assert!(old == new, "{path:?}");
            count += 1;
        }
    }
    assert_eq!(count, 16);
}

/// A file that was altered, and given a fresh checksum, is refused or works. It never panics.
#[test]
fn fuzzed_models_never_panic() {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
    let seeds = [
        "v1/hermite",
        "v1/log-hermite",
        "v1/mlp",
        "v1/course",
        "v2/mixture",
        "v2/without-points",
        "v3/tuned",
        "v3/learned",
        "v3/without-points",
        "v3/genes",
        "v1/picked",
    ]
    .map(|name| std::fs::read(format!("{directory}/models-{name}.safetensors")).unwrap());
    let migrated = seeds.iter().map(|bytes| Model::from_bytes(bytes).unwrap().to_bytes().unwrap());
    let seeds = [seeds.to_vec(), migrated.collect()].concat();
    let (mut rng, mut opened) = (Xoshiro256PlusPlus::seed_from_u64(1), 0);
    for case in 0..std::env::var("HBRIDGE_CASES").map_or(6000, |cases| cases.parse().unwrap()) {
        let mut bytes = seeds[case % seeds.len()].clone();
        for _ in 0..rng.random_range(1..3) {
            let at = rng.random_range(0..bytes.len());
            bytes[at] = if bytes[at].is_ascii_digit() {
                rng.random_range(b'0'..=b'9')
            } else {
                rng.random()
            };
        }
        let (body, checksum) = bytes.split_last_chunk_mut().unwrap();
        *checksum = crc32fast::hash(body).to_le_bytes();
        let Ok(model) = Model::from_bytes(&bytes) else { continue };
        let _ = (
            model.report_text(),
            model.bridge().plan().and_then(|it| it.log_potential(it.problem().source().points())),
        );
        let _ = model.course.sample(&Sampling {
            interpolation: rng.random::<bool>().then_some(Interpolation::Smooth),
            reverse: rng.random(),
            ..Sampling::at(&[0.5])
        });
        let _ = hermite_bridge::workflow::Tabulation::new(&model, &[], None, rng.random())
            .and_then(|it| it.per_point());
        opened += 1;
    }
    assert!(opened > 100);
}
