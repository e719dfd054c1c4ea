//! Finding the GPU of this process, and checking it against the CPU.

use std::sync::OnceLock;

use super::gpu::Gpu;
use super::launch::{Driver, Outcome};
use super::sums::{self, Copies};
use crate::Points;
use crate::kernel::pass::{Backend, Pass, Request};
use crate::kernel::side::Side;
use crate::kernel::simd::{Dense, Layout};

/// The GPU, once it has passed its self-check, or why there is none.
pub(super) fn shared() -> Outcome<&'static Gpu> {
    static GPU: OnceLock<Outcome<Gpu>> = OnceLock::new();
    // Threads that wait for the result cannot help, so the self-check has a pool of its own.
    let open = || {
        let gpu = Gpu { driver: driver()? };
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .build()
            .map_err(|cause| cause.to_string())?;
        std::thread::scope(|scope| scope.spawn(|| pool.install(|| self_check(&gpu))).join())
            .unwrap_or_else(|_| Err("the NVIDIA driver lacks a function that is needed".into()))
            .map(|()| gpu)
    };
    GPU.get_or_init(open).as_ref().map_err(String::clone)
}

fn driver() -> Outcome<Box<dyn Driver>> {
    #[cfg(all(test, target_os = "linux"))]
    if std::env::var_os("HBRIDGE_TEST_GPU").is_none() {
        return Ok(Box::new(super::emulator::Emulator::default()));
    }
    // cudarc panics where the driver lacks a function.
    let nvidia = std::panic::catch_unwind(super::nvidia::Nvidia::open);
    Ok(Box::new(nvidia.unwrap_or_else(|_| Err("the NVIDIA driver is too old".into()))?))
}

/// Compares small sums on both kinds of kernel, in both precisions, with the CPU's.
fn self_check(gpu: &Gpu) -> Outcome<()> {
    for (dim, accuracy, tolerance) in [(2, 1e-3, 1e-4), (11, 0.0, 1e-11)] {
        let [queries, sources] = [(70, 0.9), (300, 1.7)].map(|(count, phase): (usize, f64)| {
            let points =
                Points::computed(dim, (0..count * dim).map(|k| (phase * k as f64).sin()).collect());
            Side::of(&points)
        });
        let pass = |accuracy| Pass {
            queries: &queries,
            sources: &sources,
            variance: 0.5,
            biases: sources.norms.iter().map(|norm| -norm * norm).collect(),
            request: Request::Means(&sources.unit),
            accuracy,
            level: fearless_simd::Level::new(),
        };
        let (mut ours, mut theirs) = (pass(0.0).blank_output(), pass(0.0).blank_output());
        Dense(&Layout::in_order(300))
            .fill(&pass(0.0), &mut ours)
            .map_err(|error| error.to_string())?;
        sums::run(gpu, &pass(accuracy), [&Copies::default(), &Copies::default()], &mut theirs)?;
        if !ours.iter().zip(&theirs).all(|(ours, theirs)| (ours - theirs).abs() < tolerance) {
            return Err("the GPU's sums disagree with the CPU's in a self-check".into());
        }
    }
    Ok(())
}
