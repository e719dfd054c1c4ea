//! Tables and plots in text.

use hermite_bridge::plot::{Chart, brief};

const WIDTH: usize = 56;
const HEIGHT: usize = 13;
const MARKS: [char; 6] = ['o', 'x', '+', '*', '#', '@'];

/// Prints rows, the first of which is the header, as an aligned Markdown table.
pub fn print_table(rows: &[Vec<String>]) {
    let widths: Vec<usize> = (0..rows[0].len())
        .map(|k| rows.iter().map(|row| row[k].chars().count()).max().unwrap_or(0))
        .collect();
    let rule: Vec<String> = widths.iter().map(|&width| "-".repeat(width)).collect();
    for row in [&rows[0], &rule].into_iter().chain(&rows[1..]) {
        let cells: Vec<String> =
            row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        println!("| {} |", cells.join(" | "));
    }
    println!();
}

/// A chart's values, with a column for each series and a row for each x.
pub fn table_of(chart: &Chart) -> Vec<Vec<String>> {
    let header =
        [&chart.x.label].into_iter().chain(chart.series.iter().map(|series| &series.label));
    let mut all: Vec<f64> =
        chart.series.iter().flat_map(|it| &it.points).map(|point| point.0).collect();
    all.sort_by(f64::total_cmp);
    all.dedup();
    let row = |x: f64| {
        let values =
            chart.series.iter().map(|series| series.points.iter().find(|point| point.0 == x));
        [x.to_string()]
            .into_iter()
            .chain(values.map(|point| point.map_or(String::new(), |point| brief(point.1))))
            .collect()
    };
    [header.cloned().collect()].into_iter().chain(all.into_iter().map(row)).collect()
}

/// Prints a chart as a plot of characters. Dashed series are dotted lines, under the others.
pub fn print_plot(chart: &Chart) {
    let placed: Vec<Vec<(f64, f64)>> =
        chart.series.iter().map(|series| chart.placed(series)).collect();
    let extent = |pick: fn(&(f64, f64)) -> f64| {
        placed
            .iter()
            .flatten()
            .map(pick)
            .fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
    };
    let (xs, ys) = (extent(|point| point.0), extent(|point| point.1));
    let cell = |value: f64, (low, high): (f64, f64), cells: usize| {
        ((value - low) / (high - low) * (cells - 1) as f64).round() as usize
    };
    let mut canvas = [[' '; WIDTH]; HEIGHT];
    let mut legend = Vec::new();
    for (k, (series, points)) in chart.series.iter().zip(&placed).enumerate().rev() {
        let mark = if series.dashed { ['.', '`'][k % 2] } else { MARKS[k % MARKS.len()] };
        let between = |pair: &[(f64, f64)], t: f64| {
            (pair[0].0 + t * (pair[1].0 - pair[0].0), pair[0].1 + t * (pair[1].1 - pair[0].1))
        };
        let line = points
            .windows(2)
            .flat_map(|pair| (1..8).map(move |step| between(pair, f64::from(step) / 8.0)));
        for (x, y) in points.iter().copied().chain(line.filter(|_| series.dashed)) {
            canvas[HEIGHT - 1 - cell(y, ys, HEIGHT)][cell(x, xs, WIDTH)] = mark;
        }
        legend.insert(0, format!("{mark} {}", series.label));
    }
    let value =
        |place: f64, logarithmic: bool| brief(if logarithmic { 10f64.powf(place) } else { place });
    for (k, row) in canvas.iter().enumerate() {
        let place = ys.1 - (ys.1 - ys.0) * k as f64 / (HEIGHT - 1) as f64;
        let label = if k % 4 == 0 { value(place, chart.y.logarithmic) } else { String::new() };
        println!("{label:>10} |{}", row.iter().collect::<String>().trim_end());
    }
    let (first, last) = (value(xs.0, chart.x.logarithmic), value(xs.1, chart.x.logarithmic));
    println!(
        "{:>10} +{}\n{:>12}{first:<8}{:^40}{last:>8}",
        "",
        "-".repeat(WIDTH),
        "",
        chart.x.label
    );
    println!("{:>12}{}\n", "", legend.join("   "));
}
