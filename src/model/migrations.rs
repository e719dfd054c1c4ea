//! From the files of earlier releases to today's format. Versions 1 to 3 differ only in what they may hold.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::bridges::load_course;
use super::container::Tensors;
use super::description::Description;
use crate::bridge::WEIGHT_ACCURACY;
use crate::io::{Cells, Index, Reading};
use crate::potential::SinkhornPotential;
use crate::{Bridge, Class, Course, Dynamics, Noise};

/// What the description of such a file says by leaving a field out.
#[derive(Deserialize)]
pub(super) struct Earlier {
    #[serde(default)]
    unguarded: bool,
    dynamics: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Annotations {
    ids: Option<Vec<String>>,
    labels: Option<Vec<String>>,
}

pub(super) fn upgrade(
    tensors: &mut Tensors,
    description: &mut Description,
    earlier: Earlier,
) -> Reading<()> {
    let course = load_course(tensors, description, 0, &description.times)?;
    let own = Dynamics::of(course.bridges().iter().map(Bridge::problem));
    match (earlier.dynamics, description.dynamics.noise) {
        (None, _) => description.dynamics = own,
        // Joined bridges had the first one's σ saved as that of all.
        (_, Noise::Sigma(_)) if own.noise == Noise::PerInterval => {
            description.dynamics.noise = own.noise
        }
        _ => {}
    }
    description.dynamics.infers_growth = Some(false);
    if !earlier.unguarded {
        add_guards(tensors, &course)?;
    }
    let cells = cells(tensors, description, &course)?;
    tensors.put_json("cells".into(), &cells)
}

/// Release 0.1.0 gave log C\[g\] wherever a fitted potential strayed from that.
fn add_guards(tensors: &mut Tensors, course: &Course) -> Reading<()> {
    for (k, bridge) in course.bridges().iter().enumerate() {
        if let Bridge::Plan(plan) = bridge
            && bridge.class() != Class::Sinkhorn
        {
            let guard = SinkhornPotential::new(plan.problem(), &plan.log_d(WEIGHT_ACCURACY)?);
            tensors.put_vector(format!("{k}.potential.guard"), &guard.log_weights);
        }
    }
    Ok(())
}

/// From `annotations`, `row_snapshots` and `picked_rows`. No index was kept, but an array never had one.
fn cells(tensors: &Tensors, description: &mut Description, course: &Course) -> Reading<Vec<Cells>> {
    const DAMAGED: &str = "its IDs, labels or rows do not suit its points";
    let annotations: Vec<Annotations> = tensors.json("annotations")?;
    let row_snapshots: Vec<usize> = tensors.json_or_default("row_snapshots")?;
    let picked: Vec<Option<Vec<usize>>> = tensors.json_or_default("picked_rows")?;
    let mut places = vec![Vec::new(); annotations.len()];
    for (row, &k) in row_snapshots.iter().enumerate() {
        places.get_mut(k).ok_or(DAMAGED)?.push(row);
    }
    let has_order = !row_snapshots.is_empty() || description.without_points;
    description.origin.is_unordered = description.is_course && row_snapshots.is_empty();
    let (mut all, mut first) = (Vec::new(), 0);
    for (k, (Annotations { ids, labels }, places)) in
        annotations.into_iter().zip(places).enumerate()
    {
        let count = match ids.as_ref().or(labels.as_ref()) {
            _ if has_order => places.len(),
            Some(texts) => texts.len(),
            None if k < course.times().len() => course.row_count(k),
            None => return Err(DAMAGED.into()),
        };
        let places = match description.is_course {
            true if has_order => places,
            true => (first..first + count).collect(),
            false => picked.get(k).cloned().flatten().unwrap_or_else(|| (0..count).collect()),
        };
        // An index of numbers that was out of order was kept as the IDs.
        let kept = ids.clone().filter(|_| description.origin.id_column.is_none()).map(Index::Names);
        let index = match description.origin.columns {
            None => Some(Index::Positions(count)),
            Some(_) => kept.and_then(|it| it.numerals()).map(Index::Numbers),
        };
        all.push(Cells { index, places, ids, labels, groups: None });
        first += count;
    }
    Ok(all)
}
