//! Where sums run, and how exactly.

/// The work, in multiply-adds, from which a GPU repays the second that it takes to start.
const WORTH_A_GPU: f64 = 2e11;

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
}
