//! A bridge or a course at a glance, after the paper's Figure 1.

use super::chart::{Axis, Chart, Series, charts};
use super::key::Key;
use super::projection::Projection;
use super::scene::{DOTS, Dots, Scene, density, evenly};
use crate::error::check_count;
use crate::numeric::brief;
use crate::{Cloud, Course, Error, Interpolation, Paths, Points, Result, Sampling};

const MAX_TIMES: usize = 50;
/// The paths behind each density.
const DENSITY_PATHS: usize = 4000;
/// The most coordinates of those paths. In thousands of dimensions there are fewer of them.
const DENSITY_VALUES: usize = 1 << 24;
/// The paths that are drawn.
const LINES: usize = 14;

/// What a picture shows.
#[derive(Clone, Debug, Default)]
pub struct Picture {
    /// The times to show. By default five for a bridge, and for a course its snapshots and their midpoints.
    pub times: Vec<f64>,
    /// The names of the coordinates, if they have any.
    pub names: Option<Vec<String>>,
    /// The two coordinates to show. By default, above two dimensions, the leading components.
    pub columns: Option<[usize; 2]>,
    /// The labels of each snapshot by input row, or none. A path has the label of its nearer end.
    pub labels: Vec<Vec<String>>,
    /// How paths run between snapshots: by default in the course's own way.
    pub interpolation: Option<Interpolation>,
    /// The seed of the paths.
    pub seed: u64,
}

impl Picture {
    /// The SVG text: the source, the target and some paths, then the cloud and its density at each time.
    pub fn draw(&self, course: &Course) -> Result<String> {
        self.draw_among(course, &[course])
    }

    /// The same, on axes that `all` of some courses share.
    pub(crate) fn draw_among(&self, course: &Course, all: &[&Course]) -> Result<String> {
        let (knots, bridges) = (course.times(), course.bridges());
        bridges[0].check_points("a picture")?;
        let span = (knots[0], knots[bridges.len()]);
        let times = match (self.times.len(), knots.len()) {
            (0, 3..=5) => knots
                .array_windows()
                .flat_map(|&[from, to]| [from, from.midpoint(to)])
                .chain([span.1])
                .collect(),
            (0, count) => evenly(span.0, span.1, if count == 2 { 5 } else { 10 }),
            (count, _) => check_count("time", count, MAX_TIMES).map(|_| self.times.clone())?,
        };
        let names = self.names.clone().unwrap_or_else(|| crate::cloud::default_names(course.dim()));
        if names.len() != course.dim()
            || self
                .columns
                .is_some_and(|columns| columns.iter().any(|&column| column >= names.len()))
        {
            return Err(Error::setting("columns", "must be two of the model's coordinates"));
        }
        let mut pooled = Points::computed(course.dim(), Vec::new());
        let each = (DENSITY_PATHS / all.iter().map(|it| it.times().len()).sum::<usize>()).max(1);
        for cloud in all.iter().flat_map(|it| snapshots(it)) {
            pooled.extend(cloud.thinned(each, 0).points());
        }
        let projection = match (self.columns, course.dim()) {
            (_, 1) => Projection::onto_columns([0, 0], &names),
            (Some(columns), _) => Projection::onto_columns(columns, &names),
            (None, 2) => Projection::onto_columns([0, 1], &names),
            (None, _) => Projection::onto_leading_components(&pooled)?,
        };
        let key = Key::of(&self.labels);
        let colours = |snapshot: usize, rows: &[usize]| -> Vec<_> {
            let labels = rows.iter().map_while(|&row| self.labels.get(snapshot)?.get(row));
            labels.map(|label| key.colour(label)).collect()
        };
        // Each batch is projected at once, since thousands of paths in all coordinates need not fit.
        let sample = |times: &[f64], count: usize, start_time: Option<f64>| {
            let Self { interpolation, seed, .. } = *self;
            let sampling = Sampling {
                count: Some(count),
                start_time,
                interpolation,
                seed,
                ..Sampling::at(times)
            };
            let blank = |&time: &f64| Dots {
                time,
                points: Points::computed(2, Vec::new()),
                colours: Vec::new(),
            };
            let (sampler, mut seen) =
                (course.sampler(&sampling)?, times.iter().map(blank).collect::<Vec<_>>());
            for paths in sampler.batches() {
                let Paths { positions, starts, ends, .. } = paths?;
                for (all, more) in seen.iter_mut().zip(positions) {
                    all.points.extend(&projection.apply(&more));
                }
                if let ([own], end) = (&mut seen[..], sampler.end_snapshot()) {
                    let is_late =
                        own.time > knots[end - 1].midpoint(knots[end]) && !ends.is_empty();
                    own.colours.extend(if is_late {
                        colours(end, &ends)
                    } else {
                        colours(end - 1, &starts)
                    });
                }
            }
            Ok(seen)
        };
        // Each time has paths of its own, which need cross no other interval.
        let count = (DENSITY_VALUES / course.dim()).min(DENSITY_PATHS);
        let cloud = |&time: &f64| {
            let Dots { points, colours, .. } = sample(&[time], count, None)?.remove(0);
            let shuffled = Cloud::from(points).shuffled(0);
            let colours =
                shuffled.input_rows().iter().map_while(|&row| colours.get(row).copied()).collect();
            Ok(Dots { time, points: shuffled.points().clone(), colours })
        };
        let clouds: Vec<Dots> = times.iter().map(cloud).collect::<Result<_>>()?;
        let paths = sample(&evenly(span.0, span.1, 41), LINES, Some(span.0))?;
        if course.dim() == 1 {
            return Ok(on_the_line(&clouds, &paths, &names[0]));
        }
        let mut seen = projection.apply(&pooled);
        // Paths that crowd on a few points must not push the snapshots out of the view.
        let stride = (clouds.len() * count).div_ceil(seen.len());
        let some: Vec<usize> = (0..count).step_by(stride).collect();
        for dots in clouds.iter().filter(|_| all.len() == 1) {
            seen.extend(&dots.points.select(&some));
        }
        let snapshot = |(k, cloud): (usize, &Cloud)| {
            let some = cloud.thinned(2 * DOTS, 0).shuffled(0);
            Dots {
                time: knots[k],
                points: projection.apply(some.points()),
                colours: colours(k, some.input_rows()),
            }
        };
        let scene = Scene {
            snapshots: snapshots(course).enumerate().map(snapshot).collect(),
            key,
            view: view_of(&seen),
            paths,
            labels: projection.labels,
            clouds,
            span,
        };
        Ok(scene.svg())
    }
}

