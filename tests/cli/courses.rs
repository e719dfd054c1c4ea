//! Time courses, from a table to fates.

use crate::support::*;

/// Two lineages, far apart, at three days in shuffled rows. The upper one triples its share.
fn lineages() -> Sandbox {
    let sandbox = Sandbox::new();
    let row = |k: usize| {
        let (day, is_upper) = ([10.0, 2.0, 2.5][k % 3], k / 3 % 4 < if k % 3 == 1 { 1 } else { 3 });
        let (kind, height, growth) = if is_upper { ("=up", 4.0, 9) } else { ("down", 0.0, 1) };
        format!(
            "c{k},{day},{kind},{},{},{}\n",
            if day == 2.0 { growth } else { 1 },
            day / 10.0 + (k as f64).sin() / 4.0,
            height + (k as f64).cos() / 4.0
        )
    };
    sandbox.write(
        "t.csv",
        format!("cell,day,kind,growth,x,y\n{}", (0..240).map(row).collect::<String>()),
    );
    sandbox
}

const FIT: &str = "fit t.csv --time-column day --label-column kind --epsilon 0.1 -o m";

#[test]
fn a_course_keeps_its_times_in_order_and_its_ids() {
    let sandbox = lineages();
    let report = sandbox.json(&format!("{FIT} --columns x,y"));
    assert_eq!(report["times"], serde_json::json!([2.0, 2.5, 10.0]));
    assert_eq!(
        (&report["intervals"][1]["horizon"], &report["intervals"][1]["epsilon"]),
        (&7.5.into(), &0.1.into())
    );
    assert!(sandbox.run("info m").contains("2.5 to 10"));
    for (options, first_id) in [
        ("--time 2.2", "c1"),
        ("--time 6", "c2"),
        ("--time 6 --from-time 2", "c1"),
        ("--time 6 --reverse --smooth", "c0"),
    ] {
        let rows = cells(&sandbox.run(&format!("sample m {options}")));
        assert_eq!((rows.len(), rows[0][2].as_str()), (80, first_id));
    }
    sandbox.run("sample m --time 6 -o six.csv");
    assert_eq!(
        cells(&sandbox.run("sample m --from six.csv --from-time 6 --reverse --time 2")).len(),
        80
    );
    assert_eq!(cells(&sandbox.run("eval m six.csv --what drift --time 6 --reverse")).len(), 80);
    sandbox.run("plot m --smooth -o p.svg");
    assert!(String::from_utf8(sandbox.read("p.svg")).unwrap().contains("t = 6.25"));

    sandbox.run("sample m --time 6 -o six.npy");
    sandbox.fails("sample m --from six.npy", 2, &["--from-time"]);
    sandbox.fails("sample m --from six.csv --from-time 6 --time 3", 2, &["--from-time", "reverse"]);
    sandbox.fails("sample m --time 1", 2, &["--time", "2.0 and 10.0"]);
    sandbox.fails("sample m --smooth --method euler", 2, &["smooth needs the exact sampler"]);
    sandbox.fails(&format!("{FIT} --columns x,y --horizon 2"), 2, &["--horizon"]);
    sandbox.fails("transitions m --between 2,3", 2, &["--between", "2.5"]);
}

#[test]
fn growth_weights_or_relaxed_marginals_keep_the_lineages_apart() {
    let sandbox = lineages();
    let down_to_up = |options: &str| {
        sandbox.run(&format!("{FIT} {options}"));
        let table = sandbox.run("transitions m --between 2,10");
        assert!(
            table.starts_with("direction,time,fate_time,label,'=up,down\nfates,2,10,'=up,"),
            "{table}"
        );
        column(&table, 4)[1]
    };
    approx::assert_abs_diff_eq!(down_to_up("--columns x,y"), 2.0 / 3.0, epsilon = 0.01);
    let ancestors = sandbox.run("transitions m --reverse --per-point");
    assert!(
        ancestors.starts_with(
            "direction,time,ancestor_time,id,label,'=up,down\nancestors,10,2,c0,'=up,"
        )
    );
    assert!(down_to_up("--source-weights growth") < 0.01);
    assert!(down_to_up("--columns x,y --unbalanced 0.8,1") < 0.01);
    // With the target exact, the upper lineage must go from a quarter to three quarters.
    let growth = sandbox.run("growth m");
    let upper: f64 = column(&growth, 2)[..80].iter().step_by(4).sum();
    assert!(growth.starts_with("time,id,growth\n2,c1,") && (upper / 20.0 - 3.0).abs() < 0.02);
}

#[test]
fn validate_compares_lists_of_settings_with_the_baselines() {
    let sandbox = lineages();
    let command = "validate t.csv --time-column day --columns x,y --epsilon 0.1,1 --unbalanced 1,0.9 --max-points 50";
    let report = sandbox.json(command);
    let methods: Vec<&str> = report["scores"]
        .as_array()
        .unwrap()
        .iter()
        .map(|score| score["method"].as_str().unwrap())
        .collect();
    assert_eq!(
        methods[1..],
        [
            "bridge, epsilon 0.1, tau 0.9",
            "bridge, epsilon 1",
            "bridge, epsilon 1, tau 0.9",
            "random pairing, epsilon 0.1",
            "random pairing, epsilon 1",
            "random pairing",
            "previous snapshot",
            "next snapshot",
            "pooled neighbours",
            "two halves"
        ]
    );
    assert_eq!(report["times"], serde_json::json!([2.5]));
    assert!(sandbox.run(command).contains("at most 50 random points"));
}

#[test]
fn a_path_that_is_born_on_the_way_has_its_own_number_and_id() {
    let sandbox = lineages();
    sandbox.run(&format!("{FIT} --columns x,y --unbalanced 0.9"));
    let output = sandbox.output("sample m --time 2,10 -n 500");
    assert!(String::from_utf8_lossy(&output.stderr).contains("--from-time"));
    let rows = cells(&String::from_utf8(output.stdout).unwrap());
    let is_upper = |row: &[String]| row[4].parse::<f64>().unwrap() > 2.0;
    let mut born = 0;
    for pair in rows.chunks(2) {
        let cell: usize = pair[1][2][1..].parse().unwrap();
        if pair[0][0] == pair[1][0] {
            assert!(pair[0][2] == pair[1][2] && is_upper(&pair[0]) == is_upper(&pair[1]));
        } else {
            // The cells of day 2.5 are c2, c5 and so on.
            assert!(cell % 3 == 2 && is_upper(&pair[1]) == (cell / 3 % 4 < 3));
            born += 1;
        }
    }
    assert!(born > 50);
}

#[test]
fn labels_tighten_the_fit_and_a_collapse_is_told() {
    let sandbox = lineages();
    let tolerance = |options: &str| {
        sandbox.json(&format!("fit t.csv --time-column day --columns x,y -o m {options}"))["intervals"][0]["tolerance"].as_f64().unwrap()
    };
    let tolerances =
        ["", "--label-column cell", "--label-column cell --tolerance 0.01"].map(tolerance);
    approx::assert_relative_eq!(
        tolerances[..],
        [0.001, 0.005 / 80.0, 0.01][..],
        max_relative = 1e-9
    );
    let output = sandbox
        .output("fit t.csv --time-column day --columns x,y --epsilon 1e-4 --unbalanced 0.5 -o m");
    assert!(
        String::from_utf8_lossy(&output.stderr)
            .contains("from time 2.5 to 10, the fit rests on a handful")
    );
}
