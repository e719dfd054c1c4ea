//! The mixture class, and what is said of new starting points.

use crate::support::*;

fn with_mixture() -> Sandbox {
    let sandbox = Sandbox::fitted();
    sandbox.run("generate swiss-roll -n 200 --seed 9 -o new.csv");
    sandbox.run("fit a.csv b.csv --potential mixture -o mixture");
    sandbox
}

fn warnings(sandbox: &Sandbox, arguments: &str) -> String {
    let output = sandbox.output(arguments);
    assert!(output.status.success(), "{arguments}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn the_threads_change_no_byte() {
    let sandbox = Sandbox::new();
    sandbox.run("generate swiss-roll -n 6000 -o a.npy");
    sandbox.run("generate s-curve -n 5000 -o b.npy");
    let results = [1, 3].map(|threads| {
        sandbox.run(&format!("fit a.npy b.npy --potential mixture --threads {threads} -o m"));
        (
            sandbox.read("m"),
            sandbox.run(&format!("sample m --time 0.5 --reverse --threads {threads}")),
        )
    });
    assert!(results[0] == results[1]);
}

#[test]
fn a_model_without_points_is_small_and_gives_the_same_paths() {
    let sandbox = with_mixture();
    sandbox.run("fit a.csv b.csv --potential mixture --without-points -o small");
    let bytes = sandbox.read("small");
    assert!(bytes.len() < 10_000);
    for file in ["a.csv", "b.csv"] {
        let values = column(&String::from_utf8(sandbox.read(file)).unwrap(), 0);
        assert!(values.iter().all(|x| bytes.windows(8).all(|window| window != x.to_le_bytes())));
    }
    for job in [
        "sample _ --from new.csv --time 0.5,1",
        "sample _ --from b.csv --reverse",
        "eval _ new.csv --what drift",
    ] {
        assert!(
            sandbox.run(&job.replace('_', "small")) == sandbox.run(&job.replace('_', "mixture")),
            "{job}"
        );
    }
    sandbox.fails("sample small", 2, &["--from"]);
    sandbox.fails("plot small -o p.svg", 2, &["without its points"]);
    sandbox.fails("fit a.csv b.csv --without-points -o m", 2, &["--potential mixture"]);
}

#[test]
fn what_needs_the_targets_own_points_is_refused() {
    let sandbox = with_mixture();
    for job in [
        "sample mixture --reference b.csv",
        "eval mixture b.csv --what log-potential",
        "transitions mixture",
        "fit a.csv b.csv --components 3 -o m",
    ] {
        sandbox.fails(job, 2, &["mixture"]);
    }
    sandbox.fails("fit a.csv b.csv --potential mixture --unbalanced 0.9 -o m", 2, &["sinkhorn"]);
}

#[test]
fn starts_where_the_source_never_was_get_a_warning() {
    let sandbox = with_mixture();
    sandbox.run("generate swiss-roll -n 2000 -o a.csv");
    sandbox.run("fit a.csv b.csv -o m");
    sandbox.run("fit a.csv b.csv --potential mixture -o mixture");
    let fresh = String::from_utf8(sandbox.read("new.csv")).unwrap();
    for model in ["m", "mixture"] {
        assert_eq!(warnings(&sandbox, &format!("sample {model} --from new.csv")), "");
        for factor in [-1.0, 100.0, 0.01] {
            let rows = column(&fresh, 0).into_iter().zip(column(&fresh, 1));
            sandbox.write(
                "odd.csv",
                rows.map(|(x, y)| format!("{},{}\n", factor * x, factor * y)).collect::<String>(),
            );
            assert!(
                warnings(&sandbox, &format!("sample {model} --from odd.csv"))
                    .contains("check their scale")
            );
        }
    }
}

#[test]
fn new_starts_that_would_rest_on_one_target_take_a_mixture_or_point_to_it() {
    let sandbox = Sandbox::new();
    for (seed, name) in ["a.npy", "b.npy", "new.npy"].into_iter().enumerate() {
        let points = hermite_bridge::synthetic::normal(200, 64, seed as u64).unwrap();
        sandbox.write(name, npy_file("200, 64", points.values()));
    }
    sandbox.run("fit a.npy b.npy --epsilon 0.1 -o m");
    assert!(warnings(&sandbox, "sample m --from new.npy").contains("--end-law points"));
    assert!(
        warnings(&sandbox, "sample m --from new.npy --ends").contains("one or two fitted points")
    );
    sandbox.run("fit a.npy b.npy --epsilon 0.1 --potential sinkhorn -o named");
    assert!(warnings(&sandbox, "sample named --from new.npy").contains("--end-law learned"));
    assert_eq!(warnings(&sandbox, "sample m --from a.npy"), "");
}

#[test]
fn a_course_of_mixtures_passes_through_each_snapshot_both_ways() {
    let sandbox = with_mixture();
    sandbox.run("fit a.csv b.csv new.csv --times 0,2,7 --potential mixture -o m");
    for (job, file) in [
        ("--time 2", "b.csv"),
        ("--from-time 0 --time 7", "new.csv"),
        ("--from-time 7 --reverse --time 0", "a.csv"),
    ] {
        sandbox.run(&format!("sample m {job} -n 5000 -o s.csv"));
        let distance: f64 = sandbox.run(&format!("distance s.csv {file}")).trim().parse().unwrap();
        assert!(distance < 0.08, "{job}: {distance}");
    }
    sandbox.run("plot m -o p.svg");
}

#[test]
fn the_files_of_format_version_2_open_and_give_the_same_drift() {
    let sandbox = Sandbox::new();
    let expected = include_str!("../fixtures/models-v2/drift.csv");
    for model in ["mixture", "without-points"] {
        let drift = sandbox.run(&format!(
            "eval @/models-v2/{model}.safetensors @/models-v2/points.csv --what drift --time 0.5"
        ));
        for axis in 0..2 {
            let (own, expected) = (column(&drift, axis), column(expected, axis));
            assert!(own.len() == 3 && own.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-10));
        }
    }
}

