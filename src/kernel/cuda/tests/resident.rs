//! Fits whose vectors stay on the device.

use std::cell::RefCell;

use crate::kernel::cuda::emulator::{LAUNCHES_LEFT, TRAFFIC, Traffic};
use crate::kernel::{Compute, Kernel};
use crate::operator::Operator;
use crate::solver::{FixedPoint, FixedPointGoal};
use crate::{Cloud, Device, Points, Problem, Relaxation, Result, synthetic};

fn normals(count: usize, dim: usize, epsilon: f64) -> Problem {
    let cloud = |count, seed| synthetic::normal(count, dim, seed).unwrap();
    Problem::with_epsilon(cloud(count, 1), cloud(count + 37, 2), epsilon).unwrap()
}

/// Six types in a row, far apart, in any order of rows.
fn types(count: usize, dim: usize, seed: u64) -> Points {
    let mut points = synthetic::normal(count, dim, seed).unwrap();
    let rows = points.values_mut().chunks_mut(dim).enumerate();
    rows.for_each(|(row, point)| point[0] += 12.0 * (row % 6) as f64);
    points
}

/// The fixed point, once the CPU has borne it out, and the traffic before each evaluation's report.
fn solve(problem: &Problem, device: Device) -> Result<(FixedPoint, Vec<Traffic>)> {
    let (goal, traffic) = (FixedPointGoal::default(), RefCell::new(Vec::new()));
    let operator = Operator::new(problem, Compute { accuracy: goal.accuracy(), device });
    let solved = operator.fixed_point(goal, None, &|_, _| {
        traffic.borrow_mut().push(TRAFFIC.take());
        Ok(())
    })?;
    let exact = Operator::new(problem, 0.0);
    let (ours, theirs) = (&solved.transform, exact.apply(solved.transform.log_g.clone())?);
    assert!(exact.marginal(&theirs).meets(goal.tolerance));
    approx::assert_abs_diff_eq!(ours.log_d[..], theirs.log_d[..], epsilon = 2e-4);
    approx::assert_abs_diff_eq!(
        exact.marginal(ours).error,
        exact.marginal(&theirs).error,
        epsilon = 2e-5
    );
    let divisors = crate::numeric::difference(&ours.log_d_clipped, &theirs.log_d_clipped);
    assert!(crate::numeric::max_magnitude(&divisors) < 2e-4);
    Ok((solved, traffic.into_inner()))
}

#[test]
fn hard_problems_take_the_device_about_as_many_iterations_as_the_cpu() {
    let plain = normals(150, 2, 0.05);
    let relaxed = |source, target| plain.clone().unbalanced(Relaxation { source, target }).unwrap();
    let weights: Vec<f64> =
        (0..187).map(|j| if j % 9 == 0 { 1e-250 } else { 1.0 + f64::from(j % 5) }).collect();
    let weighted = Cloud::weighted(plain.target().points().clone(), &weights).unwrap();
    let mut outliers = plain.source().points().clone();
    outliers.values_mut()[..6].iter_mut().for_each(|value| *value *= 100.0);
    for (name, problem) in [
        ("plain", plain.clone()),
        ("annealed", normals(150, 5, 0.02)),
        ("tensor cores", normals(100, 20, 1.0)),
        ("relaxed", relaxed(0.9, 0.95)),
        ("relaxed source", relaxed(0.8, 1.0)),
        ("relaxed target", relaxed(1.0, 0.8)),
        ("weightless points", plain.between(plain.source().clone(), weighted)),
        ("outliers", plain.between(outliers.into(), plain.target().clone())),
    ] {
        let [ours, theirs] =
            [Device::Cuda, Device::Cpu].map(|it| solve(&problem, it).unwrap().0.work);
        assert!(ours.full <= 2 * (theirs.full + theirs.coarse), "{name}: {ours:?} and {theirs:?}");
    }
}

