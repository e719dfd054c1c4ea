//! Text tables as people save them.

use std::io::Write;

use crate::support::*;

const POINTS: [[f64; 2]; 3] = [[0.5, -1.25], [2.0, 0.75], [-3.5, 1000.125]];

#[test]
fn every_way_of_saving_gives_the_same_points() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let text = |text: &str| text.as_bytes().to_vec();
    let files = [
        ("clean", text("x,y\n0.5,-1.25\n2,0.75\n-3.5,1000.125\n")),
        ("no header, no last line feed", text("0.5,-1.25\n2,0.75\n-3.5,1000.125")),
        (
            "European Excel",
            text("\u{feff}sep=;\r\nx;y\r\n0,5;-1,25\r\n2;0,75\r\n-3,5;1000,125\r\n;\r\n"),
        ),
        (
            "Excel's Unicode text",
            utf16("\u{feff}x\ty\r\n0.5\t-1.25\r\n2\t0.75\r\n-3.5\t1000.125\r\n"),
        ),
        (
            "Windows-1252",
            b"name,l\xe4nge,h\xf6he\nM\xfcller,0.5,-1.25\nb,2,0.75\nc,-3.5,1000.125\n".to_vec(),
        ),
        ("old Mac", text("x,y\r0.5,-1.25\r2,0.75\r-3.5,1000.125\r")),
        (
            "titles and blank rows",
            text("Experiment 12,\n\n# run twice\nx,y\n\n0.5,-1.25\n2,0.75\n,\n-3.5,1000.125\n\n"),
        ),
        (
            "padded, with a last separator",
            text("x, y,\n 0.5, -1.25,\n 2, 0.75,\n -3.5, 1000.125,\n"),
        ),
        (
            "quoted decimal commas",
            text("x,y\n\"0,5\",\"-1,25\"\n2,\"0,75\"\n\"-3,5\",\"1000,125\"\n"),
        ),
        (
            "R's write.csv",
            text("\"\",\"x\",\"y\"\n\"1\",0.5,-1.25\n\"2\",2,0.75\n\"3\",-3.5,1000.125\n"),
        ),
        (
            "R's write.table",
            text("\"x\" \"y\"\n\"1\" 0.5 -1.25\n\"2\" 2 0.75\n\"3\" -3.5 1000.125\n"),
        ),
        ("pandas", text(",0,1\n0,0.5,-1.25\n1,2.0,0.75\n2,-3.5,1000.125\n")),
        (
            "pandas, twice",
            text(",Unnamed: 0,x,y\n0,0,0.5,-1.25\n1,1,2.0,0.75\n2,2,-3.5,1000.125\n"),
        ),
        ("NumPy", text("# x y\n5.0e-01 -1.25e+00\n2.0e+00 7.5e-01\n-3.5e+00 1.000125e+03\n")),
        ("numbers for names", text(",450,520\na,0.5,-1.25\nb,2.0,0.75\nc,-3.5,1000.125\n")),
        ("a title with a number", text("Plate,3\n\nx,y\n0.5,-1.25\n2,0.75\n-3.5,1000.125\n")),
        ("IDs like comments", text("id,x,y\n# 1,0.5,-1.25\n# 2,2,0.75\n#3,-3.5,1000.125\n")),
        (
            "aligned",
            text("     x         y\n   0.5     -1.25\n     2      0.75\n  -3.5  1000.125\n"),
        ),
        (
            "IDs and text",
            text(
                "ID,kind,x,y,time\n1,\"T, naive\",0.5,-1.25,4\n2,B,2,0.75,4\n3,B,-3.5,1000.125,4\n",
            ),
        ),
    ];
    let sandbox = Sandbox::new();
    for (name, bytes) in &files {
        sandbox.write("t.csv", bytes);
        assert_eq!(sandbox.points_in("t.csv", ""), POINTS, "{name}");
    }
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    packed.write_all(&files[4].1).unwrap();
    let packed = packed.finish().unwrap();
    sandbox.write("t.csv.gz", &packed);
    assert_eq!(sandbox.points_in("t.csv.gz", ""), POINTS);
    assert!(
        sandbox.run("sample read --time 0").starts_with("path,time,id,länge,höhe\n0,0,Müller,")
    );
    sandbox.write("t.csv.gz", &packed[..packed.len() - 5]);
    sandbox.fails("fit t.csv.gz t.csv -o m", 2, &["t.csv.gz", "cut off"]);
}

