//! Files as R, Seurat, Polars, trackers and cytometers write them. Each gives what its clean file does, or is refused.

use crate::support::*;

/// The times of a fit, its coupling, and its table if it has labels.
fn outcome(sandbox: &Sandbox, arguments: &str) -> (Vec<f64>, Vec<f64>, String) {
    let times = sandbox.times(arguments);
    let table = sandbox.output("transitions m").stdout;
    (times, column(&sandbox.run("coupling m"), 2), String::from_utf8(table).unwrap())
}

#[test]
fn an_untidy_table_gives_the_fit_of_the_clean_one() {
    let (typed, pcs) = ("--label-column type", "cells.csv --columns PC_1,PC_2");
    let by_name = &format!("{pcs} --label-column meta.csv:type")[..];
    for (case, clean, untidy) in [
        ("no-break-space", &*format!("clean.csv {typed}"), &[&*format!("labels.csv {typed}")][..]),
        (
            "numeric-ids-by-position",
            by_name,
            &[
                "cells.csv --id-column cell_id --label-column meta-renamed.csv:type",
                "cells.csv --label-column meta-renamed.csv:type",
            ],
        ),
        ("other-containers", "clean.csv", &["period-days.parquet"]),
        (
            "parquet-folder",
            "clean.csv",
            &["mixed", "nested", "order --time-column days.txt", "polars --time-column day"],
        ),
        (
            "r-row-numbers-hide-barcodes",
            "cells.csv --label-column clean-meta.csv:type",
            &["cells.csv --label-column meta.csv:type", "cells.csv --label-column kept.csv:type"],
        ),
        (
            "side-file-spaces",
            "cells.csv --label-column write-table-tab.txt",
            &["cells.csv --label-column write-table.txt"],
        ),
        (
            "subcluster-labels-merged",
            &format!("together.csv {typed}"),
            &[
                "cells.csv --label-column clusters.csv:type",
                "cells.csv --label-column clusters.csv",
            ],
        ),
        (
            "trackmate-headers",
            "clean.csv --time-column FRAME --columns POSITION_X,POSITION_Y",
            &["spots.csv --time-column FRAME --columns POSITION_X,POSITION_Y"],
        ),
        (
            "genes-differ-between-files",
            "shared0.h5ad shared2.h5ad --times 0,2 --pca 2",
            &["day0.h5ad day2.h5ad --times 0,2 --pca 2"],
        ),
        (
            "cytometry-time-channel",
            "day0.csv day3.csv day7.csv --times 0,3,7 --time-column none",
            &["day0.csv day3.csv day7.csv --times 0,3,7"],
        ),
    ] {
        let sandbox = Sandbox::of_case(case);
        let expected = outcome(&sandbox, clean);
        for arguments in untidy {
            assert_eq!(outcome(&sandbox, arguments), expected, "{case}: {arguments}");
        }
    }
}

/// The labels of the first table, and the least share that a label keeps.
fn kept(sandbox: &Sandbox, options: &str) -> (Vec<String>, f64) {
    let text = sandbox.run(&format!("transitions m {options}"));
    let header = csv::Reader::from_reader(text.as_bytes()).headers().unwrap().clone();
    let rows: Vec<_> =
        csv::Reader::from_reader(text.as_bytes()).records().take(2).map(Result::unwrap).collect();
    let first = header.len() - 2;
    let shares = [0, 1].map(|k| rows[k][first + k].parse::<f64>().unwrap());
    (header.iter().skip(first).map(String::from).collect(), shares[0].min(shares[1]))
}

#[test]
fn types_that_never_switch_keep_their_labels_as_they_were_spelled() {
    let plain = ["neuron", "stem"];
    for (case, fit, later, labels) in [
        ("numeric-ids-by-position", "cells.h5ad --label-column meta.csv:type", "", plain),
        (
            "numeric-ids-by-position",
            "cells.csv --columns PC_1,PC_2",
            "--labels meta.csv:type",
            plain,
        ),
        ("numeric-ids-by-position", "cells.csv", "--labels meta-renamed.csv", plain),
        ("seuratdisk-factors", "cells.h5ad --label-column type", "", plain),
        (
            "pca-of-each-day",
            "day0.h5ad day2.h5ad --times 0,2 --label-column type --pca 3",
            "",
            plain,
        ),
        (
            "side-file-spaces",
            "cells.csv --label-column one-a-line.txt",
            "",
            ["motor neuron", "stem cell"],
        ),
        (
            "subcluster-labels-merged",
            "cells.csv --label-column leiden.csv:type",
            "",
            ["3,1", "3,10"],
        ),
        ("subcluster-labels-merged", "cells.csv", "--labels clusters.csv", ["3.1", "3.10"]),
    ] {
        let sandbox = Sandbox::of_case(case);
        sandbox.run(&format!("fit {fit} -o m"));
        let (found, share) = kept(&sandbox, later);
        assert!(found == labels && share > 0.99, "{case}: {fit}: {found:?}, {share}");
    }
}

