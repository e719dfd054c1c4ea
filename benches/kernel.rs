//! The kernel's direct sums against the hardware's limit, as ratios within one run.
//!
//! The limit is a bare loop of the same vector width: d multiply-adds, one exponential and one
//! addition per pair, on data in the first-level cache, with no running maximum and no output.

use std::hint::black_box;
use std::time::Instant;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use hermite_bridge::kernel::Kernel;
use hermite_bridge::kernel::real::{Real, exp2};
use hermite_bridge::synthetic;

const POINTS: usize = 8192;
const REPEATS: usize = 15;

#[inline(always)]
fn bare_loop<S: Simd, T: Real, const D: usize>(simd: S) {
    let splat = |value: f64| T::Vector::<S>::splat(simd, T::narrow(value));
    let sources = vec![([T::narrow(0.1); D], T::narrow(-1.0)); 512];
    let mut sums = [splat(0.0); 4];
    for _ in 0..POINTS * POINTS / (sources.len() * sums.len() * T::Vector::<S>::LEN) {
        let queries = black_box([[splat(-0.5); 4]; D]);
        for (source, bias) in black_box(&sources) {
            let mut exponents = [T::Vector::<S>::splat(simd, *bias); 4];
            for (x, y) in queries.iter().zip(source) {
                for (exponent, x) in exponents.iter_mut().zip(x) {
                    *exponent = x.mul_add(*y, *exponent);
                }
            }
            for (sum, term) in sums.iter_mut().zip(exp2(simd, exponents)) {
                *sum += term;
            }
        }
    }
    black_box(sums);
}

fn compare<T: Real, const D: usize>(accuracy: f64) {
    let cloud = |seed| synthetic::normal(POINTS, D, seed).expect("the size is valid");
    let (kernel, log_weights) = (Kernel::new(&cloud(1), &cloud(2), accuracy), vec![0.0; POINTS]);
    let pool = |threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("threads start")
    };
    let direct = || kernel.dense_log_sums(&log_weights, 1.0).expect("the CPU does not fail");
    let usual = kernel.log_sums(&log_weights, 1.0).expect("the CPU does not fail");
    approx::assert_abs_diff_eq!(direct()[..], usual[..], epsilon = 2.0 * accuracy + 1e-10);
    let sum = || drop(black_box(direct()));
    let (one, two) = (pool(1), pool(2));
    let jobs: [&dyn Fn(); 3] = [
        &|| dispatch!(Level::new(), simd => bare_loop::<_, T, D>(simd)),
        &|| one.install(sum),
        &|| two.install(sum),
    ];
    // Taking turns exposes all three to the same drift of the machine.
    let mut rates = [0.0f64; 3];
    for _ in 0..REPEATS {
        for (rate, job) in rates.iter_mut().zip(jobs) {
            let start = Instant::now();
            job();
            *rate = rate.max((POINTS * POINTS) as f64 / start.elapsed().as_secs_f64() / 1e9);
        }
    }
    let [bare, one, two] = rates;
    let name = std::any::type_name::<T>();
    println!(
        "| {name} | {D} | {bare:.2} | {one:.2} | {:.0}% | {:.2}× |",
        100.0 * one / bare,
        two / one
    );
}

fn main() {
    println!("{POINTS} × {POINTS} points, best of {REPEATS}, in 10⁹ pairs a second\n");
    println!(
        "| Type | d | Bare loop | Kernel | Share | On two threads |\n|---|---|---|---|---|---|"
    );
    compare::<f32, 2>(1e-4);
    compare::<f32, 5>(1e-4);
    compare::<f64, 2>(0.0);
    compare::<f64, 5>(0.0);
}
