//! Limited-memory BFGS directions.

use std::collections::VecDeque;

use crate::Result;
use crate::numeric::{add_scaled, dot};

/// The secants that are kept. Each costs four passes over a vector, which is little beside a kernel sum.
const MEMORY: usize = 16;

/// Recent steps, each with the change of gradient that it caused.
#[derive(Default)]
pub(super) struct History {
    secants: VecDeque<Secant>,
}

struct Secant {
    step: Vec<f64>,
    change: Vec<f64>,
    curvature: f64,
}

impl History {
    pub fn is_empty(&self) -> bool {
        self.secants.is_empty()
    }

    pub fn clear(&mut self) {
        self.secants.clear();
    }

    pub fn record(&mut self, step: Vec<f64>, change: Vec<f64>) {
        let curvature = dot(&step, &change);
        if curvature > 0.0 {
            self.secants.truncate(MEMORY - 1);
            self.secants.push_front(Secant { step, change, curvature });
        }
    }

    /// −H·gradient, where H is the linear map `preconditioner`, corrected by the secants.
    pub fn direction(
        &self,
        gradient: &[f64],
        preconditioner: impl Fn(&[f64]) -> Result<Vec<f64>>,
    ) -> Result<Vec<f64>> {
        let mut direction: Vec<f64> = gradient.iter().map(|g| -g).collect();
        let mut shares = Vec::with_capacity(self.secants.len());
        for secant in &self.secants {
            let share = dot(&secant.step, &direction) / secant.curvature;
            add_scaled(&mut direction, -share, &secant.change);
            shares.push(share);
        }
        direction = preconditioner(&direction)?;
        for (secant, share) in self.secants.iter().zip(shares).rev() {
            let correction = share - dot(&secant.change, &direction) / secant.curvature;
            add_scaled(&mut direction, correction, &secant.step);
        }
        Ok(direction)
    }
}
