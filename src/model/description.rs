//! What a model file says beside its tensors.

use serde::{Deserialize, Serialize};

use crate::course::Tuning;
use crate::io::{Clock, Origin};
use crate::{Dynamics, Report};

#[derive(Serialize, Deserialize)]
pub(super) struct Description {
    pub version: u32,
    pub is_course: bool,
    pub times: Vec<f64>,
    pub origin: Origin,
    /// Here alone does the file have each interval's ε, τ and class.
    pub intervals: Vec<Report>,
    #[serde(default)]
    pub dynamics: Dynamics,
    #[serde(default, skip_serializing_if = "Clock::is_plain")]
    pub clock: Clock,
    #[serde(default)]
    pub without_points: bool,
    pub tuning: Option<Tuning>,
    /// The name and the times of each. Their intervals follow each other.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<(String, Vec<f64>)>,
}
