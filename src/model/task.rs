//! An interval on its way to another process, which fits it.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::bridges::{load_problem, store_problem};
use super::container::{FORMAT_VERSION, Tensors};
use crate::io::{Reading, bad_file};
use crate::{Diffusion, Problem, Relaxation, Result};

/// What the data settles of an interval's fit.
pub(crate) struct Task {
    pub problem: Problem,
    pub times: [f64; 2],
    pub rarest_share: Option<f64>,
}

#[derive(Serialize, Deserialize)]
struct Description {
    version: u32,
    times: [f64; 2],
    epsilon: f64,
    relaxation: Relaxation,
    rarest_share: Option<f64>,
}

impl Task {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let (&Self { ref problem, times, rarest_share }, mut tensors) = (self, Tensors::default());
        let (epsilon, relaxation) = (problem.epsilon(), problem.relaxation());
        let description =
            Description { version: FORMAT_VERSION, times, epsilon, relaxation, rarest_share };
        let bytes =
            store_problem(&mut tensors, 0, problem).and_then(|()| tensors.seal(&description));
        bytes.map_err(|reason| bad_file(Path::new("the task"), reason))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let read = || -> Reading<Self> {
            let (tensors, Description { times, epsilon, relaxation, rarest_share, .. }) =
                Tensors::open(bytes)?;
            let problem = load_problem(
                &tensors,
                0,
                Diffusion::new(epsilon, times[1] - times[0])?,
                relaxation,
            )?;
            Ok(Self { problem, times, rarest_share })
        };
        read().map_err(|reason| bad_file(Path::new("the task"), reason))
    }
}
