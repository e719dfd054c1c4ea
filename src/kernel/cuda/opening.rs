//! Finding the GPU of this process.

use std::sync::OnceLock;

use super::driver::{Driver, failure};
use super::gpu::Gpu;
use super::self_check::check_vectors;
use crate::Result;

static GPU: OnceLock<&'static Gpu> = OnceLock::new();

/// The GPU, once it has passed a self-check. A failure is not remembered, since it may only be
/// that another program holds the memory.
pub(super) fn shared() -> Result<&'static Gpu> {
    static OPENED: OnceLock<Gpu> = OnceLock::new();
    let open = || {
        let gpu =
            OPENED.get().map_or_else(|| driver().map(|it| OPENED.get_or_init(|| with(it))), Ok)?;
        check_vectors(gpu).map(|()| *GPU.get_or_init(|| gpu))
    };
    // cudarc panics where the driver lacks a function.
    let guarded = || {
        std::panic::catch_unwind(open)
            .unwrap_or_else(|_| Err(failure("the NVIDIA driver is too old")))
    };
    GPU.get().copied().map_or_else(guarded, Ok)
}

/// Makes `driver` the GPU of this process, unless it has one already: for benchmarks.
pub fn install(driver: Box<dyn Driver>) {
    GPU.get_or_init(|| Box::leak(Box::new(with(driver))));
}

fn with(driver: Box<dyn Driver>) -> Gpu {
    Gpu { driver, checked: Default::default() }
}

fn driver() -> Result<Box<dyn Driver>> {
    #[cfg(all(test, target_os = "linux"))]
    if std::env::var_os("HBRIDGE_TEST_GPU").is_none() {
        return Ok(Box::new(super::emulator::Emulator::default()));
    }
    Ok(Box::new(super::nvidia::Nvidia::open()?))
}
