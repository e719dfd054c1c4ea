//! What a fit with default settings promises, point by point and label by label.

use hermite_bridge::potential::Potential;
use hermite_bridge::{
    Bridge, Class, Cloud, Course, FitOptions, Noise, Points, Problem, Relaxation, Snapshot,
    synthetic,
};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Exp1, StudentT};

use crate::support::*;

fn draw(law: impl Distribution<f64>, count: usize, seed: u64) -> Points {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    Points::new(2, (0..2 * count).map(|_| rng.sample(&law)).collect()).unwrap()
}

/// The most by which the chance of any set of ends differs between two bridges, from any start.
fn largest_difference(first: &Bridge, second: &Bridge) -> f64 {
    let (source, target) = (first.problem().source(), first.problem().target());
    let [first, second] = [first, second].map(coupling);
    let rows = first.chunks(target.points().len()).zip(second.chunks(target.points().len()));
    rows.zip(source.weights()).map(|((p, q), a)| l1(p, q) / a / 2.0).fold(0.0, f64::max)
}

#[test]
fn auto_gives_sinkhorns_answers_point_by_point_in_both_directions() {
    let tails = |seed| {
        let source = draw(StudentT::new(5.0).unwrap(), 2000, seed);
        Problem::with_epsilon(source, draw(Exp1, 1500, seed + 50), 1.0).unwrap()
    };
    let mut taken = Vec::new();
    for problem in (0..4).map(tails).chain([swiss_roll_problem(2000, 0.25)]) {
        let (auto, exact) = (fit(&problem, Class::Auto), fit(&problem, Class::Sinkhorn));
        assert!(marginal_error(&auto) <= 1e-3);
        assert!(largest_difference(&auto, &exact) <= 0.005);
        assert!(largest_difference(&auto.reversed().unwrap(), &exact.reversed().unwrap()) <= 0.005);
        taken.push(auto.potential().class());
    }
    assert_eq!(taken[4], Class::Hermite);
}

#[test]
fn with_labels_every_entry_of_the_tables_is_right_to_a_hundredth() {
    let (centres, mut worst_without) = ([[0.0, 0.0], [6.0, 0.0], [3.0, 6.0]], 0.0f64);
    let sizes =
        [([1500, 1480, 20], [1490, 1480, 30]), ([20_000, 19_990, 10], [19_994, 19_994, 12])];
    for (seed, (before, after)) in (0..).zip([sizes, sizes].concat()) {
        let (source, early) = clusters(&centres, &before, 0.7, 2 * seed);
        let (target, late) = clusters(&centres, &after, 0.7, 2 * seed + 1);
        let problem = Problem::new(source, target).unwrap();
        let tables = |options: FitOptions| {
            let course = Course::from(problem.fit(&options).unwrap().0);
            let table = |own, other, reverse| {
                let fates = course.transitions(other, 0.0, 1.0, reverse).unwrap();
                fates.by_label(own).unwrap().1.into_values()
            };
            [table(&early, &late, false), table(&late, &early, true)].concat()
        };
        let sinkhorn = FitOptions::with(Class::Sinkhorn);
        let converged = tables(FitOptions { tolerance: Some(1e-9), ..sinkhorn.clone() });
        let labelled = [(problem.source(), Some(&early[..])), (problem.target(), Some(&late[..]))];
        assert_close(&tables(FitOptions::default().for_labels(labelled)), &converged, 0.01);
        worst_without = worst_without.max(largest_gap(&tables(sinkhorn), &converged));
    }
    assert!(worst_without > 0.01, "the labels made no difference: {worst_without}");
}

#[test]
fn a_light_label_counts_by_its_mass_unless_it_has_only_a_few_points() {
    for (light, expected) in [(20, 2e-4 / 80.0002), (5, 0.01)] {
        let (points, labels) = clusters(&[[0.0, 0.0], [6.0, 0.0]], &[100 - light, light], 0.7, 1);
        let cloud =
            Cloud::weighted(points, &[vec![1.0; 100 - light], vec![1e-5; light]].concat()).unwrap();
        let options = FitOptions::default().for_labels([(&cloud, Some(&labels[..]))]);
        assert_relative(&[options.rarest_share.unwrap()], &[expected], 1e-9);
    }
}

