//! The CUDA back end, on the emulator or, with `HBRIDGE_TEST_GPU` set, on a real GPU.

use std::io::Write;

use rayon::prelude::*;

use super::compile::{compile, is_nvrtc_present};
use super::emulator;
use super::launch::{MAX_REGISTER_DIM, Variant};
use super::sources::DeviceSources;
use crate::kernel::tests::{ACCURACIES, Case, for_seeds};
use crate::kernel::{Compute, Kernel};
use crate::{Class, Device, Error, FitOptions, Method, Problem, Sampling, Schedule, synthetic};

fn assert_conforms(case: &Case) {
    for (accuracy, tolerance) in [ACCURACIES[0], ACCURACIES[2]] {
        let kernel =
            Kernel::new(&case.queries, &case.sources, Compute { accuracy, device: Device::Cuda });
        case.assert_matches_plain_loop(&kernel, tolerance);
        assert!(kernel.device_name().starts_with("cuda"));
    }
}

#[test]
fn the_kernels_match_a_plain_loop_on_ragged_sizes() {
    for_seeds(30, |seed| assert_conforms(&Case::ragged(seed, &[1, 2, 5, 9, 50])));
}

#[test]
fn the_kernels_match_a_plain_loop_over_many_blocks_tiles_and_splits() {
    for (seed, (dim, sizes)) in
        [(2, (1030, 2900)), (2, (1, 70_001)), (33, (260, 2900)), (33, (2, 9001))]
            .into_iter()
            .enumerate()
    {
        assert_conforms(&Case::new(seed as u64, dim, sizes));
    }
}

#[test]
fn fits_drift_and_both_samplers_agree_with_the_cpu() {
    // The emulator counts its copies by thread.
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(compare_with_the_cpu);
}

fn compare_with_the_cpu() {
    for (dim, potential) in
        [(2, Class::Hermite), (2, Class::LogHermite), (2, Class::Mlp), (9, Class::Sinkhorn)]
    {
        let cloud = |count, seed| synthetic::normal(count, dim, seed).unwrap();
        let problem = Problem::with_epsilon(cloud(90, 1), cloud(140, 2), 1.5).unwrap();
        let [(on_cpu, _), (on_gpu, report)] = [Device::Cpu, Device::Cuda].map(|device| {
            problem
                .fit(&FitOptions {
                    device,
                    degree: matches!(potential, Class::Hermite | Class::LogHermite).then_some(3),
                    training: (potential == Class::Mlp)
                        .then_some(crate::Training { steps: 5, ..Default::default() }),
                    ..FitOptions::with(potential)
                })
                .unwrap()
        });
        assert!(report.device.starts_with("cuda"));
        approx::assert_abs_diff_eq!(
            on_gpu.target_log_potential(),
            on_cpu.target_log_potential(),
            epsilon = 1e-3
        );

        let on_gpu = on_cpu.clone().on(Device::Cuda);
        let [ours, theirs] = [&on_cpu, &on_gpu]
            .map(|bridge| bridge.drift(&cloud(7, 3), 0.5, Schedule::Cosine).unwrap());
        approx::assert_abs_diff_eq!(ours.values(), theirs.values(), epsilon = 1e-11);
        // One copy for each time; and where Euler's paths reach the last tenth, one to draw their ends.
        let euler = Method::Euler { steps: 12 };
        for (method, times, copies) in
            [(Method::Exact, [0.5, 1.0], 2), (euler, [0.5, 0.8], 2), (euler, [0.5, 0.9], 3)]
        {
            let reads = emulator::READS.get();
            let sampling = Sampling { method, ..Sampling::at(&times) };
            let [ours, theirs] =
                [&on_cpu, &on_gpu].map(|bridge| bridge.sample(&sampling).unwrap().positions);
            approx::assert_abs_diff_eq!(ours[1].values(), theirs[1].values(), epsilon = 1e-4);
            assert!(emulator::READS.get() - reads <= copies, "steps must not return to the host");
        }
    }
}

