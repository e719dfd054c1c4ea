//! Saved models whose cells came from a table in no order, with genes, labels of time and growth rates.

use hermite_bridge::Model;

use crate::support::*;

/// Every later release must open these files, and give the tables that were recorded with them.
#[test]
fn released_models_keep_their_rows_their_components_their_clock_and_their_growth() {
    let (sandbox, genes) = (Sandbox::new(), "@/models-v3/genes.safetensors");
    let points = "@/models-v3/genes-cells.csv --at-time D2";
    for (line, recorded) in [
        (format!("eval {genes} {points} --time D3 --what drift"), "v3/genes-drift"),
        (format!("transitions {genes} --per-point"), "v3/genes-fates"),
    ] {
        assert_recorded(&sandbox.run(&line), recorded);
    }
    // Its release gave rates that differ from these by one factor on each day.
    let tables = [
        &sandbox.run(&format!("growth {genes} --rates")),
        include_str!("../fixtures/models-v3/genes-growth.csv"),
    ];
    let ([own, recorded], days) = (tables.map(|it| column(it, 2)), column(tables[0], 0));
    for row in (0..days.len()).filter(|&row| !recorded[row].is_nan()) {
        let first = days.iter().position(|&day| day == days[row]).unwrap();
        approx::assert_relative_eq!(
            own[row] / own[first],
            recorded[row] / recorded[first],
            max_relative = 1e-9
        );
    }
}

#[test]
fn a_released_bridge_keeps_the_rows_that_it_picked_from_a_table() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/models-v1/picked.safetensors");
    let table = cells(include_str!("../fixtures/models-v3/genes-cells.csv"));
    let rows = |day| Vec::from_iter((0..table.len()).filter(|&row| table[row][5] == day));
    let places = Model::load(path).unwrap().cells.into_iter().map(|cells| cells.places);
    assert_eq!(Vec::from_iter(places), [rows("D0"), rows("D5")]);
}

/// Every later release must open these files, and give the tables that were recorded with them.
#[test]
fn the_files_of_format_version_4_give_what_was_recorded() {
    let sandbox = Sandbox::new();
    let drift = "@/models-v2/points.csv --what drift --time 0.5";
    for (name, command, options) in [
        ("density", "eval", &format!("{drift} --standard-error")[..]),
        ("without-points", "eval", drift),
        ("log-hermite", "info", "--coefficients"),
        ("groups", "growth", ""),
    ] {
        let line = format!("{command} @/models-v4/{name}.safetensors {options}");
        assert_recorded(&sandbox.run(line.trim()), &format!("v4/{name}"));
    }
}

fn assert_recorded(table: &str, name: &str) {
    let path = format!("{}/tests/fixtures/models-{name}.csv", env!("CARGO_MANIFEST_DIR"));
    let recorded = std::fs::read_to_string(path).unwrap();
    let [own, recorded] = [table, &recorded].map(|it| Vec::from_iter(it.split([',', '\n'])));
    assert_eq!(own.len(), recorded.len(), "{name}");
    for (own, recorded) in own.into_iter().zip(recorded).filter(|pair| pair.0 != pair.1) {
        let [own, recorded] = [own, recorded].map(|cell| cell.parse::<f64>().unwrap());
        approx::assert_abs_diff_eq!(own, recorded, epsilon = 1e-9);
    }
}
