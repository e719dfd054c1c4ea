//! Transition tables as pictures: one as a heat map, and several in a row as a Sankey diagram.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::style::{Area, Drawn, GRID, blend, caption, font, label_colour, render, stacked};
use crate::course::{TransitionTable, label_order};
use crate::numeric::brief;
use crate::{Error, Result};

/// The most labels at one time, and the letters that are shown of each.
const MAX_LABELS: usize = 100;
const LETTERS: usize = 32;
/// About the width of a letter of a label.
const LETTER: i32 = 11;
const FULL: RGBColor = RGBColor(8, 69, 128);
const NEGATIVE: RGBColor = RGBColor(150, 45, 4);
/// The most ranges that are listed below a Sankey diagram.
const LISTED: usize = 8;

/// The SVG text of one table, or of several of which each ends at the time where the next starts.
/// Each group has its own picture, below the one before.
pub fn transitions(tables: &[TransitionTable]) -> Result<String> {
    let most = tables.iter().flat_map(|table| &table.labels).map(Vec::len).max().unwrap_or(0);
    if !(1..=MAX_LABELS).contains(&most) {
        return Err(Error::Input(format!(
            "a picture takes at most {MAX_LABELS} labels at one time, not {most}"
        )));
    }
    // Differences do not flow, so each of their steps has a heat map.
    let picture = |own: &[TransitionTable]| {
        let title = (!own[0].groups.is_empty()).then(|| own[0].groups.join(" minus "));
        (title, if let [table] = own { heat_map(table) } else { Sankey::of(own).svg() })
    };
    Ok(stacked(
        tables.chunk_by(|a, b| a.groups == b.groups && a.groups.len() < 2).map(picture).collect(),
    ))
}

/// The row, the column and the ends of each range that is worth showing.
fn notable_ranges(table: &TransitionTable) -> impl Iterator<Item = (usize, usize, [f64; 2])> {
    let entries =
        (0..table.shares.len()).flat_map(|row| (0..table.shares.dim()).map(move |k| (row, k)));
    entries.filter_map(|(row, k)| Some((row, k, table.notable_range(row, k)?)))
}

fn anchored(size: u32, horizontal: HPos) -> TextStyle<'static> {
    font(size).pos(Pos::new(horizontal, VPos::Center))
}

fn counted(label: &str, count: usize) -> String {
    format!("{} ({count})", caption(label, LETTERS))
}

fn width_of<'a>(texts: impl IntoIterator<Item = &'a String>) -> i32 {
    LETTER * texts.into_iter().map(|text| text.chars().count()).max().unwrap_or(0) as i32
}

fn heat_map(table: &TransitionTable) -> String {
    let [rows, columns]: [Vec<String>; 2] = [0, 1].map(|side| {
        table.labels[side]
            .iter()
            .zip(&table.counts[side])
            .map(|(label, &count)| counted(label, count))
            .collect()
    });
    let has_ranges = notable_ranges(table).next().is_some();
    let lines = i32::from(table.interval.is_some()) + i32::from(has_ranges);
    let (width, height) = (
        if has_ranges {
            112
        } else if lines > 0 {
            92
        } else {
            64
        },
        44 + 18 * lines - 6 * lines.min(1),
    );
    let is_upright = width_of(&columns) <= 150 && columns.len() <= 6;
    let width = if is_upright { width.max(width_of(&columns) + 10) } else { width };
    let (left, top) = (
        width_of(&rows) + 40,
        110 + 26 * i32::from(has_ranges) + if is_upright { 24 } else { width_of(&columns) },
    );
    let size = (
        (left + width * columns.len() as i32 + 30).max(720),
        top + height * rows.len() as i32 + 30,
    );
    let [own, other] = table.times.map(brief);
    render((size.0 as u32, size.1 as u32), |sheet| {
        let kind = if table.times[0] < table.times[1] { "Fates" } else { "Ancestors" };
        sheet.draw_text(
            &format!("{kind} at time {other} of each label at time {own}"),
            &font(28),
            (20, 18),
        )?;
        let intervals = if table.interval.is_some() { ", with 95% intervals" } else { "" };
        sheet.draw_text(
            &match table.groups.len() {
                2 => format!("Differences in per cent{intervals}; the cells of both in brackets"),
                _ => format!("Per cent of each row{intervals}; the number of cells in brackets"),
            },
            &font(20),
            (20, 56),
        )?;
        if has_ranges {
            sheet.draw_text(
                "In square brackets: its range under other assumptions",
                &font(20),
                (20, 82),
            )?;
        }
        for (k, name) in columns.iter().enumerate() {
            let at = (left + width * k as i32 + width / 2, top - 16);
            match is_upright {
                true => sheet.draw_text(name, &anchored(22, HPos::Center), at)?,
                false => sheet.draw_text(
                    name,
                    &anchored(22, HPos::Left).transform(FontTransform::Rotate270),
                    at,
                )?,
            }
        }
        for (row, name) in rows.iter().enumerate() {
            let y = top + height * row as i32;
            sheet.draw_text(name, &anchored(22, HPos::Right), (left - 12, y + height / 2))?;
            for (k, &share) in table.shares.row(row).iter().enumerate() {
                let (x, ink) =
                    (left + width * k as i32, if share.abs() > 0.55 { WHITE } else { BLACK });
                let corners = [(x, y), (x + width, y + height)];
                sheet.draw(&Rectangle::new(
                    corners,
                    blend(WHITE, if share < 0.0 { NEGATIVE } else { FULL }, share.abs()).filled(),
                ))?;
                sheet.draw(&Rectangle::new(corners, GRID))?;
                let write = |text: String, size, y| {
                    sheet.draw_text(
                        &text,
                        &anchored(size, HPos::Center).color(&ink),
                        (x + width / 2, y),
                    )
                };
                write(percent(share), 22, y + 22)?;
                if let Some([least, most]) = table.notable_range(row, k) {
                    write(
                        format!("[{} to {}]", percent(least), percent(most)),
                        16,
                        y + 25 + 18 * lines,
                    )?;
                }
                if let Some([low, high]) = &table.interval {
                    write(
                        format!("{} to {}", percent(low.row(row)[k]), percent(high.row(row)[k])),
                        16,
                        y + 43,
                    )?;
                }
            }
        }
        Ok(())
    })
}

