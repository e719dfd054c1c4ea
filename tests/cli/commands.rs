//! Each command's main job.

use hermite_bridge::{Method, Model, Points, Sampling, Schedule};

use crate::support::*;

fn npy(bytes: &[u8]) -> (Vec<u64>, Vec<f64>) {
    let array = npyz::NpyFile::new(bytes).unwrap();
    (array.shape().to_vec(), array.into_vec().unwrap())
}

fn coordinates(table: &str, first: usize) -> Vec<f64> {
    column(table, first)
        .into_iter()
        .zip(column(table, first + 1))
        .flat_map(<[f64; 2]>::from)
        .collect()
}

#[test]
fn the_demo_fits_the_hermite_class_and_writes_its_samples() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run("demo").contains("hermite, degree"));
    assert!(
        sandbox.json("info hbridge-demo/demo-bridge.safetensors")["marginal_error"]
            .as_f64()
            .unwrap()
            <= 0.01
    );
    let samples = String::from_utf8(sandbox.read("hbridge-demo/demo-samples.csv")).unwrap();
    assert_eq!(cells(&samples).len(), 5 * 2000);
}

#[test]
fn info_repeats_the_report_of_the_fit() {
    let sandbox = Sandbox::fitted();
    let mut report = sandbox.json("fit a.csv b.csv --sigma 0.5 --horizon 2 --potential log-hermite --degree 7 --loss squared -o m");
    assert_eq!(
        (&report["epsilon"], &report["degree"], &report["potential"]),
        (&0.5.into(), &7.into(), &"log-hermite".into())
    );
    assert!(
        ["risk", "marginal_error", "iterations", "seconds"]
            .iter()
            .all(|key| report[key].as_f64().unwrap() > 0.0)
    );
    report["seconds"].take();
    assert_eq!(sandbox.json("info m"), report);
    assert_eq!(column(&sandbox.run("sample m -n 1"), 1), [2.0]);
}

#[test]
fn a_given_degree_that_falls_short_is_a_success_with_a_warning() {
    let output = Sandbox::fitted().output("fit a.csv b.csv --degree 1 -o m");
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stderr).starts_with("warning")
    );
}

#[test]
fn samples_are_the_librarys_in_every_format() {
    let sandbox = Sandbox::fitted();
    let bridge = Model::load(sandbox.path().join("m")).unwrap().bridge().clone();
    let (method, schedule) = (Method::Euler { steps: 4 }, Schedule::Cosine);
    let sampling = Sampling {
        count: Some(20_000),
        reverse: true,
        method,
        schedule,
        seed: 5,
        ..Sampling::at(&[0.75, 0.1])
    };
    let positions = bridge.sample(&sampling).unwrap().positions;
    let command = "sample m -n 20000 --reverse --method euler --steps 4 --schedule cosine --seed 5 --time 0.75,0.1";
    sandbox.run(&format!("{command} -o s.npy"));
    assert!(
        npy(&sandbox.read("s.npy"))
            == (vec![2, 20_000, 2], [positions[0].values(), positions[1].values()].concat())
    );
    let table = sandbox.run(command);
    assert!(table.starts_with("path,time,x1,x2\n0,0.75,") && column(&table, 0)[39_999] == 19_999.0);
    let by_path: Vec<f64> =
        positions[0].rows().zip(positions[1].rows()).flat_map(|(a, b)| [a, b].concat()).collect();
    assert!(coordinates(&table, 2) == by_path);
    sandbox.run("sample m -o s.npy");
    assert_eq!(npy(&sandbox.read("s.npy")).0, [300, 2]);
}

#[test]
fn an_output_reads_back_as_input() {
    let sandbox = Sandbox::fitted();
    let expected = coordinates(&sandbox.run("sample m --time 0.5"), 2);
    for file in ["s.csv", "s.tsv", "s.npy"] {
        sandbox.run(&format!("sample m --time 0.5 -o {file}"));
        assert_eq!(sandbox.points_in(file, "").concat(), expected);
    }
    sandbox.run("sample m --time 0.5,1 -o s.csv");
    sandbox.fails("sample m --from s.csv", 2, &["s.csv", "0.5, 1", "--at-time"]);
    assert_eq!(sandbox.points_in("s.csv", "--at-time 0.5").concat(), expected);
}