#[test]
fn one_flipped_component_among_many_is_named() {
    let sandbox = Sandbox::new();
    for (name, seed, shift) in [("a.npy", 0, 1.0), ("fresh.npy", 1, 1.0), ("flipped.npy", 1, -1.0)]
    {
        let mut values = hermite_bridge::synthetic::normal(1000, 30, seed).unwrap().into_values();
        values.iter_mut().skip(4).step_by(30).for_each(|x| *x += shift);
        sandbox.write(name, npy_file("1000, 30", &values));
    }
    sandbox.run("fit a.npy a.npy --potential mixture -o m");
    assert_eq!(warnings(&sandbox, "sample m --from fresh.npy"), "");
    assert!(warnings(&sandbox, "sample m --from flipped.npy").contains("coordinate 5 negated"));
}

#[test]
fn a_hermite_density_has_standard_errors_in_the_shape_of_its_values() {
    let sandbox = with_mixture();
    let report = sandbox.run("fit a.csv b.csv --potential hermite-density --degree 4 -o density");
    assert!(
        report.contains("hermite-density, degree 4 (14 coefficients)")
            && report.contains("two real halves")
    );
    let table = sandbox.run("info density --coefficients");
    assert!(table.starts_with("multi_index,coefficient,standard_error\n1 0,"), "{table}");
    let errors =
        column(&sandbox.run("eval density new.csv --what drift --time 0.5 --standard-error"), 1);
    assert!(errors.len() == 200 && errors.iter().all(|error| (0.01..2.0).contains(error)));
    sandbox.fails(
        "eval mixture new.csv --what drift --standard-error",
        2,
        &["--potential hermite-density"],
    );
    sandbox.fails("sample density --from new.csv --end-law points", 2, &["--end-law"]);
    sandbox.fails(
        "fit a.csv b.csv --potential hermite-density --degree cv -o m",
        2,
        &["without folds"],
    );
}