fn snapshots(course: &Course) -> impl Iterator<Item = &Cloud> {
    let targets = course.bridges().iter().map(|bridge| bridge.problem().target());
    [course.bridges()[0].problem().source()].into_iter().chain(targets)
}

/// The middle and half-width of a range that holds all but the outliers of a coordinate.
fn range_of(points: &Points, axis: usize) -> (f64, f64) {
    let mut values: Vec<f64> = points.rows().map(|row| row[axis]).collect();
    values.sort_by(f64::total_cmp);
    let at = |share: f64| values[(share * (values.len() - 1) as f64).round() as usize];
    let bulk = at(0.95) - at(0.05);
    let (low, high) = (at(0.0).max(at(0.05) - bulk / 2.0), at(1.0).min(at(0.95) + bulk / 2.0));
    (low.midpoint(high), if high > low { 0.53 * (high - low) } else { low.abs().max(1.0) })
}

/// Both axes get one scale, unless their ranges are far apart.
fn view_of(points: &Points) -> [(f64, f64); 2] {
    let ranges = [0, 1].map(|axis| range_of(points, axis));
    let widest = ranges[0].1.max(ranges[1].1);
    ranges.map(|(middle, half)| (middle, if widest < 4.0 * half { widest } else { half }))
}

/// In one dimension the densities are curves, and the paths run against time. It takes the first axis.
fn on_the_line(clouds: &[Dots], paths: &[Dots], name: &str) -> String {
    let mut seen = Points::computed(2, Vec::new());
    clouds.iter().for_each(|dots| seen.extend(&dots.points));
    let (middle, half) = range_of(&seen, 0);
    let (nodes, bandwidth) = (evenly(middle - half, middle + half, 200), half / 30.0);
    let curve = |Dots { time, points, .. }: &Dots| {
        let scale = points.len() as f64 * bandwidth * std::f64::consts::TAU.sqrt();
        let places = Points::computed(1, points.rows().map(|row| row[0]).collect());
        let values = density(&places, &Points::computed(1, nodes.clone()), bandwidth);
        Series {
            label: format!("t = {}", brief(*time)),
            points: nodes.iter().zip(values).map(|(x, value)| (*x, value / scale)).collect(),
            dashed: false,
        }
    };
    let path = |k: usize| Series {
        label: "paths".into(),
        points: paths.iter().map(|dots| (dots.time, dots.points.row(k)[0])).collect(),
        dashed: true,
    };
    let panels = [
        Chart {
            title: "Density".into(),
            x: Axis::linear(name),
            y: Axis::linear("density"),
            series: clouds.iter().map(curve).collect(),
        },
        Chart {
            title: "Paths".into(),
            x: Axis::linear("time"),
            y: Axis::linear(name),
            series: (0..LINES).map(path).collect(),
        },
    ];
    charts(&panels, 2)
}