#[test]
fn new_starts_keep_their_order_and_ids_and_end_on_the_reference() {
    let sandbox = Sandbox::fitted();
    sandbox.write("from.csv", "x2,id,x1\n0.5,007,0.25\n-1.5,\"=1+1, <b>\",1.25\n");
    sandbox.write("reference.csv", "x1,x2\n0.125,0.75\n");
    let table = sandbox.run("sample m --from from.csv --reference reference.csv --time 0,1");
    let expected = "path,time,id,x1,x2\n0,0,007,0.25,0.5\n0,1,007,0.125,0.75\n\
                    1,0,\"'=1+1, <b>\",1.25,-1.5\n1,1,\"'=1+1, <b>\",0.125,0.75\n";
    assert_eq!(table, expected);
    sandbox.write("again.csv", &table);
    assert_eq!(
        sandbox.run("sample m --from again.csv --at-time 0 --reference reference.csv --time 0,1"),
        table
    );
}

#[test]
fn eval_gives_the_potential_the_drift_and_the_destination() {
    let sandbox = Sandbox::fitted();
    sandbox.run("fit a.csv b.csv --epsilon 0.25 --potential hermite -o m");
    let log_g = column(&sandbox.run("eval m b.csv --what log-potential"), 0);
    approx::assert_abs_diff_eq!(
        log_g.iter().map(|log| (-log).exp()).sum::<f64>(),
        400.0,
        epsilon = 1e-9
    );
    sandbox.write("p.csv", "x1,x2\n0.25,0.5\n");
    let bridge = Model::load(sandbox.path().join("m")).unwrap().bridge().clone();
    let end = bridge
        .destination(&Points::from_rows(&[[0.25, 0.5]]).unwrap(), 0.5, Schedule::Constant)
        .unwrap()
        .into_values();
    assert_eq!(coordinates(&sandbox.run("eval m p.csv --what destination --time 0.5"), 0), end);
    let drift = coordinates(&sandbox.run("eval m p.csv --what drift --time 0.5"), 0);
    approx::assert_abs_diff_eq!(
        &drift[..],
        &[2.0 * (end[0] - 0.25), 2.0 * (end[1] - 0.5)][..],
        epsilon = 1e-12
    );
}

/// Each source point's mean endpoint, which for a target of two points is its row of the plan.
#[test]
fn hard_cases_give_the_right_plan_in_every_class_that_serves() {
    let sandbox = Sandbox::new();
    let zeros = |rows: &str| format!("x,w\n{}{rows}", "5,0\n".repeat(64));
    let any = ["auto", "hermite", "log-hermite", "sinkhorn"].as_slice();
    let logs = ["auto", "log-hermite", "sinkhorn"].as_slice();
    let crossing = 1.0 - 2.0 * 0.3112296656;
    let cases = [
        ("x,w\n0,1\n1,1", "x,w\n0,1\n1,1", 1.0, any, crossing),
        ("x,w\n0,1\n1,1", "x,w\n100,1\n101,1", 1.0, logs, 100.0 + crossing),
        (
            "x,w\n1073741824,1\n1073741825,1",
            "x,w\n1073741824,1\n1073741825,1",
            1.0,
            any,
            1073741824.0 + crossing,
        ),
        ("x,w\n0,.5\n10,.5", "x,w\n0,.4\n10,.6", 0.05, logs, 2.0),
        (
            "x,w\n0,3\n1,7",
            "x,w\n0,2\n.5,3\n2,5",
            1.0,
            any,
            (0.5 * 0.12424070 + 2.0 * 0.06811896) / 0.3,
        ),
        (&zeros("0,1\n1,1"), &zeros("0,1\n1,1"), 1.0, any, crossing),
        ("x,w\n0,1\n1,1", "x,w\n0,1\n0,1\n0,1\n1,3", 1.0, any, crossing),
        ("x,w\n0,1", "x,w\n3,1", 1.0, any, 3.0),
    ];
    for (source, target, epsilon, classes, expected) in cases {
        sandbox.write("a.csv", source);
        sandbox.write("b.csv", target);
        for class in classes {
            sandbox.run(&format!("fit a.csv b.csv --weight-column w --epsilon {epsilon} --potential {class} --tolerance 1e-8 -o m"));
            let ends = column(&sandbox.run("eval m a.csv --what destination"), 0);
            approx::assert_abs_diff_eq!(
                ends[ends.len().saturating_sub(2)],
                expected,
                epsilon = 3e-7
            );
        }
    }
}