fn percent(share: f64) -> String {
    let digits = usize::from((0.0005..0.0995).contains(&share.abs()));
    format!("{:.digits$}", if share.abs() < 0.0005 { 0.0 } else { 100.0 * share })
}

/// A label at one time. Its height goes with its number of cells.
struct Node {
    label: String,
    count: usize,
    top: f64,
    height: f64,
}

struct Sankey {
    /// Each time, with its nodes.
    stages: Vec<(f64, Vec<Node>)>,
    /// For each step, the plan's mass from each earlier label to each later one.
    flows: Vec<Vec<Vec<f64>>>,
    /// All the labels, in order, which gives each its colour.
    labels: Vec<String>,
    height: f64,
    /// What to say below it of the shares that other assumptions move.
    notes: Vec<String>,
}

impl Sankey {
    const TOP: f64 = 130.0;
    const BARS: f64 = 560.0;
    /// Between two nodes: room for the name of the thinnest.
    const GAP: f64 = 24.0;
    const BAR: i32 = 22;

    fn of(tables: &[TransitionTable]) -> Self {
        let earlier = |table: &TransitionTable| usize::from(table.times[0] > table.times[1]);
        let sides = [(&tables[0], earlier(&tables[0]))]
            .into_iter()
            .chain(tables.iter().map(|table| (table, 1 - earlier(table))));
        let mut sides: Vec<(f64, Vec<(String, usize)>)> = sides
            .map(|(table, side)| {
                (
                    table.times[side],
                    table.labels[side]
                        .iter()
                        .cloned()
                        .zip(table.counts[side].iter().copied())
                        .collect(),
                )
            })
            .collect();
        // A label can have weight as a start, and none as an end.
        for ((_, own), table) in sides.iter_mut().zip(tables) {
            for (label, &count) in
                table.labels[earlier(table)].iter().zip(&table.counts[earlier(table)])
            {
                own.extend(own.iter().all(|it| it.0 != *label).then(|| (label.clone(), count)));
            }
        }
        let flows = tables.iter().zip(sides.windows(2)).map(|(table, pair)| {
            let mass = |from: &String, to: &String| {
                let ends = if earlier(table) == 0 { [from, to] } else { [to, from] };
                let [row, column] = [0, 1]
                    .map(|side| table.labels[side].iter().position(|label| label == ends[side]));
                Some(table.masses[row?] * table.shares.row(row?)[column?])
            };
            pair[0]
                .1
                .iter()
                .map(|from| {
                    pair[1].1.iter().map(|to| mass(&from.0, &to.0).unwrap_or(0.0)).collect()
                })
                .collect()
        });
        let flows = flows.collect();
        let most = sides.iter().map(|side| side.1.len()).max().unwrap_or(1);
        let mut labels: Vec<String> =
            sides.iter().flat_map(|side| &side.1).map(|it| it.0.clone()).collect();
        labels.sort_by(|a, b| label_order(a).cmp(&label_order(b)));
        labels.dedup();
        let stage = |(time, own): (f64, Vec<(String, usize)>)| {
            let total: usize = own.iter().map(|it| it.1).sum();
            let mut next = Self::TOP + Self::GAP * (most - own.len()) as f64 / 2.0;
            let node = |(label, count)| {
                let (top, height) = (next, Self::BARS * count as f64 / total as f64);
                next += height + Self::GAP;
                Node { label, count, top, height }
            };
            (time, own.into_iter().map(node).collect())
        };
        Self {
            stages: sides.into_iter().map(stage).collect(),
            flows,
            labels,
            height: Self::TOP + Self::BARS + Self::GAP * most as f64,
            notes: Self::notes(tables),
        }
    }