#[test]
fn a_flaw_or_an_ambiguity_is_named_with_its_place() {
    let cases: [(&str, &[&str]); 26] = [
        ("x,y\n0.5,1.5\n\n2.5,\n", &["row 4, column y", "missing"]),
        ("x,y\nNA,NA\n0.5,1.5\n", &["row 2, column x", "missing"]),
        ("x,y\n0.5,1.5\n#N/A,2.5\n", &["row 3, column x", "missing"]),
        ("x,y\n0.5,inf\n1.5,2.5\n", &["row 2, column y", "finite"]),
        ("x,y\n0.5,1.5\nnan,2.5\n", &["row 3, column x", "NaN"]),
        ("x,y\n0.5,oops\n1.5,2.5\n2.5,3.5\n", &["row 2, column y", "oops"]),
        ("oops,0.5\n1.5,2.5\n2.5,3.5\n", &["row 1, column 1", "oops"]),
        ("x,y\nfoo,bar\n1.5,2.5\n", &["rows 1 and 2"]),
        ("x,y\n0.5,1.5\n1.5,2.5\n3.5", &["row 4, column y", "ends after 1 of 2"]),
        ("x,y\n0.5,1.5\n1.5,2.5,3.5\n2.5,3.5\n", &["row 3", "3 cells"]),
        ("x,y,name\n0.5,1.5,\"a\n1.5,2.5,b\n2.5,3.5,c\n", &["row 2", "quote"]),
        ("x,y\n0.5,12%\n1.5,25%\n", &["row 2, column y", "12%"]),
        ("x,y\n0.5,\"1,250\"\n1.5,2.5\n", &["row 2, column y", "thousands"]),
        ("x\ty\n1,250\t3\n2,500\t4\n", &["row 2, column x", "thousands"]),
        ("x,y,batch\n0.5,1.5,1\n1.5,2.5,2\n", &["column batch", "--columns"]),
        ("x,y,weight\n0.5,1.5,0.1\n1.5,2.5,0.9\n", &["column weight", "--weight-column"]),
        ("x,y,day\n0.5,1.5,2\n1.5,2.5,2.5\n", &["column day", "--time-column day"]),
        ("x;y\n0,5;3.076,8\n1,5;2.000,5\n", &["row 2, column y", "3.076,8"]),
        ("id,x\na,0.5\nb,1.5\nTotal,2\n", &["row 4", "summary"]),
        ("x,y\n0.5,1.5\n########,2.5\n1.5,2.5\n", &["row 3, column x", "####"]),
        ("id,x\na,0.5\nMean,0.5\nSD,0\n", &["row 3", "summary"]),
        ("x,x\n0.5,1.5\n", &["several columns named x"]),
        ("0,1\n0.5,1.5\n", &["row 1", "--header"]),
        ("x\n0,5\n1,25\n", &["decimal commas"]),
        ("x,y\n", &["no numbers"]),
        ("", &["no numbers"]),
    ];
    let sandbox = Sandbox::new();
    for (table, words) in cases {
        sandbox.write("t.csv", table);
        sandbox.fails("fit t.csv t.csv -o m", 2, &[words, &["t.csv"]].concat());
    }
}