#[test]
fn a_linear_process_gives_the_paths_of_the_cpu() {
    let [source, target] = [1, 2].map(|seed| synthetic::normal(80, 2, seed).unwrap());
    let process = serde_json::from_str(r#"{"drift": [[0, 1], [0, -1]], "noise": [1, 2]}"#).unwrap();
    let problem = Problem::new(source, target).unwrap().under(&process).unwrap();
    let options = FitOptions { device: Device::Cuda, ..FitOptions::with(Class::Sinkhorn) };
    let (on_gpu, report) = problem.fit(&options).unwrap();
    assert!(report.device.starts_with("cuda"));
    for (method, reverse) in [(Method::Exact, true), (Method::Euler { steps: 12 }, false)] {
        let sampling = Sampling { method, reverse, ..Sampling::at(&[0.5]) };
        let [ours, theirs] = [on_gpu.clone(), on_gpu.clone().on(Device::Cpu)]
            .map(|bridge| bridge.sample(&sampling).unwrap().positions.remove(0));
        approx::assert_abs_diff_eq!(ours.values(), theirs.values(), epsilon = 1e-4);
    }
}

#[test]
fn a_sampler_can_be_dropped_on_a_thread_that_never_used_the_gpu() {
    let problem =
        Problem::new(synthetic::normal(30, 2, 1).unwrap(), synthetic::normal(30, 2, 2).unwrap())
            .unwrap();
    let bridge = problem
        .fit(&FitOptions { device: Device::Cuda, ..FitOptions::with(Class::Sinkhorn) })
        .unwrap()
        .0;
    assert_eq!(
        bridge.sample(&Sampling::default()).unwrap(),
        bridge.sample(&Sampling::default()).unwrap()
    );
}

#[test]
fn memory_that_runs_out_is_an_error_that_names_it() {
    let outcome = DeviceSources::new(Device::Cuda).attempt(|gpu| gpu.allocate(1 << 45).map(drop));
    assert!(
        matches!(&outcome, Err(Error::Setting { name: "device", reason }) if reason.contains("too little free memory"))
    );
}

#[test]
fn auto_keeps_to_the_cpu_for_small_or_linear_jobs_and_once_memory_runs_out() {
    assert_eq!(Device::Auto.for_job(2000 * 2000, 2, 60), Device::Cpu);
    assert_eq!(Device::Auto.for_job(20_000 * 20_000, 30, 60), Device::Auto);
    let device = |dim, size| {
        let case = Case::new(1, dim, (size, size));
        let kernel = Kernel::new(
            &case.queries,
            &case.sources,
            Compute { accuracy: 1e-3, device: Device::Auto },
        );
        kernel.log_sums(&case.log_weights, 1.0).unwrap();
        kernel.device_name()
    };
    assert!(device(2, 100_000) == "cpu" && device(5, 200).starts_with("cuda"));

    // A failure sends those sums to the CPU, and no others.
    let case = Case::new(1, 5, (200, 200));
    let kernel =
        Kernel::new(&case.queries, &case.sources, Compute { accuracy: 1e-3, device: Device::Auto });
    assert!(kernel.pair.sources.on_device.attempt(|gpu| gpu.allocate(1 << 45)).unwrap().is_none());
    case.assert_matches_plain_loop(&kernel, 1e-3);
    assert!(kernel.device_name() == "cpu" && device(5, 200).starts_with("cuda"));
}

#[test]
fn every_kernel_compiles_to_machine_code_without_spills() {
    if !is_nvrtc_present() {
        assert!(
            std::env::var_os("HBRIDGE_REQUIRE_NVRTC").is_none(),
            "NVRTC is not on the library path"
        );
        // Written past the test harness, which hides what a passing test prints.
        return writeln!(
            std::io::stderr(),
            "skipped: compiling the kernels to machine code needs NVRTC; see docs/cuda.md"
        )
        .unwrap();
    }
    let shapes = (1..=MAX_REGISTER_DIM + 1).flat_map(|dim| [0, 2, 4].map(|columns| (dim, columns)));
    let variants: Vec<Variant> = shapes
        .flat_map(|(dim, columns)| {
            [true, false].map(|is_single| Variant::for_sums(is_single, dim, columns))
        })
        .collect();
    variants.par_iter().for_each(|&variant| {
        for architecture in [75, 90] {
            let (code, log) = compile(variant, architecture).unwrap();
            let clean = log
                .matches(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads")
                .count();
            assert!(
                code.starts_with(b"\x7fELF") && clean == 5 && !log.contains("warning"),
                "{variant} for sm_{architecture}: {log}"
            );
        }
    });
}