    fn notes(tables: &[TransitionTable]) -> Vec<String> {
        let mut all: Vec<_> = tables
            .iter()
            .flat_map(|table| notable_ranges(table).map(move |it| (table, it)))
            .collect();
        all.sort_by(|(_, (.., a)), (_, (.., b))| (b[1] - b[0]).total_cmp(&(a[1] - a[0])));
        let line = |&(table, (row, k, ends)): &(&TransitionTable, (usize, usize, [f64; 2]))| {
            let [own, other] = [(0, row), (1, k)].map(|(side, k)| {
                format!("{} at {}", caption(&table.labels[side][k], 16), brief(table.times[side]))
            });
            let [least, most] = ends.map(percent);
            format!("{own} → {other}: {}% [{least} to {most}]", percent(table.shares.row(row)[k]))
        };
        let title =
            format!("Other assumptions move {} shares by over 5%. The widest ranges:", all.len());
        (!all.is_empty())
            .then_some(title)
            .into_iter()
            .chain(all.iter().take(LISTED).map(line))
            .collect()
    }

    fn colour(&self, node: &Node) -> RGBColor {
        label_colour(self.labels.iter().position(|label| *label == node.label).unwrap_or(0))
    }

    fn svg(&self) -> String {
        let names: Vec<String> = self
            .stages
            .iter()
            .flat_map(|stage| &stage.1)
            .map(|node| counted(&node.label, node.count))
            .collect();
        let (room, steps) = (width_of(&names) + 40, self.flows.len() as i32);
        let pitch = (room + 100).max(260);
        let left = |stage: usize| 50 + pitch * stage as i32;
        render(
            (
                (50 + pitch * steps + room).max(760) as u32,
                self.height as u32 + 26 * self.notes.len() as u32,
            ),
            |sheet| {
                for (note, k) in self.notes.iter().zip(0..) {
                    sheet.draw_text(note, &font(20), (20, self.height as i32 + 26 * k - 4))?;
                }
                sheet.draw_text("Which labels become which", &font(28), (20, 18))?;
                sheet.draw_text("A band's ends are its shares of fates and of ancestors; the number of cells in brackets", &font(20), (20, 56))?;
                for step in 0..self.flows.len() {
                    self.bands(sheet, step, [left(step) + Self::BAR, left(step + 1)])?;
                }
                for (k, (time, nodes)) in self.stages.iter().enumerate() {
                    sheet.draw_text(
                        &format!("t = {}", brief(*time)),
                        &anchored(24, HPos::Center),
                        (left(k) + Self::BAR / 2, 105),
                    )?;
                    for node in nodes {
                        let (top, bottom) = (
                            node.top.round() as i32,
                            (node.top + node.height.max(1.0)).round() as i32,
                        );
                        sheet.draw(&Rectangle::new(
                            [(left(k), top), (left(k) + Self::BAR, bottom)],
                            self.colour(node).filled(),
                        ))?;
                        let at = (left(k) + Self::BAR + 8, top.midpoint(bottom));
                        sheet.draw_text(
                            &counted(&node.label, node.count),
                            &anchored(22, HPos::Left).color(&BLACK),
                            at,
                        )?;
                    }
                }
                Ok(())
            },
        )
    }

    /// Each node is shared out among its bands, so under growth a band's two ends differ in height.
    fn bands(&self, sheet: &Area, step: usize, [left, right]: [i32; 2]) -> Drawn {
        const PIECES: i32 = 16;
        let (flows, [from, to]) = (&self.flows[step], [step, step + 1].map(|k| &self.stages[k].1));
        let arriving: Vec<f64> =
            (0..to.len()).map(|j| flows.iter().map(|row| row[j]).sum()).collect();
        let mut entries: Vec<f64> = to.iter().map(|node| node.top).collect();
        for (node, flows) in from.iter().zip(flows) {
            let (mut exit, leaving) = (node.top, flows.iter().sum::<f64>());
            for (j, &flow) in flows.iter().enumerate().filter(|it| *it.1 > 0.0) {
                let heights = [node.height * flow / leaving, to[j].height * flow / arriving[j]];
                let edge = |piece: i32, side: f64| {
                    let along = f64::from(piece) / f64::from(PIECES);
                    let (first, last) = (exit + side * heights[0], entries[j] + side * heights[1]);
                    let y = first + (last - first) * along * along * (3.0 - 2.0 * along);
                    (left + (right - left) * piece / PIECES, y.round() as i32)
                };
                if heights[0].max(heights[1]) >= 1.0 {
                    let outline = (0..=PIECES)
                        .map(|k| edge(k, 0.0))
                        .chain((0..=PIECES).rev().map(|k| edge(k, 1.0)));
                    sheet.draw(&Polygon::new(
                        outline.collect::<Vec<_>>(),
                        self.colour(node).mix(0.35).filled(),
                    ))?;
                }
                (exit, entries[j]) = (exit + heights[0], entries[j] + heights[1]);
            }
        }
        Ok(())
    }
}