#[test]
fn a_course_takes_sinkhorn_unless_a_class_or_a_degree_is_named() {
    let problem = swiss_roll_problem(2000, 0.25);
    let snapshots = [
        Snapshot::new(0.0, problem.source().clone()),
        Snapshot::new(1.0, problem.target().clone()),
    ];
    for (options, class) in [
        (FitOptions::default(), Class::Sinkhorn),
        (FitOptions::with(Class::Hermite), Class::Hermite),
        (FitOptions { degree: Some(3), ..FitOptions::default() }, Class::LogHermite),
    ] {
        let (_, reports) = Course::fit(
            &snapshots,
            Noise::Epsilon(0.25),
            Relaxation::BALANCED,
            &options,
            &|_, _| {},
        )
        .unwrap();
        assert_eq!((reports[0].potential, reports[0].passed_over.len()), (class, 0));
    }
}

#[test]
fn the_log_potential_is_the_fitted_function_along_a_ray_out_of_the_data() {
    let ray = Points::new(2, (0..800).flat_map(|k| [0.01 * f64::from(k); 2]).collect()).unwrap();
    for class in [Class::Hermite, Class::LogHermite, Class::Mlp] {
        let bridge = fit(&swiss_roll_problem(300, 0.25), class);
        let fitted = match bridge.potential() {
            Potential::Hermite(potential) => potential.log_values(&ray),
            Potential::LogHermite(potential) => potential.log_values(&ray),
            Potential::Mlp(potential) => potential.log_values(&ray),
            _ => panic!("asked for {class}"),
        };
        assert_eq!(bridge.log_potential(&ray).unwrap(), fitted);
        let exact = fit(bridge.problem(), Class::Sinkhorn).log_potential(&ray).unwrap();
        assert!(largest_gap(&fitted, &exact) > 1.0, "the ray does not leave the data");
    }
    let bridge = fit(&swiss_roll_problem(300, 0.25), Class::LogHermite);
    let error = bridge.log_potential(&Points::from_rows(&[[0.0, 0.0], [1e50, 1e50]]).unwrap());
    assert!(error.unwrap_err().to_string().contains("row 2"));
}

#[test]
fn more_coefficients_than_points_stay_near_the_lower_degree_on_fresh_points() {
    for (seed, count, copies) in [(1, 100, 1), (4, 100, 1), (7, 120, 1), (10, 100, 3)] {
        let cloud = |seed| synthetic::normal(count, 5, seed).unwrap();
        let rows: Vec<usize> = (0..count * copies).map(|k| k % count).collect();
        let problem =
            Problem::with_epsilon(cloud(seed), cloud(seed + 1).select(&rows), 1.0).unwrap();
        let fresh = cloud(seed + 2);
        let exact = fit(&problem, Class::Sinkhorn).log_potential(&fresh).unwrap();
        let [third, fourth, sixth] = [3, 4, 6].map(|degree| {
            let options =
                FitOptions { degree: Some(degree), ..FitOptions::with(Class::LogHermite) };
            l1(&problem.fit(&options).unwrap().0.log_potential(&fresh).unwrap(), &exact)
                / count as f64
        });
        assert!(fourth < 2.0 * third && sixth < 2.0 * third, "{third}, {fourth}, {sixth}");
    }
}

#[test]
fn the_report_counts_the_points_that_carry_the_mass_and_warns_of_a_handful() {
    let count = |weights: Vec<f64>| 1.0 / weights.iter().map(|w| w * w).sum::<f64>();
    let cloud = |seed| synthetic::normal(85, 200, seed).unwrap();
    let problem = Problem::with_epsilon(cloud(1), cloud(2), 0.05).unwrap();
    for (tau, warnings) in [(1.0, 0), (0.9, 2)] {
        let relaxed = problem.clone().unbalanced(Relaxation { source: tau, target: tau }).unwrap();
        let (bridge, report) = relaxed.fit(&FitOptions::default()).unwrap();
        let starts = coupling(&bridge).chunks(85).map(|row| row.iter().sum()).collect();
        let effective = report.effective_points.unwrap();
        assert_relative(
            &[effective.source, effective.target],
            &[count(starts), count(fitted_weights(&bridge))],
            1e-3,
        );
        assert_eq!(
            report.warnings().iter().filter(|text| text.contains("handful")).count(),
            warnings
        );
    }
    let few = Problem::new(Cloud::from(line(&[0.0, 1.0])), line(&[2.0, 3.0])).unwrap();
    assert!(few.fit(&FitOptions::default()).unwrap().1.warnings().is_empty());
}
