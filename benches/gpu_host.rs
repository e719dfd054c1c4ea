//! The host's share of a fit on a GPU, measured without one.
//!
//! A fit runs once on the emulator, and what it fetches is recorded. It then runs against that record, on a
//! device whose kernels take no time. Each argument is POINTSxDIM.

#[cfg(target_os = "linux")]
#[allow(dead_code)]
#[path = "../kernels/host/emulator.rs"]
mod emulator;

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Instant;

use hermite_bridge::kernel::cuda::driver::{Driver, Launch, Memory};
use hermite_bridge::kernel::cuda::{driver, install, program};
use hermite_bridge::{Class, Device, FitOptions, Points, Problem, Result, synthetic};

/// What has been fetched, or in a replay what is still to be.
static RECORD: Mutex<Record> =
    Mutex::new(Record { is_replay: false, reads: VecDeque::new(), launches: 0, bytes_up: 0 });

struct Record {
    is_replay: bool,
    reads: VecDeque<Vec<u8>>,
    launches: usize,
    bytes_up: usize,
}

fn record() -> std::sync::MutexGuard<'static, Record> {
    RECORD.lock().expect("no thread panics")
}

struct Recorder(Box<dyn Driver>);

/// A replay has no memory.
struct Recorded(Option<Box<dyn Memory>>);

impl Driver for Recorder {
    fn name(&self) -> String {
        self.0.name()
    }

    /// Tensor cores are slow to emulate, and no different for the host.
    fn architecture(&self) -> i32 {
        75
    }

    /// Those of an H100.
    fn multiprocessors(&self) -> usize {
        132
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        let is_real = !record().is_replay;
        Ok(Box::new(Recorded(is_real.then(|| self.0.allocate(bytes)).transpose()?)))
    }

    unsafe fn launch(&self, launch: &Launch) -> Result<()> {
        record().launches += 1;
        let is_replay = record().is_replay;
        // SAFETY: the caller's promise.
        if is_replay { Ok(()) } else { unsafe { self.0.launch(launch) } }
    }
}

impl Memory for Recorded {
    fn address(&self) -> u64 {
        self.0.as_ref().map_or(8, |memory| memory.address())
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        record().bytes_up += bytes.len();
        self.0.as_mut().map_or(Ok(()), |memory| memory.write(bytes))
    }

    fn read(&self, bytes: &mut [u8]) -> Result<()> {
        match &self.0 {
            Some(memory) => memory.read(bytes).map(|()| record().reads.push_back(bytes.to_vec())),
            None => {
                bytes.copy_from_slice(&record().reads[0]);
                record().reads.rotate_left(1);
                Ok(())
            }
        }
    }
}

/// The workload of benches/gpu/compare.py.
fn clouds(count: usize, dim: usize) -> Result<[Points; 2]> {
    use statrs::distribution::{ContinuousCDF, Normal};
    let map = |seed, of: &dyn Fn(f64) -> f64| {
        Points::new(
            dim,
            synthetic::normal(count, dim, seed)?.values().iter().map(|&z| of(z)).collect(),
        )
    };
    Ok([map(1, &|z| 3.4 * Normal::standard().cdf(z) - 1.7)?, map(2, &|z| z + 0.3)?])
}

fn main() -> Result<()> {
    #[cfg(target_os = "linux")]
    install(Box::new(Recorder(Box::new(emulator::Emulator {
        options: &["-O3", "-march=native", "-ffast-math"],
        ..Default::default()
    }))));
    let mut sizes: Vec<String> =
        std::env::args().filter(|it| it.starts_with(char::is_numeric)).collect();
    if sizes.is_empty() {
        sizes = ["10000x2", "10000x5", "100000x2", "10000x50"].map(String::from).into();
    }
    println!(
        "| Points | d | Iterations | Host, ms | Launches | Waits | MB sent |\n|---|---|---|---|---|---|---|"
    );
    for size in sizes {
        let numbers: Vec<usize> =
            size.split('x').map(|it| it.parse().expect("POINTSxDIM")).collect();
        let (count, dim) = (numbers[0], numbers[1]);
        let options = FitOptions { device: Device::Cuda, ..FitOptions::with(Class::Sinkhorn) };
        let fit_to = |[source, target]: [Points; 2]| {
            Problem::with_epsilon(source, target, 0.2)?.fit(&options)
        };
        // The self-checks come only in the first fit that needs them.
        record().is_replay = false;
        fit_to(clouds(count.min(20_000), dim)?)?;
        let both = clouds(count, dim)?;
        let fit = || fit_to(both.clone());
        *record() = Record { is_replay: false, reads: VecDeque::new(), launches: 0, bytes_up: 0 };
        let iterations = fit()?.1.iterations;
        let counts = {
            let mut record = record();
            record.is_replay = true;
            format!(
                "{} | {} | {:.1}",
                record.launches,
                record.reads.len(),
                record.bytes_up as f64 / 1e6
            )
        };
        let mut least = f64::INFINITY;
        for _ in 0..100 {
            let start = Instant::now();
            assert_eq!(fit()?.1.iterations, iterations, "the replay went another way");
            least = least.min(start.elapsed().as_secs_f64());
        }
        println!("| {count} | {dim} | {iterations} | {:.1} | {counts} |", 1e3 * least);
    }
    Ok(())
}
