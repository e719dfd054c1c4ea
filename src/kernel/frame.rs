//! Where some points are expected to lie.

use crate::Points;
use crate::numeric::zip_with;

/// The most dimensions in which a frame has boxes, and a grid can carry the sums.
pub(super) const MAX_GRID_DIM: usize = 3;
/// The points that each box leaves out at one end of one axis, but at most a hundredth of them: more
/// would cost as much as all the others do on a grid.
const TRIMS: [usize; 9] = [0, 8, 24, 64, 128, 256, 512, 1024, 2048];

/// Where some points are expected to lie. Queries outside it are served too, if more slowly.
#[derive(Clone, Debug)]
pub struct Frame {
    pub(crate) centre: Vec<f64>,
    pub(crate) radius: f64,
    /// Ever smaller ones.
    pub(super) boxes: Vec<Bounds>,
}

/// A box around most of the points.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Bounds {
    /// The lowest and highest offset from the centre, on each axis.
    pub extents: [(f64, f64); MAX_GRID_DIM],
    /// The same for the cloud's core, which its few farthest points do not move.
    pub core: [(f64, f64); MAX_GRID_DIM],
    /// At most this many of the points lie outside.
    pub strays: usize,
}

impl Frame {
    /// The frame of some points.
    pub fn of(points: &Points) -> Self {
        let centre = points.centroid();
        let boxes = if points.dim() <= MAX_GRID_DIM { boxes(points, &centre) } else { Vec::new() };
        Self { radius: points.radius(&centre), centre, boxes }
    }

    /// The frame that lies `share` of the way to `other`, widened by `margin` on each axis.
    pub fn towards(&self, other: &Self, share: f64, margin: f64) -> Self {
        let between = |own: f64, theirs: f64| own + share * (theirs - own);
        let widened = |own: [(f64, f64); MAX_GRID_DIM], theirs: [(f64, f64); MAX_GRID_DIM]| {
            std::array::from_fn(|k| {
                (between(own[k].0, theirs[k].0) - margin, between(own[k].1, theirs[k].1) + margin)
            })
        };
        let bounds = |(own, theirs): (&Bounds, &Bounds)| Bounds {
            strays: own.strays.max(theirs.strays),
            extents: widened(own.extents, theirs.extents),
            core: widened(own.core, theirs.core),
        };
        Self {
            centre: zip_with(&self.centre, &other.centre, between),
            radius: between(self.radius, other.radius) + margin * (self.centre.len() as f64).sqrt(),
            boxes: self.boxes.iter().zip(&other.boxes).map(bounds).collect(),
        }
    }
}

fn boxes(points: &Points, centre: &[f64]) -> Vec<Bounds> {
    let trims = TRIMS.map(|trim| trim.min(points.len() / 100));
    let deepest = trims[trims.len() - 1];
    let mut boxes = vec![Bounds::default(); trims.len()];
    for (k, centre) in centre.iter().enumerate() {
        let [lows, highs] = [1.0, -1.0]
            .map(|sign| lowest(points.rows().map(|row| sign * (row[k] - centre)), deepest + 1));
        for (bounds, trim) in boxes.iter_mut().zip(trims) {
            // An end stays where it is unless moving it in gains a fifth of the side.
            let slack = -(lows[trim] + highs[trim]) / 5.0;
            let [low, high] = [&lows, &highs].map(|values| {
                let trim = if values[trim] - values[0] > slack { trim } else { 0 };
                bounds.strays += trim;
                values[trim]
            });
            (bounds.extents[k], bounds.core[k]) = ((low, -high), (lows[deepest], -highs[deepest]));
        }
    }
    boxes
}

/// At least the `count` lowest values, in rising order.
fn lowest(values: impl Iterator<Item = f64>, count: usize) -> Vec<f64> {
    let (mut kept, mut limit) = (Vec::new(), f64::INFINITY);
    for value in values {
        if value < limit {
            kept.push(value);
            if kept.len() == 3 * count {
                limit = *kept.select_nth_unstable_by(count, f64::total_cmp).1;
                kept.truncate(count);
            }
        }
    }
    kept.sort_unstable_by(f64::total_cmp);
    kept
}
