//! Values that are taken along the paths. A cell's fate is its own type, so the answers are known.

use crate::support::*;

const CELLS: &str =
    "cell,x,day,type\nd,10.1,2,B\na,0.1,0,A\nc,0.3,2,A\nb,10.3,0,B\ne,0.2,0,A\nf,0.4,2,A\n";

fn course() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("cells.csv", CELLS);
    sandbox.write(
        "genes.csv",
        "cell,day,of_b,age\na,0,0,1\nb,0,4,1\nc,2,0,3\nd,2,8,3\ne,0,0,1\nf,2,0,3\n",
    );
    sandbox.run("fit cells.csv --label-column type --epsilon 1 -o m");
    sandbox
}

/// Each line of a table, with its numbers to two decimals.
fn rounded(table: &str) -> Vec<String> {
    let cell = |cell: &str| {
        cell.parse().map_or(cell.into(), |it: f64| ((100.0 * it).round() / 100.0 + 0.0).to_string())
    };
    table.lines().map(|line| line.split(',').map(cell).collect::<Vec<String>>().join(",")).collect()
}

#[test]
fn each_command_finds_the_values_of_each_cell_by_its_id() {
    let sandbox = course();
    for (line, table) in [
        ("pull m genes.csv --columns of_b", "time,id,of_b 2,d,8 0,a,0 2,c,0 0,b,8 0,e,0 2,f,0"),
        ("push m genes.csv --columns of_b", "time,id,of_b 2,d,4 0,a,0 2,c,0 0,b,4 0,e,0 2,f,0"),
        ("trends m genes.csv --label B --at-time 2", "time,of_b,age 0,4,1 2,8,3"),
        ("interpolate m genes.csv --time 0.5", "path,of_b,age 0,0,1.5 1,5,1.5 2,0,1.5"),
    ] {
        assert_eq!(rounded(&sandbox.run(line)).join(" "), table, "{line}");
    }
    let ranking = rounded(&sandbox.run("drivers m genes.csv --fate B --at-time all"));
    assert!(
        ranking[1].starts_with("of_b,0.93,") && ranking[2].starts_with("age,0,"),
        "{ranking:?}"
    );
}

#[test]
fn values_of_one_time_are_matched_or_refused_by_name() {
    let sandbox = course();
    sandbox.write("late.csv", "cell,score\nf,0\nc,0\nd,1\n");
    assert_eq!(
        rounded(&sandbox.run("pull m late.csv")),
        ["time,id,score", "0,a,0", "0,b,1", "0,e,0"]
    );
    sandbox.fails("push m late.csv", 2, &["at time 0", "no value for the ID a"]);
    assert_eq!(rounded(&sandbox.run("trends m late.csv --label B --at-time 2"))[2], "2,1");
    sandbox.write("gaps.csv", "cell,score\na,\nb,NA\nc,0\nd,1\ne,\nf,0\n");
    assert_eq!(rounded(&sandbox.run("pull m gaps.csv"))[4], "0,b,1");
    let others: String = (0..300).map(|k| format!("other {k},\n")).collect();
    sandbox.write("long.csv", format!("cell,score\n{others}a,\nb,\nc,0\nd,1\ne,\nf,0\n"));
    assert_eq!(sandbox.run("pull m long.csv"), sandbox.run("pull m gaps.csv"));
    sandbox.fails("push m gaps.csv", 2, &["row 1, column score"]);
    sandbox.fails("drivers m genes.csv --fate C", 2, &["they have A, B"]);
    sandbox.fails("pull m genes.csv -o genes.csv", 2, &["genes.csv"]);
}

#[test]
fn a_column_of_days_settles_rows_that_have_no_ids_or_repeated_ones() {
    let sandbox = Sandbox::new();
    let expected = "time,g 0,4 2,8";
    sandbox.write("plain.csv", "x,day,type\n10.1,2,B\n0.1,0,A\n0.3,2,A\n10.3,0,B\n");
    sandbox.write("by-day.csv", "day,g\n0,0\n0,4\n2,8\n2,0\n");
    sandbox.write("coded.csv", "id,x,day,type\na,10.1,2,B\na,0.1,0,A\nb,0.3,2,A\nb,10.3,0,B\n");
    sandbox.write("by-code.csv", "day,g,code\n0,4,b\n2,0,b\n0,0,a\n2,8,a\n");
    sandbox
        .write("numbered.csv", "id,x,day,type\n54,10.1,2,B\n51,0.1,0,A\n53,0.3,2,A\n52,10.3,0,B\n");
    sandbox.write("by-number.csv", "g,nucleus\n0,51\n4,52\n0,53\n8,54\n");
    for (cells, values) in [("plain", "by-day"), ("coded", "by-code"), ("numbered", "by-number")] {
        sandbox.run(&format!("fit {cells}.csv --label-column type --epsilon 1 -o m"));
        let table = sandbox.run(&format!("trends m {values}.csv --label B --at-time 2"));
        assert_eq!(rounded(&table).join(" "), expected, "{values}");
    }
}
