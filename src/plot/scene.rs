//! Drawing the panels of a picture in the plane.

use contour::ContourBuilder;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::chart::{Axis, Frame, draw_axes};
use super::style::{Area, Drawn, INK, font, render};
use crate::kernel::Kernel;
use crate::numeric::{brief, max};
use crate::{Cloud, Points};

const PANEL: u32 = 400;
const COLUMNS: usize = 5;
/// The points drawn of each cloud.
pub(super) const DOTS: usize = 260;
/// Along a density's side.
const NODES: usize = 64;
/// The shaded levels of a density, as shares of its peak.
const LEVELS: [f64; 5] = [0.05, 0.2, 0.4, 0.6, 0.8];
/// From the first time to the last: viridis, short of its palest end.
const TIME_COLOURS: [(f64, f64, f64); 5] =
    [(68., 1., 84.), (62., 74., 137.), (38., 130., 142.), (53., 183., 121.), (170., 200., 40.)];

/// Everything in a picture, already in the plane.
pub(super) struct Scene {
    pub labels: [String; 2],
    /// The middle and the half-width of each axis.
    pub view: [(f64, f64); 2],
    pub span: (f64, f64),
    pub snapshots: Vec<(f64, Points)>,
    pub clouds: Vec<(f64, Points)>,
    pub paths: Vec<(f64, Points)>,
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
        render((PANEL * COLUMNS as u32, PANEL * rows as u32), |sheet| {
            self.draw(&sheet.split_evenly((rows, COLUMNS)))
        })
    }

    fn draw(&self, areas: &[Area]) -> Drawn {
        let [(first, source), .., (last, target)] = &self.snapshots[..] else { return Ok(()) };
        self.dots(
            &mut self.frame(&areas[0], &format!("Source, t = {}", brief(*first)))?,
            source,
            2 * DOTS,
            self.colour(*first).mix(0.7),
        )?;
        self.dots(
            &mut self.frame(&areas[1], &format!("Target, t = {}", brief(*last)))?,
            target,
            2 * DOTS,
            self.colour(*last).mix(0.8),
        )?;
        let mut frame = self.frame(&areas[2], "Paths")?;
        for (_, points) in [&self.snapshots[0], &self.snapshots[self.snapshots.len() - 1]] {
            self.dots(&mut frame, points, DOTS / 2, RGBColor(205, 205, 205).mix(1.0))?;
        }
        for pair in self.paths.windows(2) {
            let segments = pair[0]
                .1
                .rows()
                .zip(pair[1].1.rows())
                .filter(|(a, b)| self.shows(a) && self.shows(b));
            let style = self.colour(pair[0].0.midpoint(pair[1].0)).stroke_width(2);
            frame.draw_series(
                segments.map(|(a, b)| PathElement::new([(a[0], a[1]), (b[0], b[1])], style)),
            )?;
        }
        if self.snapshots.len() > 2 {
            let mut frame = self.frame(&areas[3], "Snapshots")?;
            for (time, points) in &self.snapshots {
                self.dots(
                    &mut frame,
                    points,
                    (4 * DOTS).div_ceil(self.snapshots.len()),
                    self.colour(*time).mix(0.7),
                )?;
            }
        }
        self.legend(&areas[if self.snapshots.len() > 2 { 4 } else { 3 }])?;
        for ((time, points), area) in self.clouds.iter().zip(&areas[COLUMNS..]) {
            let mut frame = self.frame(area, &format!("t = {}", brief(*time)))?;
            self.shade(&mut frame, points, self.colour(*time))?;
            self.dots(
                &mut frame,
                Cloud::from(points.clone()).thinned(DOTS, 0).points(),
                DOTS,
                INK.mix(0.55),
            )?;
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

    fn dots(&self, frame: &mut Frame, points: &Points, most: usize, colour: RGBAColor) -> Drawn {
        let shown = points.rows().take(most).filter(|point| self.shows(point));
        frame
            .draw_series(shown.map(|point| Circle::new((point[0], point[1]), 2, colour.filled())))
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

fn blend(from: (f64, f64, f64), to: (f64, f64, f64), share: f64) -> RGBColor {
    let channel = |from: f64, to: f64| (from + share * (to - from)).round() as u8;
    RGBColor(channel(from.0, to.0), channel(from.1, to.1), channel(from.2, to.2))
}

fn shade_of(colour: RGBColor, shade: usize) -> RGBColor {
    blend(
        (255.0, 255.0, 255.0),
        (colour.0.into(), colour.1.into(), colour.2.into()),
        0.16 * shade as f64,
    )
}
