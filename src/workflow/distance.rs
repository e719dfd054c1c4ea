//! How far apart the points of two tables are.

use super::clouds::Clouds;
use super::input::{Input, Notes};
use crate::fit::{Discrepancy, Entropic};
use crate::io::{Source, pick, places_of};
use crate::metrics::Metric;
use crate::{Error, Points, Result};

/// A [`Metric`], or a loss of [`Entropic`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
#[derive(strum::VariantArray, strum::EnumMessage)]
pub enum Measure {
    /// The mean of W1 along 100 random directions; for clouds of any size
    #[default]
    SlicedW1,
    /// The exact Wasserstein distance of order 1
    W1,
    /// The exact Wasserstein distance of order 2
    W2,
    /// 2E|X − Y| − E|X − X′| − E|Y − Y′|
    Energy,
    /// The Sinkhorn divergence: zero between equal clouds, and near W2² at a small ε
    Sinkhorn,
    /// The mean squared distance under the entropic coupling
    TransportCost,
}

impl Measure {
    /// `None` for those that solve a bridge.
    pub fn metric(self) -> Option<Metric> {
        self.to_string().parse().ok()
    }
}

/// The distance between the points of two tables. Gradients have their rows, and their own order of columns.
pub fn distance(
    sources: [&dyn Source; 2],
    input: &Input,
    (measure, entropic, seed): (Measure, &Entropic, u64),
    notes: Notes,
) -> Result<Discrepancy> {
    let given = [
        ("epsilon", entropic.epsilon.is_some()),
        ("tolerance", entropic.tolerance.is_some()),
        ("gradients", entropic.with_gradients),
    ];
    if let Some((name, _)) = given.into_iter().find(|it| it.1 && measure.metric().is_some()) {
        return Err(Error::setting(
            name,
            format!("belongs to the metrics sinkhorn and transport-cost, not to {measure}"),
        ));
    }
    let read = Clouds::pair(&sources, input, 1.0, notes)?;
    if measure.metric().is_none() {
        read.check_memory()?;
    }
    let Clouds { snapshots, cells, origin, own_columns, .. } = read;
    let clouds = [&snapshots[0].leaving, &snapshots[1].arriving];
    let Discrepancy { value, gradients } = match (measure.metric(), measure) {
        (Some(metric), _) => {
            Discrepancy { value: metric.between(clouds[0], clouds[1], seed)?, gradients: None }
        }
        (None, Measure::Sinkhorn) => entropic.divergence(clouds[0], clouds[1])?,
        (None, _) => entropic.transport_cost(clouds[0], clouds[1])?,
    };
    // Points without weight have a gradient of zero.
    let in_rows = |side: usize, own: &Points| {
        let (dim, count) = (own.dim(), cells[side].len());
        let mut all = vec![0.0; count * dim];
        let common: Vec<&str> = origin.columns.iter().flatten().map(String::as_str).collect();
        let order = own_columns[side].as_ref().and_then(|own| places_of(own, &common).ok());
        let order = order.unwrap_or_else(|| (0..dim).collect());
        for (row, gradient) in clouds[side].input_rows().iter().zip(own.rows()) {
            all[row * dim..][..dim].copy_from_slice(&pick(gradient, &order));
        }
        Points::computed(dim, all)
    };
    Ok(Discrepancy {
        value,
        gradients: gradients.map(|both| [0, 1].map(|side| in_rows(side, &both[side]))),
    })
}
