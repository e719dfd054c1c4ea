//! Inferred growth, its range, and groups, on the tutorial's cells. Under 1% of the lower ones truly go up.

use crate::support::*;

fn branching() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run("generate branching -o cells.csv");
    sandbox
}

/// The last number of each line that holds `words`.
fn last_numbers(table: &str, words: &str) -> Vec<f64> {
    let lines = table.lines().filter(|line| line.contains(words));
    lines.map(|line| line.rsplit(',').next().unwrap().parse().unwrap()).collect()
}

#[test]
fn a_default_fit_reads_growth_as_growth_and_its_range_reaches_the_truth() {
    let sandbox = branching();
    assert!(sandbox.run("fit cells.csv --label-column type -o m").contains("inferred"));
    let table = sandbox.run("transitions m --between 2,5 --range");
    let [estimate, least, most] = last_numbers(&table, "5,lower,")[..] else { panic!("{table}") };
    assert!(estimate <= 0.15 && least < 0.01 && most > 0.4, "{table}");
    assert!(!sandbox.run("transitions m --between 2,5").contains("least"));
}

#[test]
fn samples_have_a_weight_which_a_distance_heeds() {
    let sandbox = branching();
    sandbox.run("fit cells.csv -o m");
    sandbox.run("sample m --time 5 --from-time 0 -o ends.csv");
    let text = String::from_utf8(sandbox.read("ends.csv")).unwrap();
    assert!(text.starts_with("path,time,weight,x1,x2\n") && text.lines().count() == 2001);
    let [weighted, plain] = ["", "--columns x1,x2"].map(|option| {
        sandbox.write(
            "e.csv",
            if option.is_empty() { text.clone() } else { text.replacen("weight", "w", 1) },
        );
        let line = format!("distance e.csv cells.csv --at-time 5 --metric energy {option}");
        sandbox.run(&line).trim().parse::<f64>().unwrap()
    });
    assert!(3.0 * weighted < plain, "{weighted} and {plain}");
}

#[test]
fn each_command_covers_all_groups_or_the_one_that_is_named() {
    let sandbox = branching();
    let text = String::from_utf8(sandbox.read("cells.csv")).unwrap();
    let donor = |(k, line): (usize, &str)| {
        format!("{line},{}\n", if k == 0 { "donor" } else { ["07", "7"][k % 2] })
    };
    sandbox.write("cells.csv", text.lines().take(6001).enumerate().map(donor).collect::<String>());
    sandbox.run("fit cells.csv --label-column type --group-column donor -o m");
    for command in
        ["transitions m", "transitions m --per-point", "growth m", "sample m --time 1.5 --ends"]
    {
        let [all, one] =
            ["", "--group 07"].map(|option| sandbox.run(&format!("{command} {option}")));
        let count =
            |table: &str, name: &str| table.lines().filter(|line| line.contains(name)).count();
        assert!(count(&one, ",07,") > 0 && count(&one, ",07,") == count(&all, ",07,"), "{command}");
        assert!(all.lines().count() > one.lines().count(), "{command}");
    }
    let table = sandbox.run("transitions m --compare 07,7 --bootstrap 40");
    assert!(
        table.contains("07 minus 7")
            && last_numbers(&table, ",low,")[0] < last_numbers(&table, ",high,")[0]
    );
    sandbox.fails("transitions m --compare 07,8", 2, &["07, 7"]);
    sandbox.fails("sample m --group 8", 2, &["no group 8"]);
    sandbox.fails("eval m cells.csv --at-time 0 --columns x1,x2 --what drift", 2, &["--group"]);
}
