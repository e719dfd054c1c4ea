//! Line charts, on linear or logarithmic axes.

use std::ops::Range;

use plotters::prelude::*;

use super::style::{Area, Drawn, GRID, INK, PALETTE, font, render};
use crate::numeric::{brief, max, min};

const PANEL: (u32, u32) = (380, 300);
/// A series of more points is a plain curve.
const MOST_MARKERS: usize = 70;
const LEGEND_HEIGHT: u32 = 36;

/// An axis of a [`Chart`].
#[derive(Clone, Debug)]
pub struct Axis {
    /// Its caption.
    pub label: String,
    /// Whether it is logarithmic. Points that are not positive are then left out.
    pub logarithmic: bool,
}

/// A line of a [`Chart`].
#[derive(Clone, Debug)]
pub struct Series {
    /// Its name in the legend. Series of one name look alike in every panel.
    pub label: String,
    /// Its (x, y) pairs.
    pub points: Vec<(f64, f64)>,
    /// Whether it is a bound or a reference, drawn dashed and without markers.
    pub dashed: bool,
}

/// One panel of lines.
#[derive(Clone, Debug)]
pub struct Chart {
    /// Its title.
    pub title: String,
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical axis.
    pub y: Axis,
    /// The lines.
    pub series: Vec<Series>,
}

impl Axis {
    /// A linear axis.
    pub fn linear(label: &str) -> Self {
        Self { label: label.into(), logarithmic: false }
    }

    /// A logarithmic axis.
    pub fn log(label: &str) -> Self {
        Self { label: label.into(), logarithmic: true }
    }

    /// Where a value lies along the axis: itself, or its log₁₀.
    pub fn place(&self, value: f64) -> f64 {
        if self.logarithmic { value.log10() } else { value }
    }

    /// The axis around values that are already placed.
    fn layout(&self, places: &[f64]) -> Ticked {
        let (low, high) = if places.is_empty() { (0.0, 1.0) } else { (min(places), max(places)) };
        let margin = if high > low { 0.05 * (high - low) } else { 0.5 };
        self.ticked(low - margin..high + margin, 7.0)
    }

    /// The axis over `range`, with at most about `most` ticks.
    pub(super) fn ticked(&self, range: Range<f64>, most: f64) -> Ticked {
        let multiples = |step: f64| {
            let counts = (range.start / step).ceil() as i64..=(range.end / step).floor() as i64;
            counts.map(|k| k as f64 * step).collect::<Vec<f64>>()
        };
        let span = range.end - range.start;
        let ticks = if !self.logarithmic {
            let unit = 10f64.powf((span / most).log10().floor());
            multiples(
                unit * [1.0, 2.0, 5.0]
                    .into_iter()
                    .find(|k| span / (k * unit) <= most)
                    .unwrap_or(10.0),
            )
        } else if span > 2.2 {
            multiples((span / most).ceil())
        } else {
            let decades = range.start.floor() as i32..=range.end.floor() as i32;
            let ticks =
                decades.flat_map(|decade| [1f64, 2.0, 5.0].map(|k| f64::from(decade) + k.log10()));
            ticks.filter(|tick| range.contains(tick)).collect()
        };
        Ticked(range, ticks)
    }

    fn tick_label(&self, place: f64) -> String {
        if !self.logarithmic || (-3.01..4.0).contains(&place) {
            return brief(if self.logarithmic { 10f64.powf(place) } else { place })
                .replace('-', "−");
        }
        let raise = |c: char| {
            c.to_digit(10).and_then(|digit| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit as usize)).unwrap_or('⁻')
        };
        let (decade, factor) = (place.floor(), 10f64.powf(place - place.floor()).round());
        let power: String = decade.to_string().chars().map(raise).collect();
        if factor == 1.0 { format!("10{power}") } else { format!("{factor}·10{power}") }
    }
}

impl Chart {
    /// A series' points as they lie on the axes, without those that cannot be shown.
    pub fn placed(&self, series: &Series) -> Vec<(f64, f64)> {
        let placed = series.points.iter().map(|&(x, y)| (self.x.place(x), self.y.place(y)));
        placed.filter(|(x, y)| x.is_finite() && y.is_finite()).collect()
    }

