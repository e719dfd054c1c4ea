//! How the error falls with the samples: Theorem 3.2, measured.

mod common;

use clap::Parser;
use common::known::{Curves, ERRORS, Errors, Estimators, Known, Sweep, finite, typical};
use common::terminal::print_table;
use hermite_bridge::Class;
use hermite_bridge::metrics::Slope;
use hermite_bridge::plot::{Axis, Chart, Series};

/// Error against N, against M and against both, on a problem whose bridge is known exactly
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    curves: Curves,
    #[command(flatten)]
    estimators: Estimators,
    /// The degree of the Hermite classes [default: ⌈log max(N, M)⌉, as in the theorem]
    #[arg(long)]
    degree: Option<usize>,
}

const SWEEPS: [(Sweep, &str, &str); 3] = [
    (Sweep::Source, "N", "source sampled"),
    (Sweep::Target, "M", "target sampled"),
    (Sweep::Both, "N = M", "both sampled"),
];

fn main() -> std::process::ExitCode {
    common::run(|| example(Options::parse()))
}

fn example(Options { curves, estimators, degree }: Options) -> common::Outcome {
    let (doublings, count) = if curves.full { (6..=14, 300) } else { (6..=11, 60) };
    let (sizes, known) =
        (doublings.map(|power| 1 << power).collect::<Vec<usize>>(), Known::new(&curves.recipe()?)?);
    println!(
        "Geometric means of {count} draws. A side that is not sampled is given by quadrature.\n"
    );

    let (mut panels, mut slopes) =
        (Vec::new(), vec![["panel", "class", "slope", "low", "high"].map(String::from).to_vec()]);
    for (sweep, size_name, sampled) in
        SWEEPS.into_iter().filter(|it| it.0 == Sweep::Both || known.laws.is_some())
    {
        let curve = |&class: &Class| {
            let at_size = |&size: &usize| {
                let options =
                    estimators.options(class, degree.unwrap_or((size as f64).ln().ceil() as usize));
                Ok((size as f64, known.draws(&options, (sweep, size), count, estimators.seed)?))
            };
            Ok((class, sizes.iter().map(at_size).collect::<hermite_bridge::Result<Vec<_>>>()?))
        };
        // A learned law holds points out, which the nodes of a quadrature do not allow.
        let classes =
            estimators.classes.iter().filter(|&&class| sweep == Sweep::Both || !class.is_learned());
        let curves: Vec<_> = classes.map(curve).collect::<hermite_bridge::Result<_>>()?;
        for (k, (name, symbol)) in ERRORS.into_iter().enumerate() {
            let (title, mut series) = (format!("{name}, {sampled}"), Vec::new());
            for (class, curve) in &curves {
                let points = finite(curve.iter().map(|(size, draws)| (*size, typical(draws, k))));
                if points.len() == sizes.len() {
                    slopes.push(
                        [title.clone(), class.to_string()]
                            .into_iter()
                            .chain(slope(curve, k))
                            .collect(),
                    );
                }
                series.extend((!points.is_empty()).then(|| Series {
                    label: class.to_string(),
                    points,
                    dashed: false,
                }));
            }
            if let Some(line) = reference_line(&series, if k == 0 { 1.0 } else { 0.5 }) {
                series.push(line);
                panels.push(Chart { title, x: Axis::log(size_name), y: Axis::log(symbol), series });
            }
        }
    }
    curves.output.show_charts("error_vs_samples", &panels, 3)?;
    print_table(&slopes);
    let mut table = csv::Writer::from_writer(Vec::new());
    slopes.iter().try_for_each(|row| table.write_record(row))?;
    curves.output.write("error_vs_samples_slopes.csv", &String::from_utf8(table.into_inner()?)?)
}

/// The slope of the mean error, and the ends of its 95% interval.
fn slope(curve: &[(f64, Vec<Errors>)], error: usize) -> [String; 3] {
    let draws =
        curve.iter().map(|(size, draws)| (*size, draws.iter().map(|it| it[error]).collect()));
    let slope = Slope::of_means(&draws.collect::<Vec<_>>());
    let (low, high) = slope.interval(0.95);
    [slope.estimate, low, high].map(|value| format!("{value:.2}"))
}

/// The parametric rate, through the lowest of the last points.
fn reference_line(series: &[Series], power: f64) -> Option<Series> {
    let last = |it: &Series| it.points[it.points.len() - 1];
    let best = series.iter().min_by(|a, b| last(a).1.total_cmp(&last(b).1))?;
    let points = best
        .points
        .iter()
        .map(|&(size, _)| (size, last(best).1 * (last(best).0 / size).powf(power)));
    Some(Series { label: format!("slope −{power}"), points: points.collect(), dashed: true })
}