#[test]
fn an_iteration_allocates_nothing_and_returns_only_scalars() {
    if std::env::var_os("HBRIDGE_TEST_GPU").is_some() {
        return;
    }
    let relaxed =
        normals(300, 2, 0.1).unbalanced(Relaxation { source: 0.99, target: 0.99 }).unwrap();
    let sparse = Problem::with_epsilon(types(1200, 2, 1), types(1200, 2, 2), 10.0 / 3.0).unwrap();
    for (name, problem, launches_and_waits) in [
        ("plain", normals(300, 2, 0.2), [24, 4]),
        ("relaxed", relaxed, [30, 4]),
        ("sparse", sparse, [28, 4]),
        // Its one step has no secants, which would add seven launches and two waits.
        ("landmarks", normals(7000, 1, 0.1), [27, 2]),
    ] {
        let (solved, traffic) = solve(&problem, Device::Cuda).unwrap();
        assert_eq!(solved.work.coarse > 0, name == "landmarks");
        assert!(traffic[1..].iter().all(|it| it.allocations == 0), "{name}");
        // The potential passes through the host when the variance changes.
        let (changes, steps): (Vec<Traffic>, Vec<_>) =
            traffic[1..].iter().partition(|it| it.bytes_up > 0);
        assert_eq!(changes.len(), usize::from(name == "sparse"), "{name}");
        let most = |count: fn(&Traffic) -> usize| steps.iter().map(count).max().unwrap();
        assert_eq!(
            [most(|it| it.launches), most(|it| it.synchronisations)],
            launches_and_waits,
            "{name}"
        );
        // Two numbers for each product: three with each secant, and four more.
        assert!(most(|it| it.bytes_down) <= 16 * (3 * 17 + 4), "{name}");
    }
}

#[test]
fn tiles_are_left_out_only_while_they_are_negligible() {
    for (dim, accuracy) in [(2, 1e-3), (9, 1e-7), (16, 1e-3)] {
        let (count, variance) = (if dim < 16 { 3000 } else { 780 }, 1.0);
        let (queries, sources) = (types(count, dim, 1), types(780, dim, 2));
        let (exact, device) = (Kernel::new(&queries, &sources, 0.0), Device::Cuda);
        let kernel = Kernel::new(&queries, &sources, Compute { accuracy, device });
        let space = kernel.workspace(6).unwrap().unwrap();
        let sums = kernel.resident_sums(&space, variance, true).unwrap();
        // A tilt sends each type's mass some types onward, and a wider kernel voids the bounds.
        for (step, (tilt, variance)) in
            [(0.0, 1.0), (0.01, 1.0), (0.02, 1.0), (25.0, 1.0), (-9.0, 1.0), (0.0, 50.0)]
                .into_iter()
                .enumerate()
        {
            let log_weights: Vec<f64> = sources.rows().map(|y| tilt * y[0]).collect();
            let ours =
                sums.run(&space, &[(1.0, &space.upload(&log_weights).unwrap())], variance, 0.0);
            let theirs = exact.log_sums(&log_weights, variance).unwrap();
            approx::assert_abs_diff_eq!(
                ours.unwrap().download().unwrap()[..],
                theirs[..],
                epsilon = accuracy
            );
            let kept = sums.culling.as_ref().unwrap().kept_share(&sums.sweep);
            assert!(step != 2 || kept < 0.7, "{kept} of the tiles in dimension {dim}");
        }
    }
}

#[test]
fn if_the_gpu_fails_within_a_fit_auto_goes_on_and_cuda_says_so() {
    let problem = normals(200, 5, 0.1);
    solve(&problem, Device::Cuda).unwrap();
    for left in [0, 100] {
        TRAFFIC.take();
        LAUNCHES_LEFT.set(Some(left));
        let (_, traffic) = solve(&problem, Device::Auto).unwrap();
        if std::env::var_os("HBRIDGE_TEST_GPU").is_none() {
            assert_eq!(
                traffic.iter().take(2).any(|it| it.synchronisations > 0 && it.launches > 9),
                left > 0
            );
            assert!(
                solve(&problem, Device::Cuda)
                    .is_err_and(|it| it.to_string().contains("a launch failed"))
            );
        }
    }
    LAUNCHES_LEFT.set(None);
}
