//! The work of the solver, its starts, and its cancellation.

use std::assert_matches;
use std::sync::atomic::{AtomicUsize, Ordering};

use hermite_bridge::solver::{FixedPointGoal, Work};
use hermite_bridge::{
    Cancellation, Class, Device, Error, FitOptions, Points, Problem, Relaxation, Sampling,
    synthetic,
};

use crate::support::*;

fn normals(count: usize, dim: usize, epsilon: f64) -> Problem {
    let [source, target] = [1, 2].map(|seed| synthetic::normal(count, dim, seed).unwrap());
    let target = map(&target, |z| z.iter().map(|z| 0.5 + 1.2 * z).collect());
    Problem::with_epsilon(source, target, epsilon).unwrap()
}

/// Twenty types in ten dimensions, whose shares differ between the clouds.
fn atlas(count: usize) -> Problem {
    let centres = synthetic::normal(20, 10, 0).unwrap();
    let [source, target] = [1, 2].map(|seed| {
        let noise = synthetic::normal(count, 11, seed).unwrap();
        map(&noise, |z| {
            let centre = centres.row(((5.0 + seed as f64) * z[10] + 30.0) as usize % 20);
            centre.iter().zip(z).map(|(centre, z)| 2.0 * centre + 0.4 * z).collect()
        })
    });
    Problem::with_epsilon(source, target, 0.4).unwrap()
}

fn with_background() -> Problem {
    let tidy = normals(40_000, 2, 0.17);
    let [source, target] = [(tidy.source(), 3), (tidy.target(), 4)].map(|(cloud, seed)| {
        let far = map(&synthetic::normal(50, 2, seed).unwrap(), |z| vec![50.0 * z[0], 50.0 * z[1]]);
        Points::new(2, [cloud.points().values(), far.values()].concat()).unwrap()
    });
    Problem::with_epsilon(source, target, 0.17).unwrap()
}

fn work(problem: &Problem) -> Work {
    let goal = FixedPointGoal::default();
    goal.operator(problem, Device::Cpu).fixed_point(goal, None, &|_, _| Ok(())).unwrap().work
}

/// Counts show a slowdown without a clock. Rounding moves them a little from one processor to another.
#[test]
fn every_stage_stays_within_its_known_work() {
    let relaxed =
        |tau| normals(1500, 10, 0.01).unbalanced(Relaxation { source: tau, target: tau }).unwrap();
    for (name, problem, [full, sampled, coarse]) in [
        ("landmarks", normals(5000, 2, 0.1), [5, 0, 15]),
        ("sampled plans", normals(1500, 10, 0.01), [13, 220, 0]),
        ("relaxed", relaxed(0.95), [20, 130, 0]),
        ("barely relaxed", relaxed(0.999), [22, 720, 0]),
        ("stored products", normals(200, 300, 3.0), [34, 0, 0]),
        ("blocks", atlas(8200), [8, 150, 400]),
        ("thinned", atlas(30_000), [5, 120, 700]),
        ("background", with_background(), [18, 0, 600]),
    ] {
        let own = work(&problem);
        assert!(
            own.full <= full && own.sampled <= sampled && own.coarse <= coarse,
            "{name}: {own:?}"
        );
    }
}

#[test]
fn a_masked_fit_has_the_marginal_error_that_it_reports_on_any_threads() {
    let problem = atlas(12_500);
    let [(bridge, report), (again, _)] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| problem.fit(&FitOptions::default()).unwrap())
    });
    assert_close(&[marginal_error(&bridge)], &[report.marginal_error], 2e-5);
    assert!(bridge == again);
}

#[test]
fn a_large_job_has_the_accuracy_of_its_fit() {
    let problem = normals(20_000, 3, 0.3);
    for tolerance in [1e-3, 1e-7] {
        let options = FitOptions { tolerance: Some(tolerance), ..FitOptions::default() };
        let (bridge, starts) = (problem.fit(&options).unwrap().0, problem.source().points());
        let rows: Vec<usize> = (0..20_000).step_by(100).collect();
        let [all, few] = [starts, &starts.select(&rows)]
            .map(|points| bridge.destination(points, 0.0, Default::default()).unwrap());
        assert_close(all.select(&rows).values(), few.values(), tolerance / 10.0);
    }
}

#[test]
fn far_outliers_converge_in_500_iterations() {
    for (dim, factor, seed) in
        [2, 10].into_iter().flat_map(|dim| (0..6).map(move |k| (dim, [1e3, 1e4][k % 2], k as u64)))
    {
        let [source, target] = [(500, 2 * seed), (400, 2 * seed + 1)].map(|(count, seed)| {
            let mut values = synthetic::normal(count, dim, seed).unwrap().into_values();
            values[..10 * dim].iter_mut().for_each(|value| *value *= factor);
            Points::new(dim, values).unwrap()
        });
        let options = FitOptions { max_iterations: Some(500), ..FitOptions::default() };
        let (bridge, _) = Problem::new(source, target).unwrap().fit(&options).unwrap();
        assert!(marginal_error(&bridge) <= 0.001);
    }
}

#[test]
fn a_start_saves_work_and_a_bad_one_does_no_harm() {
    let problem = normals(600, 5, 0.05);
    let sinkhorn = FitOptions::with(Class::Sinkhorn);
    let (bridge, cold) = problem.fit(&sinkhorn).unwrap();
    let from = |start: &hermite_bridge::Bridge, problem: &Problem| {
        let (bridge, report) = problem
            .fit(&FitOptions { start: Some(start.clone().into()), ..sinkhorn.clone() })
            .unwrap();
        assert!(marginal_error(&bridge) <= 0.001);
        report.iterations
    };
    assert!(from(&bridge, &problem) <= 2);
    let nudged =
        map(problem.target().points(), |y| y.iter().map(|y| y + 1e-4 * (9.0 * y).sin()).collect());
    let nudged = Problem::with_epsilon(problem.source().clone(), nudged, 0.05).unwrap();
    assert!(from(&bridge, &nudged) < cold.iterations / 2);
    assert!(from(&fit(&problem.swapped(), Class::Sinkhorn), &problem) <= cold.iterations + 1);

    let options = FitOptions { start: Some(bridge.into()), ..sinkhorn };
    assert_matches!(normals(20, 2, 1.0).fit(&options), Err(Error::Setting { name: "start", .. }));
}

#[test]
fn a_cancelled_job_ends_with_an_error_at_its_next_step() {
    let problem = swiss_roll_problem(300, 0.25);
    for class in [Class::Auto, Class::Hermite, Class::LogHermite, Class::Mlp, Class::Mixture] {
        let (options, steps_after) = (FitOptions::with(class), AtomicUsize::new(0));
        let outcome = problem.fit_with_progress(&options, &|state| {
            if state.class.is_some() || class == Class::Auto {
                options.cancellation.cancel();
                steps_after.fetch_add(1, Ordering::Relaxed);
            }
        });
        assert!(
            matches!(outcome, Err(Error::Cancelled)) && steps_after.into_inner() == 1,
            "{class}"
        );
    }
    let (bridge, cancellation) = (fit(&problem, Class::Sinkhorn), Cancellation::default());
    let sampler = bridge.sampler(&Sampling::default()).unwrap().cancelled_by(cancellation.clone());
    cancellation.cancel();
    assert_matches!(sampler.all(), Err(Error::Cancelled));
}