#[test]
fn times_are_those_that_the_user_meant() {
    for (case, arguments, times) in [
        ("seuratdisk-factors", "cells.h5ad", &[0.0, 2.0, 7.0][..]),
        ("other-containers", "period-months.parquet", &[0.0, 31.0, 91.0]),
        ("cytometry-time-channel", "merged.csv", &[0.0, 3.0, 7.0]),
        ("no-break-space", "days.csv", &[0.0, 2.0]),
        ("cellrank-float32-days", "cells.h5ad", &[6.5, 7.2, 8.1]),
        ("pca-of-each-day", "joined.h5ad --embedding X_pca", &[0.0, 2.0]),
    ] {
        assert_eq!(Sandbox::of_case(case).times(arguments), times, "{case}");
    }
}

#[test]
fn each_remedy_gives_the_right_distance() {
    for (case, arguments, distance) in [
        ("no-break-space", "header-a.csv header-b.csv", 0.8862),
        ("cytometry-time-channel", "day0.csv day3.csv", 1.7745),
        ("histograms", "bins.npy bins.npy --source-weights a.npy --target-weights b.npy", 20.0),
        ("mesh-files", "a.xyz b.xyz --columns 1..3", 2.0),
        ("pixel-columns-advice", "a.csv b.csv --columns x,y", 30.0),
        ("visium-positions", "a.csv b.csv --columns pxl_row_in_fullres,pxl_col_in_fullres", 30.0),
    ] {
        let found: f64 = Sandbox::of_case(case)
            .run(&format!("distance {arguments} --metric w2"))
            .trim()
            .parse()
            .unwrap();
        approx::assert_relative_eq!(found, distance, max_relative = 1e-3);
    }
}

#[test]
fn what_is_no_table_of_points_or_has_two_readings_is_refused_with_its_remedy() {
    for (case, arguments, words) in [
        ("genes-by-cells", "day0.tsv day2.tsv", &["seem to be genes", "transpose"][..]),
        ("histograms", "a.npy b.npy", &["look like weights", "(50, 1)", "--source-weights"]),
        ("matrix-market", "a.mtx b.mtx", &["Matrix Market", ".h5ad"]),
        ("mesh-files", "a.obj b.obj", &["OBJ", "vertices"]),
        ("mesh-files", "a-plain.ply b.ply", &["PLY", "vertices"]),
        ("mesh-files", "a.off b.off", &["OFF", "vertices"]),
        ("mesh-files", "a.xyz b.xyz", &["--columns 1..3"]),
        ("no-break-space", "unit-a.csv unit-b.csv", &["row 2, column x"]),
        ("other-containers", "cells.csv.bz2", &["bzip2", "unpack"]),
        ("other-containers", "cells.csv.xz", &["xz", "unpack"]),
        ("other-containers", "cells.feather", &["Feather", "to_parquet"]),
        ("other-containers", "cells.zarr", &["Zarr", "write_h5ad"]),
        ("pca-of-each-day", "day0.h5ad day2.h5ad --times 0,2", &["each time apart", "--pca"]),
        ("pca-of-each-day", "joined.h5ad", &["each time apart", "--embedding X_pca"]),
        ("pca-on-raw-counts", "counts.h5ad --pca 5", &["--normalise counts", "--normalise none"]),
        (
            "pca-on-raw-counts",
            "normalised.h5ad --pca 5 --normalise counts",
            &["normalised already"],
        ),
        ("pca-on-raw-counts", "counts.h5ad --normalise counts", &["--pca"]),
        ("pixel-columns-advice", "a.csv b.csv", &["pass --columns x,y, or"]),
        ("r-missing-integer-day", "cells.h5ad", &["row 4, column day", "missing"]),
        (
            "visium-positions",
            "a.csv b.csv",
            &["pass --columns pxl_row_in_fullres,pxl_col_in_fullres"],
        ),
    ] {
        Sandbox::of_case(case).fails(&format!("fit {arguments} -o m"), 2, words);
    }
}

