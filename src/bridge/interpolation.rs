//! How paths run between snapshots.

use super::sampling::{Method, Sampling};
use crate::{Error, Result};

/// How paths run between their points at the snapshots. None changes those points, or any fate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::Display, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
#[derive(strum::VariantArray, strum::EnumMessage)]
pub enum Interpolation {
    /// The exact law: bridges of the reference process, with its noise
    #[default]
    Bridge,
    /// Paths without noise, stretched so that the cloud's covariance lies between the snapshots'
    Matched,
    /// Splines through the snapshots: matched if the fit chose ε, and otherwise with the bridge's noise
    Smooth,
    /// Smooth paths, drawn aside to where the points of the course lie
    Geodesic,
}

impl Interpolation {
    /// Whether paths depend on more snapshots than the two around them.
    pub(crate) fn has_splines(self) -> bool {
        matches!(self, Self::Smooth | Self::Geodesic)
    }

    /// The one that is named, or that `smooth` is short for.
    pub(crate) fn asked(named: Option<Self>, smooth: bool) -> Result<Option<Self>> {
        match named {
            Some(other) if smooth && other != Self::Smooth => {
                Err(Error::setting("smooth", format!("is another interpolation than {other}")))
            }
            _ => Ok(named.or(smooth.then_some(Self::Smooth))),
        }
    }
}

/// An [`Interpolation`], in its parts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Manner {
    pub is_matched: bool,
    pub is_smooth: bool,
    pub is_geodesic: bool,
}

impl Manner {
    /// That which `sampling` asks of a model whose own interpolation is `usual`. An ε that was
    /// chosen for the coupling is too large for noise.
    pub fn of(sampling: &Sampling, usual: Interpolation, is_for_coupling: bool) -> Result<Self> {
        let setting = if sampling.smooth { "smooth" } else { "interpolation" };
        let asked = Interpolation::asked(sampling.interpolation, sampling.smooth)?;
        Ok(match (sampling.method, asked) {
            (Method::Euler { .. }, None | Some(Interpolation::Bridge)) => Self::default(),
            (Method::Euler { .. }, _) => {
                return Err(Error::setting(setting, "needs the exact sampler"));
            }
            (Method::Exact, asked) => match asked.unwrap_or(usual) {
                Interpolation::Bridge => Self::default(),
                Interpolation::Matched => Self { is_matched: true, ..Self::default() },
                spline => Self {
                    is_matched: is_for_coupling,
                    is_smooth: true,
                    is_geodesic: spline == Interpolation::Geodesic,
                },
            },
        })
    }
}