#[test]
fn weights_come_from_a_column_or_a_file() {
    let sandbox = Sandbox::new();
    sandbox.write("with.csv", "x,mass\n0.5,1\n1.5,3\n");
    sandbox.write("without.csv", "x\n0.5\n1.5\n");
    sandbox.write("weights.txt", "0.25\n0.75\n");
    sandbox.run("fit with.csv without.csv --source-weights mass -o by-column");
    sandbox.run("fit without.csv without.csv --source-weights weights.txt -o by-file");
    assert_eq!(sandbox.read("by-column"), sandbox.read("by-file"));
    assert_eq!(column(&sandbox.run("sample by-file --time 0 -n 4"), 2), [0.5, 1.5, 1.5, 1.5]);
}

#[test]
fn threads_change_no_byte() {
    let sandbox = Sandbox::fitted();
    let [one, two, seven] = [1, 2, 7].map(|threads| {
        sandbox.run(&format!("fit a.csv b.csv -o m --threads {threads}"));
        (
            sandbox.read("m"),
            sandbox.run(&format!("sample m --time 0.5 -n 5000 --threads {threads}")),
        )
    });
    assert!(one == two && one == seven);
}

#[test]
fn generated_clouds_have_their_stated_moments() {
    let sandbox = Sandbox::new();
    // E[t² cos² t] and E[t² sin² t] sum to E[t²] = 9.75π², and the S-curve's squares to 2 + 4/3π.
    let pi = std::f64::consts::PI;
    let squares = [
        ("swiss-roll", (9.75 * pi * pi + 0.5) / 56.25),
        ("s-curve", 2.005 + 4.0 / (3.0 * pi)),
        ("gaussian-grid", 16.18),
        ("normal", 2.0),
    ];
    for (shape, expected) in squares {
        let values = coordinates(&sandbox.run(&format!("generate {shape} -n 50000")), 0);
        approx::assert_relative_eq!(
            values.iter().map(|x| x * x).sum::<f64>() / 5e4,
            expected,
            max_relative = 0.015
        );
    }
}

#[test]
fn completions_know_the_options() {
    assert!(Sandbox::new().run("completions bash").contains("--coefficient-bound"));
}

#[test]
fn distance_prints_the_number_alone_and_refuses_exact_ones_at_scale() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "x,w\n0,3\n4,1\n");
    sandbox.write("b.csv", "x\n1\n");
    for (metric, expected) in
        [("sliced-w1", 1.5), ("w1", 1.5), ("w2", 3f64.sqrt()), ("energy", 1.5)]
    {
        let printed =
            sandbox.run(&format!("distance a.csv b.csv --source-weights w --metric {metric}"));
        approx::assert_abs_diff_eq!(
            printed.trim_end().parse::<f64>().unwrap(),
            expected,
            epsilon = 1e-12
        );
    }
    sandbox.run("generate normal -n 100001 -o big.npy");
    for metric in ["w2", "energy"] {
        sandbox.fails(
            &format!("distance big.npy big.npy --metric {metric}"),
            2,
            &["limit", "sliced-w1"],
        );
    }
}

#[test]
fn pictures_show_each_time_and_keep_names_as_text() {
    let sandbox = Sandbox::new();
    let picture = |table: &str, options: &str| {
        sandbox.write("t.csv", table);
        sandbox.run("fit t.csv t.csv --epsilon 1 -o m");
        sandbox.run(&format!("plot m -o p.svg {options}"));
        let svg = String::from_utf8(sandbox.read("p.svg")).unwrap();
        assert!(svg.starts_with("<svg") && svg.contains("t = 0.75") && !svg.contains("NaN"));
        svg
    };
    let three = "<script>,a&b\u{1},=c\n0.5,1.5,0.25\n1.5,0.5,0.25\n2.5,0.75,0.5\n";
    let svg = picture(three, "--columns <script>,a&b\u{1}");
    assert!(
        svg.contains("&lt;script&gt;")
            && svg.contains("a&amp;b")
            && !svg.contains("<script")
            && !svg.contains('\u{1}')
    );
    assert!(svg.contains("<polygon") && svg.contains("<circle"));
    assert!(picture(three, "--time 0.75").contains("component 1 (91%)"));
    assert!(picture("x\n0.5\n", "").contains("density"));
    assert!(picture("x,y\n0.5,1e9\n", "").contains("Paths"));
}
