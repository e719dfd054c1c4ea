//! Drawing the panels of a picture in the plane.

use contour::ContourBuilder;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::chart::{Axis, Frame, draw_axes};
use super::key::Key;
use super::style::{Area, Drawn, INK, blend, font, render};
use crate::Points;
use crate::kernel::Kernel;
use crate::numeric::{brief, max};

const PANEL: u32 = 400;
const COLUMNS: usize = 5;
/// The points drawn of each cloud.
pub(super) const DOTS: usize = 260;
/// Along a density's side.
const NODES: usize = 64;
/// The shaded levels of a density, as shares of its peak.
const LEVELS: [f64; 5] = [0.05, 0.2, 0.4, 0.6, 0.8];
/// From the first time to the last: viridis, short of its palest end.
const TIME_COLOURS: [RGBColor; 5] = [
    RGBColor(68, 1, 84),
    RGBColor(62, 74, 137),
    RGBColor(38, 130, 142),
    RGBColor(53, 183, 121),
    RGBColor(170, 200, 40),
];

/// Points at one time, in a random order, with the colour of each one's label if they have labels.
pub(super) struct Dots {
    pub time: f64,
    pub points: Points,
    pub colours: Vec<RGBColor>,
}

/// Everything in a picture, already in the plane.
pub(super) struct Scene {
    pub labels: [String; 2],
    /// The middle and the half-width of each axis.
    pub view: [(f64, f64); 2],
    pub span: (f64, f64),
    pub snapshots: Vec<Dots>,
    pub clouds: Vec<Dots>,
    pub paths: Vec<Dots>,
    pub key: Key,
}

pub(super) fn evenly(first: f64, last: f64, count: usize) -> Vec<f64> {
    (0..count)
        .map(|k| {
            if k + 1 == count {
                last
            } else {
                first + (last - first) * k as f64 / (count - 1) as f64
            }
        })
        .collect()
}

/// A kernel estimate of the density of `points` at `nodes`, up to a constant.
pub(super) fn density(points: &Points, nodes: &Points, bandwidth: f64) -> Vec<f64> {
    let log_sums = Kernel::new(nodes, points, 1e-3)
        .log_sums(&vec![0.0; points.len()], bandwidth * bandwidth)
        .expect("only a GPU can fail");
    log_sums.iter().map(|log| log.exp()).collect()
}

impl Scene {
    pub fn svg(&self) -> String {
        let rows = 1 + self.clouds.len().div_ceil(COLUMNS);
        let height = PANEL * rows as u32;
        render((PANEL * COLUMNS as u32, height + self.key.height()), |sheet| {
            let (panels, below) = sheet.split_vertically(height);
            self.draw(&panels.split_evenly((rows, COLUMNS))).and_then(|()| self.key.draw(&below))
        })
    }

    fn draw(&self, areas: &[Area]) -> Drawn {
        let [source, .., target] = &self.snapshots[..] else { return Ok(()) };
        for ((name, dots), area) in [("Source", source), ("Target", target)].into_iter().zip(areas)
        {
            let mut frame = self.frame(area, &format!("{name}, t = {}", brief(dots.time)))?;
            self.dots(
                &mut frame,
                (&dots.points, &dots.colours),
                2 * DOTS,
                self.colour(dots.time).mix(0.75),
            )?;
        }
        let mut frame = self.frame(&areas[2], "Paths")?;
        for dots in [source, target] {
            self.dots(&mut frame, (&dots.points, &[]), DOTS / 2, RGBColor(205, 205, 205).mix(1.0))?;
        }
        for [from, to] in self.paths.array_windows() {
            let segments = from
                .points
                .rows()
                .zip(to.points.rows())
                .filter(|(a, b)| self.shows(a) && self.shows(b));
            let style = self.colour(from.time.midpoint(to.time)).stroke_width(2);
            frame.draw_series(
                segments.map(|(a, b)| PathElement::new([(a[0], a[1]), (b[0], b[1])], style)),
            )?;
        }
        if self.snapshots.len() > 2 {
            let mut frame = self.frame(&areas[3], "Snapshots")?;
            for Dots { time, points, .. } in &self.snapshots {
                self.dots(
                    &mut frame,
                    (points, &[]),
                    (4 * DOTS).div_ceil(self.snapshots.len()),
                    self.colour(*time).mix(0.7),
                )?;
            }
        }
        self.legend(&areas[if self.snapshots.len() > 2 { 4 } else { 3 }])?;
        for (Dots { time, points, colours }, area) in self.clouds.iter().zip(&areas[COLUMNS..]) {
            let mut frame = self.frame(area, &format!("t = {}", brief(*time)))?;
            // Under the colours of labels, that of the time would only confuse.
            self.shade(
                &mut frame,
                points,
                if colours.is_empty() { self.colour(*time) } else { RGBColor(150, 150, 150) },
            )?;
            self.dots(&mut frame, (points, colours), DOTS, INK.mix(0.55))?;
        }
        Ok(())
    }

    fn colour(&self, time: f64) -> RGBColor {
        let place =
            (time - self.span.0) / (self.span.1 - self.span.0) * (TIME_COLOURS.len() - 1) as f64;
        let below = (place as usize).min(TIME_COLOURS.len() - 2);
        blend(TIME_COLOURS[below], TIME_COLOURS[below + 1], place - below as f64)
    }

