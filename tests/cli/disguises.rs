//! However a table and its side file are shuffled and spelled, they give the same fit or a refusal, and never another.

use std::collections::BTreeMap;

use rand::prelude::*;
use rand::rngs::StdRng;

use crate::support::*;

type Rows = Vec<Vec<String>>;

/// A table of cells, and a side file of their types. `spell` gives the ID and the time of each.
fn tables(spell: impl Fn(usize, usize) -> [String; 2], id_name: &str) -> [Rows; 2] {
    let names = |names: &[&str]| names.iter().map(|it| it.to_string()).collect();
    let (mut cells, mut types): (Rows, Rows) =
        (vec![names(&["id", "day", "PC1", "PC2"])], vec![names(&[id_name, "type"])]);
    for k in 0..24 {
        let ([id, time], is_far) = (spell(k, [0, 2, 7][k % 3]), k % 4 == 0);
        let [x, y] = [4.0 * f64::from(is_far) + (k as f64).sin(), (2.0 * k as f64).cos()];
        cells.push(vec![id.clone(), time, format!("{x:.4}"), format!("{y:.4}")]);
        types.push(vec![id, if is_far { "motor neuron" } else { "3.10" }.into()]);
    }
    [cells, types]
}

fn disguised(mut rows: Rows, random: &mut StdRng) -> String {
    rows[1..].shuffle(random);
    let mut order = Vec::from_iter(0..rows[0].len());
    order.shuffle(random);
    for name in &mut rows[0] {
        *name = [name.to_uppercase(), name.to_lowercase()].choose(random).unwrap().clone();
    }
    let (separator, ending) = (
        *[",", ";", "\t", " ", "|"].choose(random).unwrap(),
        *["\n", "\r\n", "\r"].choose(random).unwrap(),
    );
    let (quotes_all, has_row_numbers) = (random.random_bool(0.3), random.random_bool(0.3));
    let line = |(number, row): (usize, &Vec<String>)| {
        let number = if number == 0 { String::new() } else { number.to_string() };
        let cells =
            has_row_numbers.then_some(&number).into_iter().chain(order.iter().map(|&k| &row[k]));
        let quoted = |cell: &String| match quotes_all || cell.contains(separator) || cell.is_empty()
        {
            true => format!("\"{cell}\""),
            false => cell.clone(),
        };
        cells.map(quoted).collect::<Vec<_>>().join(separator) + ending
    };
    rows.iter().enumerate().map(line).collect()
}

/// Each cell's share of a trace, by its time and its ID, unless the fit is refused.
fn shares(sandbox: &Sandbox) -> Option<BTreeMap<Vec<String>, f64>> {
    let fit =
        sandbox.output("fit cells.txt --label-column types.txt --epsilon 2 --tolerance 1e-7 -o m");
    if fit.status.code() == Some(2) {
        return None;
    }
    assert!(fit.status.success(), "{fit:?}");
    let trace = sandbox.output("trace m --label 3.10 --at-time 7");
    assert!(
        trace.status.success(),
        "{trace:?}: {}",
        String::from_utf8_lossy(&sandbox.read("types.txt"))
    );
    let table = String::from_utf8(trace.stdout).unwrap();
    let entry = |line: &str| {
        let (keys, share) = line.rsplit_once(',').unwrap();
        (keys.split(',').map(String::from).collect(), share.parse().unwrap())
    };
    Some(table.lines().skip(1).map(entry).collect())
}

#[test]
fn no_disguise_gives_another_fit() {
    const SEEDS: u64 = 60;
    type Spelling = fn(usize, usize) -> [String; 2];
    let spellings: [(Spelling, &str); 4] = [
        (|k, day| [format!("AC{k}-1"), day.to_string()], "barcode"),
        (|k, day| [(100 + 7 * k).to_string(), format!("day {day}")], "nucleus"),
        (|k, day| [format!("{:03}", 24 - k), format!("2024-03-0{}", 1 + day)], "cell"),
        (|k, day| [(1 + k).to_string(), format!("D{day}")], "cell"),
    ];
    let sandbox = Sandbox::new();
    for (spell, id_name) in spellings {
        let both = tables(spell, id_name);
        let write = |text: &mut dyn FnMut(Rows) -> String| {
            ["cells.txt", "types.txt"]
                .iter()
                .zip(&both)
                .for_each(|(name, rows)| sandbox.write(name, text(rows.clone())))
        };
        write(&mut |rows| rows.iter().map(|row| row.join(",") + "\n").collect());
        let (expected, mut read) = (shares(&sandbox).unwrap(), 0);
        for seed in 0..SEEDS {
            let mut random = StdRng::seed_from_u64(seed);
            write(&mut |rows| disguised(rows, &mut random));
            let Some(found) = shares(&sandbox) else { continue };
            let is_same = found.keys().eq(expected.keys())
                && found
                    .values()
                    .zip(expected.values())
                    .all(|(ours, theirs)| (ours - theirs).abs() < 1e-4);
            assert!(is_same, "{id_name}, seed {seed}: {found:?}");
            read += 1;
        }
        assert!(10 * read >= 9 * SEEDS, "{id_name}: only {read} were read");
    }
}