#[test]
fn options_settle_what_is_ambiguous() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "0,1\n0.5,1.5\n");
    assert_eq!(sandbox.points_in("t.csv", "--header yes"), [[0.5, 1.5]]);
    assert_eq!(sandbox.points_in("t.csv", "--header no --columns 2"), [[1.0], [1.5]]);
    sandbox.write("t.csv", "x,batch,day\n0.5,1,10\n1.5,2,2\n2.5,2,2.5\n3.5,1,2\n");
    assert_eq!(
        sandbox.points_in("t.csv", "--columns batch,x --time-column day --at-time 2"),
        [[2.0, 1.5], [1.0, 3.5]]
    );
    assert_eq!(sandbox.points_in("t.csv", "--columns x --time-column none").len(), 4);
    sandbox.fails(
        "fit t.csv t.csv --columns x --time-column day --at-time 3 -o m",
        2,
        &["2, 2.5, 10"],
    );
}

#[test]
fn columns_are_matched_by_name_and_reported() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", ",x,y,kind\n0,0.5,1.5,u\n1,1.5,0.25,u\n");
    sandbox.write("b.csv", "cell,y,x\nq,7.5,-2.5\n");
    let report = sandbox.run("fit a.csv b.csv -o m");
    assert!(
        report.contains("x, y; not used: (unnamed), kind")
            && report.contains("y, x; IDs from cell"),
        "{report}"
    );
    assert_eq!(sandbox.run("sample m -n 1"), "path,time,x,y\n0,1,-2.5,7.5\n");
    sandbox.write("b.csv", "x,z\n7.5,-2.5\n");
    sandbox.fails("fit a.csv b.csv -o m", 2, &["b.csv", "x, z", "a.csv", "x, y"]);
    sandbox.write("b.csv", "7.5,-2.5,0.5\n");
    sandbox.fails("sample m --from b.csv", 2, &["3 unnamed", "x, y"]);
}

#[test]
fn a_first_row_of_integers_above_many_floats_is_in_doubt() {
    let sandbox = Sandbox::new();
    let body = "0.5,1.5\n".repeat(30);
    for (first, rows) in [("0,1", 30), ("0,0", 31)] {
        sandbox.write("t.csv", format!("{first}\n{body}"));
        assert_eq!(sandbox.points_in("t.csv", "").len(), rows);
    }
    sandbox.write("t.csv", format!("450,520\n{body}"));
    sandbox.fails("fit t.csv t.csv -o m", 2, &["row 1", "--header"]);
}

#[test]
fn an_empty_row_is_told_of_and_never_shifts_a_result() {
    let sandbox = Sandbox::fitted();
    sandbox.write("t.csv", "x1,x2\n0.5,1.5\n,\n1.5,0.25\n");
    assert!(
        String::from_utf8_lossy(&sandbox.output("distance t.csv a.csv").stderr)
            .contains("skipped the empty rows 3")
    );
    sandbox.fails("eval m t.csv --what drift", 2, &["t.csv", "row 3"]);
}

#[test]
fn times_may_be_named_days_or_float32() {
    let sandbox = Sandbox::new();
    for (times, expected) in [
        (["E8.5", "E10"], [8.5, 10.0]),
        (["day 12", "day 3"], [3.0, 12.0]),
        (["0.10000000149011612", "0.5"], [0.1, 0.5]),
    ] {
        sandbox.write("t.csv", format!("stage,x\n{},0.5\n{},1.5\n", times[0], times[1]));
        assert_eq!(
            sandbox.json("fit t.csv --time-column stage --epsilon 1 -o m")["times"],
            serde_json::json!(expected)
        );
        // The model remembers the column, so its times are not pooled.
        sandbox.fails("eval m t.csv --what drift", 2, &["--at-time"]);
    }
}

#[test]
fn a_file_of_weights_is_matched_by_id() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "id,x\na,0.5\nb,1.5\n");
    sandbox.write("w.csv", "id,w\nb,3\na,1\n");
    sandbox.run("fit t.csv t.csv --source-weights w.csv -o m");
    assert_eq!(column(&sandbox.run("sample m --time 0 -n 4"), 3), [0.5, 1.5, 1.5, 1.5]);
}