    fn shows(&self, point: &[f64]) -> bool {
        point.iter().zip(self.view).all(|(x, (middle, half))| (x - middle).abs() <= half)
    }

    fn frame<'a, 'b>(
        &self,
        area: &'a Area<'b>,
        title: &str,
    ) -> std::result::Result<Frame<'a, 'b>, DrawingAreaErrorKind<std::io::Error>> {
        let axes = self.labels.each_ref().map(|label| Axis::linear(label));
        let [x, y] = [0, 1].map(|k| {
            axes[k].ticked(self.view[k].0 - self.view[k].1..self.view[k].0 + self.view[k].1, 5.0)
        });
        let mut builder = ChartBuilder::on(area);
        let mut frame = builder
            .caption(title, font(27))
            .margin(10)
            .x_label_area_size(54)
            .y_label_area_size(78)
            .build_cartesian_2d(x, y)?;
        draw_axes(&mut frame, &axes[0], &axes[1], 22)?;
        Ok(frame)
    }

    fn dots(
        &self,
        frame: &mut Frame,
        (points, colours): (&Points, &[RGBColor]),
        most: usize,
        usual: RGBAColor,
    ) -> Drawn {
        let dot = |(k, point): (usize, &[f64])| {
            let (radius, colour) =
                colours.get(k).map_or((2, usual), |colour| (3, colour.mix(0.85)));
            Circle::new((point[0], point[1]), radius, colour.filled())
        };
        frame
            .draw_series(
                points.rows().take(most).enumerate().filter(|it| self.shows(it.1)).map(dot),
            )
            .map(drop)
    }

    fn shade(&self, frame: &mut Frame, points: &Points, colour: RGBColor) -> Drawn {
        // In units of the lattice, whose node k is the middle of the cell from k to k + 1.
        let to_lattice =
            |x: f64, (middle, half): (f64, f64)| ((x - middle) / half + 1.0) * NODES as f64 / 2.0;
        let placed = Points::computed(
            2,
            points
                .values()
                .iter()
                .zip(self.view.iter().cycle())
                .map(|(&x, &view)| to_lattice(x, view))
                .collect(),
        );
        let nodes =
            (0..NODES * NODES).flat_map(|k| [k % NODES, k / NODES].map(|node| node as f64 + 0.5));
        let values = density(&placed, &Points::computed(2, nodes.collect()), NODES as f64 / 45.0);
        let peak = max(&values).max(f64::MIN_POSITIVE);
        let contours = ContourBuilder::new(NODES, NODES, true)
            .contours(&values, &LEVELS.map(|level| level * peak))
            .unwrap_or_default();
        // Each ring is painted with the shade just inside it, the larger rings first.
        let mut rings = Vec::new();
        for (level, polygon) in contours.iter().enumerate().flat_map(|(level, contour)| {
            contour.geometry().iter().map(move |polygon| (level, polygon))
        }) {
            for (ring, shade) in [(polygon.exterior(), level + 1)]
                .into_iter()
                .chain(polygon.interiors().iter().map(|hole| (hole, level)))
            {
                let area: f64 = ring.lines().map(|line| line.determinant()).sum();
                let back = |node: f64, (middle, half): (f64, f64)| {
                    middle + half * (2.0 * node / NODES as f64 - 1.0)
                };
                rings.push((
                    area.abs(),
                    shade,
                    ring.coords()
                        .map(|at| (back(at.x, self.view[0]), back(at.y, self.view[1])))
                        .collect::<Vec<_>>(),
                ));
            }
        }
        rings.sort_by(|a, b| b.0.total_cmp(&a.0));
        frame
            .draw_series(
                rings
                    .into_iter()
                    .map(|(_, shade, ring)| Polygon::new(ring, shade_of(colour, shade).filled())),
            )
            .map(drop)
    }

    fn legend(&self, area: &Area) -> Drawn {
        let (left, width) = (50, 300);
        let bar = |top: i32, title: &str, colours: Vec<RGBColor>, ticks: Vec<String>| -> Drawn {
            area.draw_text(title, &font(24), (left, top))?;
            let edge = |k: usize, count: usize| left + width * k as i32 / count as i32;
            for (k, colour) in colours.iter().enumerate() {
                area.draw(&Rectangle::new(
                    [
                        (edge(k, colours.len()), top + 32),
                        (edge(k + 1, colours.len()) + 1, top + 58),
                    ],
                    colour.filled(),
                ))?;
            }
            let centred = font(21).pos(Pos::new(HPos::Center, VPos::Top));
            ticks.iter().enumerate().try_for_each(|(k, tick)| {
                area.draw_text(tick, &centred, (edge(k, ticks.len() - 1), top + 66))
            })
        };
        let (first, last) = self.span;
        bar(
            70,
            "Time",
            evenly(first, last, 30).iter().map(|&time| self.colour(time)).collect(),
            evenly(first, last, 3).into_iter().map(brief).collect(),
        )?;
        let shades =
            (1..=LEVELS.len()).map(|shade| shade_of(RGBColor(70, 70, 70), shade)).collect();
        bar(
            200,
            "Density, % of its peak",
            shades,
            LEVELS.iter().chain(&[1.0]).map(|level| brief(100.0 * level)).collect(),
        )
    }
}

fn shade_of(colour: RGBColor, shade: usize) -> RGBColor {
    blend(WHITE, colour, 0.16 * shade as f64)
}
