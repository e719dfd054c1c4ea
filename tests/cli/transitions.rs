//! Tables of labels, as files and as pictures.

use crate::support::*;

/// Three days of two types that stay apart. The second has an awkward name, and a third of the cells.
fn two_types() -> Sandbox {
    let row = |k: usize| {
        let (label, x) = if k.is_multiple_of(3) { ("<b>&\u{1}", 10.0) } else { ("a", 0.0) };
        format!("c{k},{},{label},{},{}\n", k / 30, x + (k % 7) as f64 / 10.0, (k % 4) as f64 / 10.0)
    };
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", format!("id,day,kind,x,y\n{}", (0..90).map(row).collect::<String>()));
    sandbox.run("fit t.csv --label-column kind --epsilon 0.1 -o m");
    sandbox
}

#[test]
fn a_file_has_counts_only_when_asked() {
    let sandbox = two_types();
    assert!(sandbox.run("transitions m").starts_with("direction,time,fate_time,label,<b>"));
    let steps = sandbox.run("transitions m --between 0,1,2 --counts");
    assert_eq!(column(&steps, 1), [0.0, 0.0, 1.0, 1.0]);
    assert_eq!(column(&steps, 4), [10.0, 20.0, 10.0, 20.0]);
}

#[test]
fn labels_may_end_each_line_with_a_separator() {
    let (sandbox, row) = (two_types(), |k: usize| {
        format!("c{k},{},\r\n", if k.is_multiple_of(3) { "u" } else { "v" })
    });
    sandbox.write("l.csv", format!("id,kind,\r\n{}", (0..90).rev().map(row).collect::<String>()));
    assert_eq!(
        column(&sandbox.run("transitions m --labels l.csv"), 4),
        column(&sandbox.run("transitions m"), 4)
    );
}

#[test]
fn pictures_show_the_labels_as_text() {
    let sandbox = two_types();
    let picture = |line: &str| {
        sandbox.run(&format!("{line} -o p.svg"));
        String::from_utf8(sandbox.read("p.svg")).unwrap()
    };
    let (map, flows, cloud) =
        (picture("transitions m"), picture("transitions m --between 0,1,2"), picture("plot m"));
    assert_eq!(map.matches("\n100\n").count(), 2);
    // One band for each type and step.
    assert_eq!(flows.matches("<polygon").count(), 4);
    let [first, second] = ["#0072B2", "#D55E00"].map(|colour| cloud.matches(colour).count() as f64);
    assert!((1.6..2.5).contains(&(second / first)), "{first} and {second} dots");
    for svg in [map, flows, cloud] {
        assert!(svg.contains("&lt;b&gt;&amp;") && !svg.contains('\u{1}'));
    }
}

#[test]
fn bad_requests_are_refused_and_lose_nothing() {
    let sandbox = two_types();
    sandbox.write("few.csv", "id,kind\nc0,a\nc1,b\n");
    sandbox.write("new.csv", "x,y\n0.1,0.2\n9.5,0.1\n");
    for (line, words) in [
        ("transitions m --labels few.csv", "ID c2"),
        ("transitions m --labels nowhere.csv", "no file"),
        ("transitions m --labels t.csv:kind -o t.csv", "t.csv"),
        ("transitions m --label-column kind", "--labels"),
        ("transitions m --bootstrap 5", "at least 39"),
        ("transitions m --per-point -o p.svg", "for each label"),
        ("transitions m --between 0,2,1", "the earlier first"),
        ("transitions m --from new.csv", "--between"),
        ("sample m --ends -o p.npy", "table of text"),
    ] {
        sandbox.fails(line, 2, &[words]);
    }
    let fates = column(&sandbox.run("transitions m --from new.csv --between 1,2"), 2);
    assert!(fates[0] < 1e-6 && fates[1] > 1.0 - 1e-6, "{fates:?}");
}
