//! The CUDA back end, on the emulator or, with `HBRIDGE_TEST_GPU` set, on a real GPU.

mod compiling;
mod resident;

use super::driver::{Driver, Launch, Memory};
use super::emulator::{Emulator, FAULT, TRAFFIC, kernels};
use super::gpu::Gpu;
use super::opening::shared;
use super::program::Method::Tensor;
use super::program::{Program, TENSOR_ROUNDING, Variant};
use super::self_check::{check_vectors, checked_variant};
use super::sources::DeviceSources;
use super::sums;
use super::sweep::Arguments;
use crate::kernel::pass::Request;
use crate::kernel::tests::{ACCURACIES, Case, for_seeds};
use crate::kernel::{Compute, Kernel};
use crate::numeric::squared_distance;
use crate::operator::Operator;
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
            on_gpu.plan().unwrap().target_log_potential(),
            on_cpu.plan().unwrap().target_log_potential(),
            epsilon = 1e-3
        );

        let on_gpu = on_cpu.clone().on(Device::Cuda);
        let [ours, theirs] = [&on_cpu, &on_gpu]
            .map(|bridge| bridge.drift(&cloud(7, 3), 0.5, Schedule::Cosine).unwrap());
        approx::assert_abs_diff_eq!(ours.values(), theirs.values(), epsilon = 1e-11);
        // One copy for each time. Euler's paths take one to check their first step, and in the last tenth one to draw their ends.
        let euler = Method::Euler { steps: 12 };
        on_gpu.sample(&Sampling { method: euler, ..Sampling::default() }).unwrap();
        for (method, times, copies) in
            [(Method::Exact, [0.5, 1.0], 2), (euler, [0.5, 0.8], 3), (euler, [0.5, 0.9], 4)]
        {
            let reads = TRAFFIC.get().synchronisations;
            let sampling = Sampling { method, ..Sampling::at(&times) };
            let [ours, theirs] =
                [&on_cpu, &on_gpu].map(|bridge| bridge.sample(&sampling).unwrap().positions);
            approx::assert_abs_diff_eq!(ours[1].values(), theirs[1].values(), epsilon = 1e-4);
            assert!(
                TRAFFIC.get().synchronisations - reads <= copies,
                "steps must not return to the host"
            );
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
    assert!(device(2, 400_000) == "cpu" && device(5, 200).starts_with("cuda"));

    // A failure sends those sums to the CPU, and no others.
    let case = Case::new(1, 5, (200, 200));
    let kernel =
        Kernel::new(&case.queries, &case.sources, Compute { accuracy: 1e-3, device: Device::Auto });
    assert!(kernel.pair.sources.on_device.attempt(|gpu| gpu.allocate(1 << 45)).unwrap().is_none());
    case.assert_matches_plain_loop(&kernel, 1e-3);
    assert!(kernel.device_name() == "cpu" && device(5, 200).starts_with("cuda"));
}

/// Each sum is its query's twin's term, whose product is as large as any can be: the worst case.
#[test]
fn tensor_cores_round_no_worse_than_their_bound_allows() {
    for (seed, dim) in [16, 50, 203].into_iter().enumerate() {
        let points = Case::new(seed as u64, dim, (1, 140)).sources;
        let kernel = Kernel::new(&points, &points, 1e-4);
        let variance = kernel.unweighted(1.0, Request::Sums).reach() / 820.0;
        let (pass, _) = kernel.pass(&[0.0; 140], variance, Request::Sums);
        let mut exact = pass.blank_output();
        let run = |architecture, accuracy, output: &mut [f64]| {
            let variant = Variant::choose(architecture, (820.0, accuracy), dim, 0);
            sums::run(shared().unwrap(), variant, &pass, output).map(|()| variant.method).unwrap()
        };
        run(90, 0.0, &mut exact);
        let [plain, tensor] = [75, shared().unwrap().driver.architecture()].map(|architecture| {
            let mut output = pass.blank_output();
            assert_eq!(run(architecture, 1e-4, &mut output) == Tensor, architecture >= 80);
            squared_distance(&output, &exact).sqrt()
        });
        assert!(tensor <= TENSOR_ROUNDING * plain, "{tensor} against {plain} in dimension {dim}");
        assert_ne!(Variant::choose(90, (830.0, 1e-4), dim, 0).method, Tensor);
    }
}

