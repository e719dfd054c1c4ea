//! Data with names is matched by name or refused, and what is ambiguous gets the option to paste.

use crate::support::*;

#[test]
fn metadata_beside_coordinates_is_refused_with_an_option_that_works() {
    let sandbox = Sandbox::of_case("metadata-as-coordinates");
    let header = (1..=12).map(|k| format!("PC{k},")).collect::<String>();
    let row = |day: usize, k: usize| {
        format!("{}{k}.5,{day}\n", (1..=12).map(|j| format!("{}.5,", j * k)).collect::<String>())
    };
    sandbox.write(
        "many.csv",
        format!("{header}score,day\n{}", (0..6).map(|k| row(k / 3, k)).collect::<String>()),
    );
    sandbox.write("samples.csv", "samples,x1,x2\n0,0.5,1.5\n0,1.5,0.5\n3,2.5,1.5\n3,3.5,2.5\n");
    sandbox.write("named.csv", "u,v,percent.mt\n0.5,1.5,2.5\n1.5,0.5,3.5\n");
    for (files, column, remedy, dim) in [
        ("counts.csv", "batch", "--columns g1,g2", 2),
        ("a.csv b.csv", "samples", "--columns x1", 1),
        ("qc.csv", "percent.mt", "--columns PC1", 1),
        ("many.csv", "score", "--columns PC1..PC12", 12),
        ("many.csv", "score", "--columns PC1..score", 13),
        ("samples.csv", "samples", "--time-column samples", 2),
        ("named.csv named.csv", "percent.mt", "--columns u,v", 2),
    ] {
        sandbox.fails(&format!("fit {files} -o m"), 2, &[&format!("column {column}"), remedy]);
        assert_eq!(
            sandbox.json(&format!("fit {files} {remedy} -o m"))["columns"]
                .as_array()
                .unwrap()
                .len(),
            dim
        );
    }
}

#[test]
fn genes_that_end_in_numbers_are_no_family_and_a_range_goes_by_number() {
    let sandbox = Sandbox::new();
    let genes = "Sulf1,Prex2,Mt1,Mt2,Sox2,Gata6,Nanog,Actb,Il1r2,Pou5f1,Krt18";
    sandbox.write("t.csv", format!("{genes}\n{}\n", ["0.5"; 11].join(",")));
    assert_eq!(sandbox.points_in("t.csv", "")[0].len(), 11);
    sandbox.write("t.csv", "PC1,PC10,qc,PC2,PC3\n1.5,10.5,0.5,2.5,3.5\n");
    assert_eq!(sandbox.points_in("t.csv", "--columns pc2..PC10,qc"), [[2.5, 3.5, 10.5, 0.5]]);
}

#[test]
fn names_match_in_any_case_where_only_one_does() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "PC_1,PC_2,TYPE\n0.5,1.5,u\n1.5,0.25,u\n");
    sandbox.write("b.csv", "pc_2,pc_1,Type\n7.5,-2.5,v\n");
    sandbox.run("fit a.csv b.csv --label-column type -o m");
    assert_eq!(sandbox.run("sample m -n 1"), "path,time,PC_1,PC_2\n0,1,-2.5,7.5\n");
    assert!(sandbox.run("transitions m").ends_with("label,v\nfates,0,1,u,1.0\n"));
    sandbox.write("t.csv", "x,Kind,KIND\n0.5,u,v\n");
    sandbox.fails("fit t.csv t.csv --label-column kind -o m", 2, &["several columns named kind"]);
}

#[test]
fn genes_and_numerals_are_matched_by_name() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.run("distance @/cases/formats/genes_a.h5ad @/cases/formats/genes_b.h5ad"),
        "0.0\n"
    );
    for (first, second) in [("0,1", "1,0"), ("7157,672", "672,7157")] {
        sandbox.write("a.csv", format!(",{first}\na,0.5,1.5\nb,2.5,3.5\n"));
        sandbox.write("b.csv", format!(",{second}\na,1.5,0.5\nb,3.5,2.5\n"));
        assert_eq!(sandbox.run("distance a.csv b.csv --header yes"), "0.0\n");
    }
}

#[test]
fn barcodes_that_repeat_are_kept_and_weights_never_go_by_position() {
    let sandbox = Sandbox::of_case("weights-repeated-barcode");
    sandbox.run("fit unique.csv --source-weights w_unique.csv -o m");
    assert_eq!(sandbox.run("sample m --time 0 -n 1000").matches(",a,").count(), 900);
    for (table, weights, words) in [
        ("in.csv", "w.csv", "occurs twice"),
        ("unique.csv", "w_foreign.csv", "ID a"),
        ("in.csv", "w_foreign.csv", "ID a"),
    ] {
        sandbox.fails(
            &format!("fit {table} --source-weights {weights} -o m"),
            2,
            &[weights, words],
        );
    }
    sandbox.write("t.csv", "cell,x,day\na,0.5,0\nb,1.5,0\na,2.5,1\nb,3.5,1\n");
    for table in ["t.csv", "@/cases/repeated-barcode-ids/in.csv"] {
        sandbox.run(&format!("fit {table} -o m"));
        assert_eq!(
            cells(&sandbox.run("sample m")).iter().map(|row| &row[2]).collect::<Vec<_>>(),
            ["a", "b"]
        );
    }
}

#[test]
fn long_ids_are_kept_exactly() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "root,x\n720575940600000001,0.5\n720575940600000002,1.5\n");
    for (file, options, first) in [
        ("t.csv", "", "720575940600000001"),
        ("@/cases/formats/latest.h5ad", "--id-column big --time-column none", "720575940600000001"),
        ("@/cases/formats/uuid.parquet", "", "b80388ab-1c53-4b1a-a3e8-739c735eae6e"),
    ] {
        sandbox.run(&format!("fit {file} {file} {options} -o m"));
        assert_eq!(cells(&sandbox.run("sample m"))[0][2], first);
    }
}

#[test]
fn a_side_file_goes_by_the_column_that_it_shares_with_the_points() {
    let sandbox = Sandbox::new();
    sandbox.write("p.csv", "cell_id,x\n101,0.5\n102,1.5\n103,2.5\n104,3.5\n");
    sandbox.write("q.csv", "cell_id,day\n104,2\n103,2\n102,0\n101,0\n");
    sandbox.write("p2.csv", "barcode,x\nAA,0.5\nAC,1.5\nAG,2.5\nAT,3.5\n");
    sandbox.write("q2.csv", "well,barcode,day\nw1,AT,2\nw2,AG,2\nw3,AC,0\nw4,AA,0\n");
    for arguments in [
        "p.csv --id-column cell_id --time-column q.csv",
        "p.csv --columns x --time-column q.csv:day",
        "p2.csv --time-column q2.csv:day",
    ] {
        sandbox.run(&format!("fit {arguments} -o m"));
        let starts = cells(&sandbox.run("sample m --time 0"));
        assert_eq!([starts[0].last().unwrap(), starts[1].last().unwrap()], ["0.5", "1.5"]);
    }
    sandbox.write("t.csv", "cell,x,day\na,0.5,0\nb,1.5,0\na,2.5,1\nb,3.5,1\n");
    sandbox.write("w.csv", "cell,w\nb,1\na,9\nb,1\na,1\n");
    sandbox.fails("fit t.csv --source-weights w.csv -o m", 2, &["occurs twice"]);
    sandbox.write("t.csv", "id,x\n500,0.5\n501,1.5\n");
    sandbox.write("w.csv", "id,w\n1,1\n2,9\n");
    sandbox.fails("fit t.csv t.csv --source-weights w.csv -o m", 2, &["ID 500"]);
}