    fn draw(&self, area: &Area, rank: &dyn Fn(&Series) -> usize) -> Drawn {
        let (xs, ys): (Vec<f64>, Vec<f64>) =
            self.series.iter().flat_map(|series| self.placed(series)).unzip();
        let mut chart = ChartBuilder::on(area)
            .caption(&self.title, font(17))
            .margin(10)
            .x_label_area_size(42)
            .y_label_area_size(66)
            .build_cartesian_2d(self.x.layout(&xs), self.y.layout(&ys))?;
        draw_axes(&mut chart, &self.x, &self.y, 14)?;
        for series in &self.series {
            let (points, colour) = (self.placed(series), series.colour(rank(series)));
            if series.dashed {
                chart.draw_series(DashedLineSeries::new(points, 6, 4, colour.stroke_width(1)))?;
            } else {
                chart.draw_series([PathElement::new(points.clone(), colour.stroke_width(2))])?;
                for point in points.iter().filter(|_| points.len() <= MOST_MARKERS) {
                    let ((x, y), (left, top)) = (chart.backend_coord(point), area.get_base_pixel());
                    draw_marker(area, (x - left, y - top), rank(series))?;
                }
            }
        }
        Ok(())
    }
}

pub(super) type Frame<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Ticked, Ticked>>;

pub(super) fn draw_axes(frame: &mut Frame, x: &Axis, y: &Axis, size: u32) -> Drawn {
    let caption = |axis: &Axis| super::style::caption(&axis.label, usize::MAX);
    frame
        .configure_mesh()
        .bold_line_style(GRID)
        .light_line_style(TRANSPARENT)
        .axis_style(INK)
        .x_desc(caption(x))
        .y_desc(caption(y))
        .x_label_formatter(&|place| x.tick_label(*place))
        .y_label_formatter(&|place| y.tick_label(*place))
        .label_style(font(size))
        .axis_desc_style(font(size + 1))
        .draw()
}

impl Series {
    /// `rank` counts the series of the same kind, dashed or not, that come before it.
    fn colour(&self, rank: usize) -> RGBColor {
        if self.dashed {
            [INK, PALETTE[4], PALETTE[5]][rank % 3]
        } else {
            PALETTE[rank % PALETTE.len()]
        }
    }
}

/// Markers differ in shape, so that series that coincide all stay visible.
fn draw_marker(area: &Area, at: (i32, i32), rank: usize) -> Drawn {
    let colour = PALETTE[rank % PALETTE.len()];
    match rank % 4 {
        0 => area.draw(&Circle::new(at, 6, colour.stroke_width(2))),
        1 => area.draw(&Cross::new(at, 4, colour.stroke_width(2))),
        2 => area.draw(&Circle::new(at, 3, colour.filled())),
        _ => area.draw(&TriangleMarker::new(at, 4, colour.filled())),
    }
}

/// A linear range with ticks of our choosing.
pub(super) struct Ticked(Range<f64>, Vec<f64>);

impl Ranged for Ticked {
    type FormatOption = plotters::coord::ranged1d::DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        first
            + (f64::from(last - first) * (value - self.0.start) / (self.0.end - self.0.start))
                .round() as i32
    }

    fn key_points<Hint: plotters::coord::ranged1d::KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.1.clone() }
    }

    fn range(&self) -> Range<f64> {
        self.0.clone()
    }
}

/// The SVG text of some panels, `columns` to a row, above one legend.
pub fn charts(panels: &[Chart], columns: usize) -> String {
    let mut legend: Vec<&Series> = Vec::new();
    for series in panels.iter().flat_map(|panel| &panel.series) {
        if legend.iter().all(|known| known.label != series.label) {
            legend.push(series);
        }
    }
    let rank = |series: &Series| {
        let mut alike = legend.iter().filter(|known| known.dashed == series.dashed);
        alike.position(|known| known.label == series.label).unwrap_or(0)
    };
    let (columns, rows) = (columns.max(1), panels.len().div_ceil(columns.max(1)).max(1));
    let (width, height) = (PANEL.0 * columns as u32, PANEL.1 * rows as u32);
    render((width, height + LEGEND_HEIGHT), |sheet| {
        let (above, below) = sheet.split_vertically(height);
        for (panel, area) in panels.iter().zip(above.split_evenly((rows, columns))) {
            panel.draw(&area, &rank)?;
        }
        let entry_width = |series: &Series| 52 + 7 * series.label.chars().count() as i32;
        let mut left =
            (width as i32 - legend.iter().map(|series| entry_width(series)).sum::<i32>()) / 2 + 10;
        for series in &legend {
            let strokes: &[(i32, i32)] =
                if series.dashed { &[(0, 6), (10, 16), (20, 26)] } else { &[(0, 26)] };
            let style = series.colour(rank(series)).stroke_width(if series.dashed { 1 } else { 2 });
            for (from, to) in strokes {
                below.draw(&PathElement::new([(left + from, 14), (left + to, 14)], style))?;
            }
            if !series.dashed && series.points.len() <= MOST_MARKERS {
                draw_marker(&below, (left + 13, 14), rank(series))?;
            }
            below.draw_text(&series.label, &font(15), (left + 32, 9))?;
            left += entry_width(series);
        }
        Ok(())
    })
}