/// The emulator, with zeros in new memory, and one kernel that does nothing.
struct Faulty(&'static Emulator, String);

impl Driver for Faulty {
    fn name(&self) -> String {
        self.0.name()
    }

    fn architecture(&self) -> i32 {
        self.0.architecture()
    }

    fn multiprocessors(&self) -> usize {
        self.0.multiprocessors()
    }

    fn allocate(&self, bytes: usize) -> crate::Result<Box<dyn Memory>> {
        let mut memory = self.0.allocate(bytes)?;
        memory.write(&vec![0; bytes]).map(|()| memory)
    }

    unsafe fn launch(&self, launch: &Launch) -> crate::Result<()> {
        // SAFETY: the caller's promise.
        if launch.kernel == self.1 { Ok(()) } else { unsafe { self.0.launch(launch) } }
    }
}

#[test]
fn the_self_checks_notice_any_kernel_of_a_fit_that_fails() {
    let (emulator, source) = (&*Box::leak(Box::default()), Program::Vectors.source());
    for kernel in kernels(&source).chain(["sweep", "merge", "draw", "none"]) {
        let driver = Box::new(Faulty(emulator, kernel.into()));
        let gpu = &*Box::leak(Box::new(Gpu { driver, checked: Default::default() }));
        let outcome = check_vectors(gpu).and_then(|()| checked_variant(gpu, (1.0, 1e-3), 2, 0));
        assert_eq!(
            outcome.is_err_and(|it| it.to_string().contains("self-check")),
            kernel != "none",
            "{kernel}"
        );
    }
}

#[test]
fn a_fault_that_the_self_check_has_missed_is_caught_on_the_rows_of_each_job() {
    if std::env::var_os("HBRIDGE_TEST_GPU").is_some() {
        return;
    }
    let cloud = |count, seed| synthetic::normal(count, 5, seed).unwrap();
    let problem = Problem::with_epsilon(cloud(200, 1), cloud(230, 2), 1.0).unwrap();
    let options = |device| FitOptions { device, ..FitOptions::with(Class::Sinkhorn) };
    let bridge = problem.fit(&options(Device::Cpu)).unwrap().0;
    let on_gpu = bridge.on(Device::Cuda);
    let euler = Sampling { method: Method::Euler { steps: 5 }, ..Sampling::at(&[0.5]) };
    let jobs = || {
        [
            problem.fit(&options(Device::Cuda)).err(),
            on_gpu.drift(&cloud(40, 3), 0.5, Schedule::Constant).err(),
            on_gpu.sample(&Sampling::default()).err(),
            on_gpu.sample(&euler).err(),
        ]
    };
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        assert!(jobs().iter().all(Option::is_none));
        let (case, compute) =
            (Case::new(1, 5, (200, 200)), Compute { accuracy: 1e-3, device: Device::Auto });
        let kernel = || Kernel::new(&case.queries, &case.sources, compute);
        let solve = || {
            Operator::new(&problem, compute).fixed_point(Default::default(), None, &|_, _| Ok(()))
        };
        case.assert_matches_plain_loop(&kernel(), 1e-3);
        solve().unwrap();
        assert_eq!(Device::take_warning(), None);

        FAULT.set(Some(|bytes| {
            let own: Arguments = bytemuck::pod_read_unaligned(bytes);
            bytemuck::bytes_of(&Arguments { scale: 1.1 * own.scale, ..own }).into()
        }));
        for (job, error) in jobs().into_iter().enumerate() {
            assert!(matches!(error, Some(Error::Mismatch)), "{job}: {error:?}");
        }
        case.assert_matches_plain_loop(&kernel(), 1e-3);
        assert!(Device::take_warning().is_some_and(|it| it.contains("the CPU did the job")));
        let (solved, exact) = (solve().unwrap(), Operator::new(&problem, 0.0));
        assert!(exact.marginal(&exact.apply(solved.transform.log_g).unwrap()).error < 2e-3);
        assert!(Device::take_warning().is_some());
    });
}
