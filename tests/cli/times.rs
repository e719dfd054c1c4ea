//! Time courses as people keep them.

use crate::support::*;

#[test]
fn labels_dates_and_durations_are_times() {
    let sandbox = Sandbox::of_case("time-labels");
    for (file, times) in [
        ("units.csv", &[0.5, 2.0, 7.0][..]),
        ("hyphen.csv", &[0.0, 2.0]),
        ("case.csv", &[0.0, 2.0]),
        ("plural.csv", &[1.0, 2.0]),
        ("dates.csv", &[0.0, 7.0]),
        ("@/cases/dotted-days/in.csv", &[5.0, 10.0, 15.0]),
        ("@/cases/formats/date.parquet", &[0.0, 2.0, 10.0]),
        ("@/cases/formats/ts_ns.parquet", &[0.0, 2.0, 10.0]),
        ("@/cases/formats/td_ns.parquet", &[0.0, 2.0, 10.0]),
    ] {
        assert_eq!(sandbox.times(file), times, "{file}");
    }
}

#[test]
fn a_label_that_cannot_be_read_is_named_and_can_be_given_its_time() {
    let sandbox = Sandbox::of_case("time-labels");
    for (file, odd, remedy, times) in [
        ("mixed.csv", "mixed", "mixed=9", &[7.5, 8.0, 9.0][..]),
        ("birth.csv", "P0", "P0=19,P7=26", &[16.5, 19.0, 26.0]),
        ("ordered.h5ad", "early", "late=3,early=-1", &[-1.0, 3.0]),
    ] {
        sandbox.fails(
            &format!("fit {file} --time-column day -o m"),
            2,
            &[&format!("\"{odd}\""), "--times"],
        );
        assert_eq!(sandbox.times(&format!("{file} --times {remedy}")), times);
    }
    sandbox.fails("fit ranges.csv -o m", 2, &["--times 'Day 00-03=T,Day 06-09=T'"]);
    // The model remembers them.
    assert_eq!(
        column(&sandbox.run("sample m --from ordered.h5ad --at-time early --time late"), 1),
        [3.0; 2]
    );
}

#[test]
fn every_spelling_of_the_dates_gives_the_same_model() {
    let sandbox = Sandbox::new();
    let samples = |separator: char, name: &str, dates: [&str; 2]| {
        let rows =
            [0, 0, 1, 1].iter().zip(0..).map(|(&k, x)| format!("{x}.5{separator}{}\n", dates[k]));
        sandbox.write("t.csv", format!("x{separator}{name}\n{}", rows.collect::<String>()));
        assert_eq!(sandbox.times("t.csv --time-column date"), [0.0, 13.0], "{dates:?}");
        sandbox.run("sample m --time 2024-02-03")
    };
    let clean = samples(',', "date", ["2024-01-31", "2024-02-13"]);
    assert_eq!(column(&clean, 1), [3.0; 2]);
    assert_eq!(samples(';', "DATE", ["31.01.2024", "13.02.2024"]), clean);
    assert_eq!(samples('\t', "Date", ["1/31/2024", "2/13/2024"]), clean);
    assert_eq!(samples(',', "date", ["\"Jan 31, 2024\"", "\"Feb 13, 2024\""]), clean);
    assert_eq!(samples(',', "date", ["20240131", "20240213"]), clean);
    sandbox.write("t.csv", "x,date\n0.5,01/02/2024\n1.5,01/03/2024\n");
    sandbox.fails("fit t.csv --time-column date -o m", 2, &["01/02/2024", "day or its month"]);
}

#[test]
fn at_time_takes_labels_and_tells_when_new_starts_begin() {
    let sandbox = Sandbox::of_case("time-labels");
    sandbox.run("fit ok.csv ok.csv --time-column day --at-time D0,D2 -o m");
    assert!(column(&sandbox.run("sample m"), 2).iter().all(|&x| x > 10.0));
    sandbox.run("fit units.csv -o m");
    let expected = sandbox.run("sample m --from units.csv --at-time 2 --from-time 2 --time 2,5");
    assert_eq!(sandbox.run("sample m --from units.csv --at-time 48h --time 2d,5"), expected);
    assert_eq!(column(&expected, 2)[0], 10.5);
    sandbox.fails("sample m --from units.csv --at-time E2", 2, &["--at-time", "E2"]);
    sandbox.fails("sample m --time 2024-01-05", 2, &["--time", "2024-01-05"]);
}

