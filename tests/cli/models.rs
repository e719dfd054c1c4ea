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
        let path = format!("{}/tests/fixtures/models-{recorded}.csv", env!("CARGO_MANIFEST_DIR"));
        let tables = [sandbox.run(&line), std::fs::read_to_string(path).unwrap()];
        let [own, recorded] = tables.each_ref().map(|it| Vec::from_iter(it.split([',', '\n'])));
        assert_eq!(own.len(), recorded.len(), "{line}");
        for (own, recorded) in own.into_iter().zip(recorded).filter(|pair| pair.0 != pair.1) {
            let [own, recorded] = [own, recorded].map(|cell| cell.parse::<f64>().unwrap());
            approx::assert_abs_diff_eq!(own, recorded, epsilon = 1e-9);
        }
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
