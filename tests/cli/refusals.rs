//! Bad usage gets its exit code and a message that names the cause, and harms no file.

use crate::support::*;

#[test]
fn bad_settings_name_their_option() {
    let sandbox = Sandbox::fitted();
    let cases = [
        ("fit a.csv b.csv -o m --epsilon -1", "--epsilon"),
        ("fit a.csv b.csv -o m --epsilon nan", "--epsilon"),
        ("fit a.csv b.csv -o m --epsilon 1 --sigma 1", "--sigma"),
        ("fit a.csv b.csv -o m --sigma 0", "--sigma"),
        ("fit a.csv b.csv -o m --horizon 0", "--horizon"),
        ("fit a.csv b.csv -o m --tolerance 0", "--tolerance"),
        ("fit a.csv b.csv -o m --max-iterations 0", "--max-iterations"),
        ("fit a.csv b.csv -o m --degree 99999999999", "--degree"),
        ("fit a.csv b.csv -o m --degree 3 --potential sinkhorn", "--degree"),
        (
            "fit a.csv b.csv -o m --coefficient-bound 1 --potential log-hermite",
            "--coefficient-bound",
        ),
        (
            "fit a.csv b.csv -o m --coefficient-bound 1e-9 --potential hermite --degree 4",
            "--coefficient-bound",
        ),
        ("fit a.csv b.csv -o m --threads 0", "--threads"),
        ("fit a.csv b.csv -o m --at-time 3", "--at-time"),
        ("fit a.csv b.csv -o m --source-weights mass", "mass"),
        ("fit a.csv b.csv -o m --source-weights b.csv", "one column"),
        ("fit a.csv absent.csv -o m", "absent.csv"),
        ("fit a.csv m -o other", "not a text table"),
        ("sample m -o b.csv --time 1.5", "--time"),
        ("sample m -o b.csv -n 0", "--count"),
        ("sample m -o b.csv -n 99999999999999", "--count"),
        ("sample m -o b.csv --steps 5", "--method euler"),
        ("sample m -o b.csv --method euler --steps 99999999999", "--steps"),
        ("sample m -o out.xlsx", ".csv"),
        ("sample a.csv -o b.csv", "not a model"),
        ("eval m a.csv --what drift --time 1 -o b.csv", "--time"),
        ("fit a.csv b.csv -o m --unbalanced 0", "--unbalanced"),
        ("fit a.csv b.csv -o m --unbalanced 0.9 --potential hermite", "--unbalanced"),
        ("fit a.csv b.csv -o m --width 8", "only mlp"),
        ("fit a.csv b.csv -o m --potential mlp --width 8192 --depth 9", "--width"),
        ("fit a.csv -o m", "--time-column"),
        ("plot m -o b.csv", ".svg"),
        ("plot m -o p.svg --columns x1,z", "--columns"),
        ("transitions m", "--label-column"),
        ("generate normal -n 99999999999 -o b.csv", "--count"),
    ];
    for (command, cause) in cases {
        sandbox.fails(command, 2, &[cause]);
    }
}

#[test]
fn bad_weights_name_their_row_and_no_spread_asks_for_epsilon() {
    let sandbox = Sandbox::new();
    for (weights, cause) in
        [(["1", "-1"], "row 3, column w"), (["nan", "1"], "row 2, column w"), (["0", "0"], "zero")]
    {
        sandbox.write("t.csv", format!("x,w\n0.5,{}\n1.5,{}\n", weights[0], weights[1]));
        sandbox.fails("fit t.csv t.csv --weight-column w -o m", 2, &["t.csv", cause]);
    }
    sandbox.write("t.csv", "x\n0.5\n0.5\n");
    sandbox.fails("fit t.csv t.csv -o m", 2, &["--epsilon"]);
}

#[test]
fn an_input_is_never_overwritten() {
    let sandbox = Sandbox::fitted();
    sandbox.write("table", sandbox.read("a.csv"));
    for command in [
        "plot m -o ./m",
        "sample m -o m",
        "sample m --from a.csv -o a.csv",
        "eval m b.csv --what drift -o b.csv",
    ] {
        sandbox.fails(command, 2, &["input"]);
    }
    sandbox.fails("fit a.csv b.csv -o table", 2, &["--output"]);
    sandbox.fails("fit a.csv a.csv -o b.csv", 2, &["--output"]);
    sandbox.fails("fit a.csv b.csv -o absent/m", 2, &["absent/m"]);
}

#[test]
fn a_fit_that_does_not_converge_exits_3_and_keeps_the_old_model() {
    let sandbox = Sandbox::fitted();
    sandbox.fails(
        "fit a.csv b.csv -o m --epsilon 0.001 --max-iterations 3",
        3,
        &["marginal error", "more iterations"],
    );
    sandbox.fails("fit a.csv b.csv -o m --epsilon 1e-30", 3, &["rounding", "epsilon above"]);
}

#[test]
fn a_damaged_model_is_named() {
    let sandbox = Sandbox::fitted();
    let mut bytes = sandbox.read("m");
    sandbox.write("cut", &bytes[..bytes.len() / 2]);
    sandbox.fails("info cut", 2, &["cut", "cut off"]);
    bytes[5000] ^= 1;
    sandbox.write("flipped", bytes);
    sandbox.fails("sample flipped", 2, &["flipped", "checksum"]);
}

#[test]
fn the_device_cuda_is_used_or_refused_but_never_replaced() {
    let sandbox = Sandbox::fitted();
    assert_eq!(sandbox.json("fit a.csv b.csv -o other --device auto")["device"], "cpu");
    if sandbox.output("fit a.csv b.csv -o other --device cuda").status.success() {
        assert!(sandbox.json("info other")["device"].as_str().unwrap().starts_with("cuda"));
    } else {
        sandbox.fails("fit a.csv b.csv -o m --device cuda", 2, &["--device", "needs no GPU"]);
        sandbox.fails("sample m --device cuda", 2, &["--device"]);
    }
}
