//! How paths run between snapshots.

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
}

/// An [`Interpolation`], in its parts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Manner {
    pub is_matched: bool,
    pub is_smooth: bool,
    pub is_geodesic: bool,
}

impl Manner {
    /// An ε that was chosen for the coupling is too large for noise.
    pub fn of(interpolation: Interpolation, is_for_coupling: bool) -> Self {
        let is_smooth = interpolation.has_splines();
        Self {
            is_matched: interpolation == Interpolation::Matched || (is_smooth && is_for_coupling),
            is_smooth,
            is_geodesic: interpolation == Interpolation::Geodesic,
        }
    }
}