#[test]
fn codes_that_were_given_times_do_not_bend_the_models_own() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "x,time\n0.5,0\n1.5,0\n2.5,1\n3.5,1\n4.5,2\n5.5,2\n");
    assert_eq!(sandbox.times("t.csv --times 0=0,1=3,2=7"), [0.0, 3.0, 7.0]);
    sandbox.run("sample m --time 1 -o s.csv");
    assert_eq!(column(&sandbox.run("sample m --from s.csv --time 1.5"), 1), [1.5; 2]);
    assert_eq!(column(&sandbox.run("sample m --from t.csv --at-time 3 --time 3"), 2), [2.5, 3.5]);
}

#[test]
fn continuous_or_nearly_equal_times_are_refused() {
    let sandbox = Sandbox::of_case("pseudotime");
    for (file, words) in
        [("in.csv", "continuous"), ("single.csv", "continuous"), ("near.csv", "nearly equal")]
    {
        sandbox.fails(&format!("fit {file} --time-column day --epsilon 1 -o m"), 2, &[words]);
    }
    assert_eq!(sandbox.times("one.csv"), [0.0, 1.0, 2.0]);
}

#[test]
fn times_come_from_another_file_or_array() {
    let sandbox = Sandbox::of_case("times-in-another-file");
    sandbox.write("shuffled.csv", "id,kind,stage\nd,u,D1\na,u,D0\nc,v,D1\nb,v,D0\nunused,v,D7\n");
    sandbox.write("bare.txt", "D0\nD0\nD1\nD1\n");
    sandbox.write("dates.csv", "Plate 3\n\nid,Date,note\nd,1 Feb 2024,u\na,31 Jan 2024,u\nc,1 Feb 2024,u\nb,31 Jan 2024,u\n");
    sandbox.write("dotted.txt", "31.01.2024\n31.01.2024\n01.02.2024\n01.02.2024\n");
    sandbox.write("spaced.txt", "day 0\nday 0\nday 1\nday 1\n");
    sandbox.write("headed.txt", "day\n0\n0\n1\n1\n");
    for times in [
        "days.txt",
        "shuffled.csv:stage --label-column shuffled.csv:kind",
        "bare.txt",
        "dates.csv",
        "dotted.txt",
        "spaced.txt",
        "headed.txt",
    ] {
        assert_eq!(
            sandbox.times(&format!("m.txt --growth-rates none --time-column {times}")),
            [0.0, 1.0]
        );
        assert_eq!(
            sandbox.run("sample m --time 0"),
            "path,time,id,x\n0,0,a,0.5\n1,0,b,1.5\n",
            "{times}"
        );
    }
    sandbox.fails("fit m.txt --time-column shuffled.csv -o m", 2, &["kind, stage", "FILE:COLUMN"]);
    sandbox.fails(
        "eval m m.txt --what drift --time-column days.txt --at-time 0 -o days.txt",
        2,
        &["input"],
    );
    assert_eq!(sandbox.times("in.npz --embedding x --time-column t").len(), 2);
    assert_eq!(sandbox.json("fit in.npz in.npz --embedding x,y -o m")["dimension"], 2);
    sandbox.fails("fit m.txt -o m", 2, &["id, x", "--time-column"]);
}

#[test]
fn a_table_a_file_for_each_time_and_an_array_of_snapshots_give_one_course() {
    let (sandbox, values) = (Sandbox::new(), [0.5, 1.5, 2.25, 3.75, 4.5, 6.5]);
    sandbox.write("cube.npy", npy_file("3, 2, 1", &values));
    for (name, k) in [("a.npy", 0), ("b.npy", 2), ("c.npy", 4)] {
        sandbox.write(name, npy_file("2, 1", &values[k..k + 2]));
    }
    sandbox.write("t.csv", "0.5,0\n1.5,0\n2.25,2\n3.75,2\n4.5,7\n6.5,7\n");
    let [table, others @ ..] = [
        "t.csv --time-column 2",
        "cube.npy --times 0,2,7",
        "a.npy b.npy c.npy --times 0,2,7",
        "c.npy a.npy b.npy --times D7,D0,D2",
    ]
    .map(|arguments| {
        assert_eq!(sandbox.times(arguments), [0.0, 2.0, 7.0]);
        (sandbox.run("sample m --time 1,5"), sandbox.json(&format!("validate {arguments}")))
    });
    assert!(others.iter().all(|other| *other == table));
    assert_eq!(sandbox.times("cube.npy"), [0.0, 1.0, 2.0]);
    assert_eq!(sandbox.times("a.npy b.npy --times -1,4"), [-1.0, 4.0]);
    sandbox.fails("fit a.npy b.npy c.npy -o m", 2, &["a.npy", "--times"]);
    sandbox.fails("fit a.npy b.npy c.npy --times 0,1 -o m", 2, &["2 times for 3"]);
    sandbox.fails("fit a.npy b.npy c.npy --times 0,1,1 -o m", 2, &["b.npy and c.npy"]);
    sandbox.fails("fit t.csv --time-column 2 --times 0,1,2 -o m", 2, &["early=0"]);
}

