//! `--process`, `--interpolation` and `--tune`.

use serde_json::json;

use crate::support::*;

const ROTATION: &str = r#"{"drift": [[0, -1], [1, 0]], "offset": [0.5, 0], "noise": 0.2}"#;

fn vortex() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run("generate vortex -n 150 -o v.csv");
    sandbox
}

#[test]
fn a_process_is_kept_by_the_model_and_serves_every_command() {
    let sandbox = Sandbox::fitted();
    sandbox.write("p.json", ROTATION);
    for class in ["sinkhorn", "mixture"] {
        let report =
            sandbox.json(&format!("fit a.csv b.csv --process p.json --potential {class} -o m"));
        assert_eq!(report["process"]["drift"], json!([[0.0, -1.0], [1.0, 0.0]]));
        assert_eq!((&report["interpolation"], &report["epsilon"]), (&json!("bridge"), &json!(0.2)));
        assert_eq!(sandbox.json("info m")["process"], report["process"]);
        for (options, count) in [("", 300), ("--method euler", 300), ("--reverse", 400)] {
            assert_eq!(cells(&sandbox.run(&format!("sample m --time 0.5 {options}"))).len(), count);
        }
        assert_eq!(cells(&sandbox.run("eval m a.csv --what drift --time 0.5")).len(), 300);
        sandbox.run("plot m -o p.svg");
    }
}

#[test]
fn a_process_file_is_read_as_editors_save_it() {
    let sandbox = Sandbox::fitted();
    let utf16 = [0xfeff].into_iter().chain(ROTATION.encode_utf16()).flat_map(u16::to_le_bytes);
    let windows = format!("\u{feff}{}\r\n", ROTATION.replace(", \"", ",\r\n\""));
    let models = [ROTATION.into(), windows.into_bytes(), utf16.collect()].map(|bytes: Vec<u8>| {
        sandbox.write("p.json", bytes);
        sandbox.run("fit a.csv b.csv --process p.json -o m");
        sandbox.read("m")
    });
    assert!(models.iter().all(|model| model == &models[0]));
}

#[test]
fn bad_processes_and_settings_are_refused() {
    let sandbox = Sandbox::fitted();
    let fit = "fit a.csv b.csv -o m";
    for (text, words) in [
        (r#"{"noise": [[1, 1], [1, 1]]}"#, ["--process", "singular"]),
        (r#"{"drift": [1, 2, 3]}"#, ["--process", "2 × 2"]),
        (r#"{"A": 1}"#, ["p.json", "drift"]),
        ("[[0, -1], [1, 0]]", ["p.json", "looks like"]),
    ] {
        sandbox.write("p.json", text);
        sandbox.fails(&format!("{fit} --process p.json"), 2, &words);
    }
    sandbox.write("p.json", ROTATION);
    sandbox.fails(&format!("{fit} --process p.json --epsilon 1"), 2, &["has a noise"]);
    sandbox.fails(&format!("{fit} --process lern"), 2, &["lern", "learn"]);
    sandbox.fails(&format!("{fit} --process learn"), 2, &["time course"]);
    sandbox.fails(&format!("{fit} --tune"), 2, &["--tune", "time course"]);
    sandbox.fails("sample m --interpolation matched --method euler", 2, &["--interpolation"]);
    sandbox.fails("sample m --interpolation matched --smooth", 2, &["--smooth"]);
}

#[test]
fn the_report_says_which_interpolation_applies_and_what_was_learned() {
    let sandbox = vortex();
    for (options, interpolation) in
        [("", "matched"), ("--sigma 0.2", "bridge"), ("--process learn", "matched")]
    {
        let report = sandbox.json(&format!("fit v.csv -o m {options}"));
        assert_eq!(report["interpolation"], interpolation);
        assert!(sandbox.run("info m").contains(interpolation));
        let descendants = report["intervals"][0]["effective_descendants"].as_f64().unwrap();
        assert!((2.0..150.0).contains(&descendants));
        let named = sandbox.run(&format!("sample m --time 2.5 --interpolation {interpolation}"));
        assert_eq!(sandbox.run("sample m --time 2.5"), named);
    }
    let drift = &sandbox.json("info m")["process"]["drift"];
    assert!(drift[0][1].as_f64().unwrap() < -0.4 && drift[1][0].as_f64().unwrap() > 0.4, "{drift}");
    assert!(sandbox.run("info m").contains("drift A"));
}

#[test]
fn a_tuned_model_keeps_its_choice_and_validation_tunes_without_each_time() {
    let sandbox = vortex();
    let tune = "--tune --process brownian --unbalanced 1";
    let report = sandbox.json(&format!("fit v.csv {tune} -o m"));
    assert_eq!(report["interpolation"], "smooth");
    assert_eq!(sandbox.json("info m")["tuning"], report["tuning"]);
    assert_eq!(sandbox.run("sample m --time 2.5"), sandbox.run("sample m --time 2.5 --smooth"));

    let table = String::from_utf8(sandbox.read("v.csv")).unwrap();
    let is_held_out = |line: &&str| line.starts_with("3,");
    let (held_out, others): (Vec<&str>, Vec<&str>) = table.lines().partition(is_held_out);
    sandbox.write("others.csv", others.join("\n"));
    sandbox.write("three.csv", [&others[..1], &held_out].concat().join("\n"));
    sandbox.run(&format!("fit others.csv {tune} -o m"));
    sandbox.run("sample m --time 3 -o predicted.csv");
    let blind = sandbox.run("distance predicted.csv three.csv --metric w2");
    let scores = &sandbox.json(&format!("validate v.csv {tune}"))["scores"];
    assert_eq!(scores[1]["method"], "bridge, default epsilon, tuned");
    let scored = scores[1]["by_time"][2]["w2"].as_f64().unwrap();
    approx::assert_relative_eq!(blind.trim().parse::<f64>().unwrap(), scored, max_relative = 1e-9);
}

#[test]
fn one_wide_day_does_not_blur_the_others() {
    let sandbox = Sandbox::of_case("one-wide-day");
    // Growth is inferred from fits with a marginal error of 0.01, which would hide a slight blur.
    for (growth, least) in [("--growth-rates none", 0.999), ("", 0.99)] {
        sandbox
            .run(format!("fit in.csv --time-column day --label-column type -o m {growth}").trim());
        let table = sandbox.run("transitions m --between 0,1");
        assert!(column(&table, 4)[0] > least && column(&table, 5)[1] > least, "{table}");
    }
}

/// Every later release must open these files, and give the values that were recorded with them.
#[test]
fn the_files_of_format_version_3_open_and_give_the_same_drift() {
    let sandbox = Sandbox::new();
    for (name, expected, key) in [
        ("tuned", include_str!("../fixtures/models-v3/tuned.csv"), "tuning"),
        ("learned", include_str!("../fixtures/models-v3/learned.csv"), "process"),
        ("without-points", include_str!("../fixtures/models-v3/without-points.csv"), "process"),
    ] {
        let (model, points) = (format!("@/models-v3/{name}.safetensors"), "@/models-v2/points.csv");
        let drift = sandbox.run(&format!("eval {model} {points} --what drift --time 1.5"));
        for axis in 0..2 {
            approx::assert_abs_diff_eq!(
                column(&drift, axis)[..],
                column(expected, axis)[..],
                epsilon = 1e-9
            );
        }
        let report = sandbox.json(&format!("info {model}"));
        assert!(report[key].is_object() && report["interpolation"] != "bridge", "{name}");
        let sample = format!("sample {model} --from {points} --from-time 1 --time 1.5");
        assert_eq!(cells(&sandbox.run(&sample)).len(), 3);
    }
}
