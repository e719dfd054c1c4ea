//! The colour of each label.

use std::collections::HashMap;

use plotters::prelude::*;

use super::style::{Area, Drawn, LABEL_COLOURS, caption, font, label_colour};

const OTHERS: RGBColor = RGBColor(175, 175, 175);
const PER_LINE: usize = 5;
const LINE: usize = 40;

/// The commonest labels, in order. The rest share one colour.
pub(super) struct Key {
    labels: Vec<String>,
    has_others: bool,
}

impl Key {
    pub fn of(labels: &[Vec<String>]) -> Self {
        let mut counts: HashMap<&String, usize> = HashMap::new();
        labels.iter().flatten().for_each(|label| *counts.entry(label).or_default() += 1);
        let mut common: Vec<&String> = counts.keys().copied().collect();
        common.sort_by_key(|label| (std::cmp::Reverse(counts[label]), *label));
        common.truncate(LABEL_COLOURS);
        common.sort_by_key(|label| crate::course::label_order(label));
        Self {
            has_others: counts.len() > common.len(),
            labels: common.into_iter().cloned().collect(),
        }
    }

    pub fn colour(&self, label: &str) -> RGBColor {
        self.labels.iter().position(|own| own == label).map_or(OTHERS, label_colour)
    }

    pub fn height(&self) -> u32 {
        match (self.labels.len() + usize::from(self.has_others)).div_ceil(PER_LINE) {
            0 => 0,
            lines => (LINE * lines + LINE / 2) as u32,
        }
    }

    pub fn draw(&self, area: &Area) -> Drawn {
        let name = |label: &String| {
            if label.is_empty() { "(unlabelled)".into() } else { caption(label, 28) }
        };
        let own = self.labels.iter().map(|label| (name(label), self.colour(label)));
        let width = area.dim_in_pixel().0 as usize / PER_LINE;
        for (k, (name, colour)) in
            own.chain(self.has_others.then(|| ("(others)".into(), OTHERS))).enumerate()
        {
            let (x, y) = ((k % PER_LINE * width + 40) as i32, (k / PER_LINE * LINE + 10) as i32);
            area.draw(&Circle::new((x, y + 10), 10, colour.filled()))?;
            area.draw_text(&name, &font(26), (x + 20, y))?;
        }
        Ok(())
    }
}