#[test]
fn growth_rates_compound_and_the_last_day_needs_none() {
    let sandbox = Sandbox::of_case("growth-per-day");
    sandbox.run("fit in.csv --growth-rates g -o m");
    assert_eq!(sandbox.run("sample m --time 0 -n 1700").matches(",a,").count(), 1600);
    for option in ["--source-weights", "--growth-rates"] {
        sandbox.run(&format!("fit @/cases/anndata-small/last.csv {option} g -o m"));
        assert_eq!(column(&sandbox.run("sample m --time 0 -n 3"), 2), [0.5, 0.5, 1.5]);
    }
    sandbox.fails(
        "fit @/cases/anndata-small/last.csv --target-weights g -o m",
        2,
        &["row 4, column g"],
    );
}

#[test]
fn growth_goes_on_across_a_held_out_time() {
    // The upper type doubles each day. Over two days that takes it from a fifth to a half.
    let row = |day: usize, k: usize| {
        let is_upper = k < [20, 50, 50][day];
        format!(
            "{day},{},{}\n",
            if is_upper { 2 } else { 1 },
            f64::from(is_upper) * 100.0 + k as f64 / 1e3
        )
    };
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        format!("day,g,x\n{}", (0..300).map(|k| row(k / 100, k % 100)).collect::<String>()),
    );
    let w1 = |option: &str| {
        sandbox.json(&format!("validate t.csv --epsilon 1e-2 {option} g"))["scores"][0]["mean"]["w1"].as_f64().unwrap()
    };
    assert!(w1("--growth-rates") < 1.2 && w1("--source-weights") > 5.0);
}

#[test]
fn the_labels_of_several_files_are_read_together_and_remembered() {
    let sandbox = Sandbox::new();
    for (name, label) in [("a", "12h"), ("b", "1d"), ("c", "3d")] {
        sandbox.write(&format!("{name}.csv"), format!("x,day\n0.5,{label}\n1.5,{label}\n"));
    }
    for files in ["a.csv b.csv c.csv", "c.csv a.csv b.csv"] {
        assert_eq!(sandbox.times(files), [0.5, 1.0, 3.0]);
    }
    sandbox.run("fit a.csv b.csv c.csv --time-column day --times 10,20,30 -o m");
    assert!(sandbox.run("sample m --from b.csv --time 20").ends_with("0,20,0.5\n1,20,1.5\n"));
}

#[test]
fn a_number_in_a_setting_is_a_time_on_the_model_s_clock() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "x,time\n0.5,1\n5.5,2\n9.5,3\n");
    sandbox.run("fit t.csv --times 1=0,2=1,3=2 --sigma 1 -o m");
    assert!(sandbox.run("sample m --from t.csv --at-time 1 --time 1").ends_with("0,1,5.5\n"));
    sandbox.fails("sample m --from t.csv --reference t.csv --at-time 0", 2, &["reference too"]);
    sandbox.run("sample m --time 0,1,2 -n 2 -o cube.npy");
    sandbox.run("fit cube.npy --times 0,2,7 --sigma 1 -o m");
    assert!(sandbox.run("sample m --from cube.npy --at-time 2 --time 2").ends_with("1,2,5.5\n"));
    sandbox.write("t.csv", "x1,day\n0.5,0\n5.5,2\n");
    sandbox.run("sample m --time 2 -o guess.csv");
    assert_eq!(sandbox.run("distance guess.csv t.csv --at-time 2"), "0.0\n");
}