#[test]
fn a_saved_model_normalises_new_counts_as_it_did_its_own() {
    let sandbox = Sandbox::of_case("pca-on-raw-counts");
    let [ours, theirs] =
        [("counts.h5ad", "--normalise counts"), ("normalised.h5ad", "")].map(|(file, option)| {
            sandbox.run(&format!("fit {file} --pca 5 {option} -o m"));
            column(&sandbox.run(&format!("eval m {file} --at-time 0 --what destination")), 1)
        });
    approx::assert_abs_diff_eq!(ours[..], theirs[..], epsilon = 1e-4);
}

#[test]
fn a_directory_tells_of_other_files_and_of_a_doubtful_order() {
    let sandbox = Sandbox::of_case("parquet-folder");
    sandbox.write("mixed/day9.csv", sandbox.read("clean.csv"));
    let notes = String::from_utf8(sandbox.output("fit mixed -o m").stderr).unwrap();
    assert!(notes.contains("passed over") && notes.contains("day9.csv"), "{notes}");
    for (from, to) in [("a_start", "part-9"), ("b_mid", "part-10"), ("c_end", "part-11")] {
        let [from, to] =
            [from, to].map(|name| sandbox.path().join(format!("order/{name}.parquet")));
        std::fs::rename(from, to).unwrap();
    }
    sandbox.fails(
        "fit order --time-column days.txt -o m",
        2,
        &["order of the table's numbered parts"],
    );
}

#[test]
fn labels_stay_text_in_a_spreadsheet_and_in_xml() {
    let sandbox = Sandbox::of_case("label-space-formula");
    sandbox.run("fit cells.parquet --label-column type -o m");
    let table = sandbox.run("transitions m");
    assert!(table.contains("' =1+1") && !table.contains(", =1+1"), "{table}");

    let sandbox = Sandbox::of_case("label-noncharacter-svg");
    sandbox.run("fit cells.csv --label-column type -o m");
    for command in ["plot m -o out.svg", "transitions m -o out.svg"] {
        sandbox.run(command);
        let picture = String::from_utf8(sandbox.read("out.svg")).unwrap();
        assert!(picture.contains("neuron") && !picture.contains(['\u{fffe}', '\u{ffff}']));
    }
}

#[test]
fn a_side_file_goes_by_the_column_that_holds_the_ids_or_is_refused() {
    let sandbox = Sandbox::new();
    let rows = |names: &str, order: fn(usize) -> usize, cell: &dyn Fn(usize) -> String| {
        format!("{names}\n") + &(0..20).map(|k| cell(order(k)) + "\n").collect::<String>()
    };
    let (kind, point) =
        (|k: usize| ["a", "b"][k % 2], |k: usize| format!("{},{}.{k}", k / 10, 9 * (k % 2)));
    let shuffled = |k| (3 * k + k / 10) % 10 + 10 * (1 - k / 10);
    let fit = "fit cells.csv --columns x --label-column side.csv:type -o m";
    type Key = fn(usize) -> usize;
    for (name, id) in [("cell_id", (|k| k % 10) as Key), ("spot", |k| 50 + 3 * k)] {
        sandbox.write(
            "cells.csv",
            rows(&format!("{name},day,x"), |k| k, &|k| format!("{},{}", id(k), point(k))),
        );
        sandbox.write(
            "side.csv",
            rows("key,timepoint,type", shuffled, &|k| format!("{},{},{}", id(k), k / 10, kind(k))),
        );
        sandbox.run(fit);
        assert!(kept(&sandbox, "").1 > 0.99, "{name}");
    }
    sandbox.write("cells.csv", rows("id,day,x", |k| k, &|k| format!("{k},{}", point(k))));
    sandbox.write(
        "side.csv",
        rows(",rank,type", |k| k, &|k| format!("{k},{},{}", shuffled(k), kind(k))),
    );
    sandbox.fails(fit, 2, &["could each hold the IDs"]);
    sandbox.write(
        "side.csv",
        rows("key,type", shuffled, &|k| {
            format!("{},{}", k.max(1) + 99 * usize::from(k == 0), kind(k))
        }),
    );
    sandbox.fails(fit, 2, &["no value for the ID 0"]);
    sandbox.write("cells.csv", rows("Time,day,x", |k| k, &|k| format!("{},{}", k % 4, point(k))));
    sandbox.fails("fit cells.csv -o m", 2, &["--time-column day", "--time-column Time"]);
}
