//! Some sources on the GPU, and what follows when it fails them.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::gpu::Gpu;
use super::launch::Outcome;
use super::opening::shared;
use super::sums::{self, Copies};
use crate::kernel::device::Device;
use crate::kernel::pass::{Backend, Pass};
use crate::{Error, Result};

pub(super) fn failure(cause: String) -> Error {
    Error::setting("device", format!("{cause}. The device cpu needs no GPU"))
}

impl Device {
    /// Refuses [`Device::Cuda`] where there is no GPU that works.
    pub fn check(self) -> Result<()> {
        if self == Self::Cuda { shared().map(drop).map_err(failure) } else { Ok(()) }
    }
}

pub(in crate::kernel) struct DeviceSources {
    device: Device,
    pub(super) copies: Copies,
    /// The GPU, once it has served them.
    used: OnceLock<&'static Gpu>,
    /// Whether it has failed them under `Auto`, which then leaves them to the CPU. Other sums try it anew.
    has_failed: AtomicBool,
}

impl DeviceSources {
    pub fn new(device: Device) -> Self {
        Self { device, copies: Copies::default(), used: OnceLock::new(), has_failed: false.into() }
    }

    pub fn is_available(&self) -> bool {
        self.device != Device::Cpu && !self.has_failed.load(Ordering::Relaxed) && shared().is_ok()
    }

    pub fn name(&self) -> String {
        let used = self.used.get().filter(|_| !self.has_failed.load(Ordering::Relaxed));
        used.map_or("cpu".into(), |gpu| gpu.name())
    }

    /// The result of `job`. If the GPU fails, `Cuda` gives an error, and `Auto` gives `None`.
    pub fn attempt<T>(&self, job: impl FnOnce(&'static Gpu) -> Outcome<T>) -> Result<Option<T>> {
        match shared().and_then(|gpu| job(self.used.get_or_init(|| gpu))) {
            Ok(result) => Ok(Some(result)),
            Err(cause) if self.device == Device::Cuda => Err(failure(cause)),
            Err(_) => {
                self.has_failed.store(true, Ordering::Relaxed);
                Ok(None)
            }
        }
    }
}

pub(in crate::kernel) struct OnGpu<'a> {
    pub sources: &'a DeviceSources,
    pub queries: &'a Copies,
}

impl Backend for OnGpu<'_> {
    fn fill(&self, pass: &Pass, output: &mut [f64]) -> Result<()> {
        let copies = [self.queries, &self.sources.copies];
        self.sources.attempt(|gpu| sums::run(gpu, pass, copies, output)).map(drop)
    }
}
