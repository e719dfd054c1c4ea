//! Whether the GPU serves some sources, and what follows when it fails them.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::gpu::Gpu;
use super::opening::shared;
use super::self_check::checked_variant;
use super::spot_check::check_pass;
use super::sums;
use crate::kernel::device::Device;
use crate::kernel::pass::{Backend, Pass};
use crate::{Error, Result};

static HAS_MISMATCHED: AtomicBool = AtomicBool::new(false);

impl Device {
    /// What to tell the user, if since the last call [`Device::Auto`] has redone a job that the GPU got wrong.
    pub fn take_warning() -> Option<String> {
        let warning = || format!("{}, so the CPU did the job", Error::Mismatch);
        HAS_MISMATCHED.swap(false, Ordering::Relaxed).then(warning)
    }

    /// Refuses [`Device::Cuda`] where there is no GPU that works.
    pub fn check(self) -> Result<()> {
        if self == Self::Cuda { shared().map(drop) } else { Ok(()) }
    }
}

pub(in crate::kernel) struct DeviceSources {
    device: Device,
    /// The GPU, once it has served them.
    used: OnceLock<&'static Gpu>,
    /// Whether it has failed them under `Auto`, which then leaves them to the CPU. Other sums try it anew.
    has_failed: AtomicBool,
}

impl DeviceSources {
    pub fn new(device: Device) -> Self {
        Self { device, used: OnceLock::new(), has_failed: false.into() }
    }

    pub fn is_available(&self) -> bool {
        let is_open = self.device != Device::Cpu && !self.has_failed.load(Ordering::Relaxed);
        is_open && shared().inspect_err(|_| self.has_failed.store(true, Ordering::Relaxed)).is_ok()
    }

    pub fn name(&self) -> String {
        let used = self.used.get().filter(|_| !self.has_failed.load(Ordering::Relaxed));
        used.map_or("cpu".into(), |gpu| gpu.name())
    }

    /// The result of `job`. If the GPU fails, `Cuda` gives an error, and `Auto` gives `None`.
    pub fn attempt<T>(&self, job: impl FnOnce(&'static Gpu) -> Result<T>) -> Result<Option<T>> {
        match shared().and_then(|gpu| job(self.used.get_or_init(|| gpu))) {
            Err(error @ (Error::Setting { name: "device", .. } | Error::Mismatch))
                if self.device != Device::Cuda =>
            {
                HAS_MISMATCHED.fetch_or(matches!(error, Error::Mismatch), Ordering::Relaxed);
                self.has_failed.store(true, Ordering::Relaxed);
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }
}

pub(in crate::kernel) struct OnGpu<'a>(pub &'a DeviceSources);

impl Backend for OnGpu<'_> {
    fn fill(&self, pass: &Pass, output: &mut [f64]) -> Result<()> {
        let (dim, columns) = (pass.queries.unit.dim(), pass.request.columns());
        let run = |gpu| {
            sums::run(
                gpu,
                checked_variant(gpu, (pass.reach(), pass.accuracy), dim, columns)?,
                pass,
                output,
            )?;
            check_pass(pass, output).inspect_err(|_| output.fill(f64::NAN))
        };
        self.0.attempt(run).map(drop)
    }
}
