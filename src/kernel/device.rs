//! Where sums run, and how exactly.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use super::cuda::Gpu;
use crate::{Error, Result};

/// The work, in multiply-adds, from which a GPU repays the second that it takes to start.
const WORTH_A_GPU: f64 = 2e11;

static GPU_HAS_FAILED: AtomicBool = AtomicBool::new(false);

pub(super) const ADVICE: &str = ". The device cpu needs no GPU";

/// The processor that does the kernel sums.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "kebab-case")]
#[derive(strum::VariantArray, strum::EnumMessage)]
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

    /// Runs `job`. If the GPU fails within it, `Cuda` gives an error, and `Auto` runs it again on the CPU.
    ///
    /// Such a failure, like memory that runs out, can strike in any sum. It unwinds to here, so
    /// that the mathematics in between need not pass it on.
    pub fn run<T>(self, job: impl Fn() -> Result<T>) -> Result<T> {
        let checked = || {
            if self == Self::Cuda {
                self.gpu();
            }
            job()
        };
        match catch_unwind(AssertUnwindSafe(checked)).map_err(|payload| payload.downcast::<Error>())
        {
            Ok(outcome) => outcome,
            Err(Ok(_)) if self == Self::Auto => {
                GPU_HAS_FAILED.store(true, Ordering::Relaxed);
                Self::Cpu.run(job)
            }
            Err(Ok(error)) => Err(*error),
            Err(Err(panic)) => resume_unwind(panic),
        }
    }

    /// Whether `Auto` has given the GPU up, for the rest of this process.
    pub(super) fn has_given_up(self) -> bool {
        self == Self::Auto && GPU_HAS_FAILED.load(Ordering::Relaxed)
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
