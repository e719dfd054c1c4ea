//! A potential and its two c-transforms, D and C\[g\].

/// The interval [D₋, D₊] of (2.5), as logs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogInterval {
    /// log D₋.
    pub low: f64,
    /// log D₊.
    pub high: f64,
}

impl LogInterval {
    /// No clipping.
    pub const ALL: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };
}

/// A potential's values on the target, and what the operator makes of them.
#[derive(Clone, Debug)]
pub struct Transform {
    /// log g(Yⱼ).
    pub log_g: Vec<f64>,
    /// log D(Xᵢ).
    pub log_d: Vec<f64>,
    /// The log of what C divides by: clip(D(Xᵢ)). A relaxed source takes a multiple of D(Xᵢ)^τ, unclipped.
    pub log_d_clipped: Vec<f64>,
    /// log C\[g\](Yⱼ). With a relaxed target it is scaled by given over wanted weight, so that
    /// C/g is always the ratio of fitted to wanted weight.
    pub log_c: Vec<f64>,
}

impl Transform {
    /// The source points at which C does not divide by D itself: with an exact source, those at
    /// which D was clipped.
    pub fn clipped(&self) -> impl Iterator<Item = usize> {
        (0..self.log_d.len()).filter(|&i| self.log_d[i] != self.log_d_clipped[i])
    }
}
