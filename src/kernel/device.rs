//! Where sums run, and how exactly.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::cuda::Gpu;
use crate::{Error, Result};

/// The work, in multiply-adds, from which a GPU repays the second that it takes to start.
const WORTH_A_GPU: f64 = 2e11;

pub(super) const ADVICE: &str = ". The device cpu needs no GPU";

/// The processor that does the kernel sums.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Device {
    /// An NVIDIA GPU where there is one, it passes a self-check, and the job is large enough
    #[default]
    Auto,
    /// The CPU
    Cpu,
    /// The first NVIDIA GPU, or an error
    Cuda,
}

/// How sums are computed. A bare accuracy converts into one that stays on the CPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Compute {
    /// About how far the log of a sum may be off. Zero asks for all that an `f64` can give.
    pub accuracy: f64,
    /// The device.
    pub device: Device,
}

impl From<f64> for Compute {
    fn from(accuracy: f64) -> Self {
        Self { accuracy, device: Device::Cpu }
    }
}

impl Device {
    /// The device for `passes` sums over `pairs` pairs in `dim` dimensions: a rule on sizes alone.
    pub(crate) fn for_job(self, pairs: usize, dim: usize, passes: usize) -> Self {
        let work = pairs as f64 * (dim as f64 + 12.0) * passes as f64;
        if self == Self::Auto && work < WORTH_A_GPU { Self::Cpu } else { self }
    }

    /// Runs `job`, and turns a failure of the GPU within it into an error.
    ///
    /// Such a failure, like memory that runs out, can strike in any sum. It unwinds to here, so
    /// that the mathematics in between need not pass it on.
    pub fn run<T>(self, job: impl FnOnce() -> Result<T>) -> Result<T> {
        let checked = || {
            if self == Self::Cuda {
                self.gpu();
            }
            job()
        };
        catch_unwind(AssertUnwindSafe(checked)).unwrap_or_else(|payload| {
            match payload.downcast::<Error>() {
                Ok(error) => Err(*error),
                Err(panic) => resume_unwind(panic),
            }
        })
    }

    pub(super) fn gpu(self) -> Option<&'static Gpu> {
        match self {
            Self::Auto => Gpu::shared().ok(),
            Self::Cpu => None,
            Self::Cuda => Some(Gpu::shared().unwrap_or_else(|cause| fail(cause))),
        }
    }
}

/// Unwinds to [`Device::run`].
pub(super) fn fail(cause: impl std::fmt::Display) -> ! {
    resume_unwind(Box::new(Error::setting("device", format!("{cause}{ADVICE}"))))
}
