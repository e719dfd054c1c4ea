//! What a fit with default settings promises, point by point and label by label.

use hermite_bridge::potential::Potential;
use hermite_bridge::{
    Class, Cloud, Course, FitOptions, Noise, Points, Problem, Relaxation, Snapshot, synthetic,
};

use crate::support::*;

#[test]
fn auto_is_sinkhorn_also_outside_the_data() {
    let cloud = |seed| synthetic::normal(3000, 2, seed).unwrap();
    let problem = Problem::with_epsilon(cloud(1), cloud(2), 1.0).unwrap();
    let on_a_circle = |k: u8| [f64::from(k).cos(), f64::from(k).sin()].map(|it| 5.5 * it);
    let outside = Points::from_rows(&(0..20).map(on_a_circle).collect::<Vec<_>>()).unwrap();
    let (auto, exact) = (fit(&problem, Class::Auto), fit_to(&problem, Class::Sinkhorn, 1e-9));
    assert_eq!(auto, fit(&problem, Class::Sinkhorn));
    assert_close(
        &auto.plan().unwrap().log_potential(&outside).unwrap(),
        &exact.plan().unwrap().log_potential(&outside).unwrap(),
        0.01,
    );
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
fn the_class_is_sinkhorn_unless_a_name_a_degree_or_a_limit_selects_another() {
    let problem = swiss_roll_problem(2000, 0.25);
    let snapshots = [
        Snapshot::new(0.0, problem.source().clone()),
        Snapshot::new(1.0, problem.target().clone()),
    ];
    for (options, class) in [
        (FitOptions::default(), Class::Sinkhorn),
        (FitOptions::with(Class::Hermite), Class::Hermite),
        (FitOptions { degree: Some(3), ..FitOptions::default() }, Class::LogHermite),
        (FitOptions { coefficient_bound: Some(1e9), ..FitOptions::default() }, Class::Hermite),
    ] {
        let (_, reports) = Course::fit(
            &snapshots,
            Noise::Epsilon(0.25),
            Relaxation::BALANCED,
            &options,
            &|_, _| {},
        )
        .unwrap();
        assert_eq!([reports[0].potential, problem.fit(&options).unwrap().1.potential], [class; 2]);
    }
}

#[test]
fn the_log_potential_is_the_fitted_function_along_a_ray_out_of_the_data() {
    let ray = Points::new(2, (0..800).flat_map(|k| [0.01 * f64::from(k); 2]).collect()).unwrap();
    for class in [Class::Hermite, Class::LogHermite, Class::Mlp] {
        let bridge = fit(&swiss_roll_problem(300, 0.25), class);
        let fitted = match bridge.plan().unwrap().potential() {
            Potential::Hermite(potential) => potential.log_values(&ray),
            Potential::LogHermite(potential) => potential.log_values(&ray),
            Potential::Mlp(potential) => potential.log_values(&ray),
            _ => panic!("asked for {class}"),
        };
        assert_eq!(bridge.plan().unwrap().log_potential(&ray).unwrap(), fitted);
        let exact =
            fit(bridge.problem(), Class::Sinkhorn).plan().unwrap().log_potential(&ray).unwrap();
        assert!(largest_gap(&fitted, &exact) > 1.0, "the ray does not leave the data");
    }
    let bridge = fit(&swiss_roll_problem(300, 0.25), Class::LogHermite);
    let error = bridge
        .plan()
        .unwrap()
        .log_potential(&Points::from_rows(&[[0.0, 0.0], [1e50, 1e50]]).unwrap());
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
        let exact = fit(&problem, Class::Sinkhorn).plan().unwrap().log_potential(&fresh).unwrap();
        let [third, fourth, sixth] = [3, 4, 6].map(|degree| {
            let options =
                FitOptions { degree: Some(degree), ..FitOptions::with(Class::LogHermite) };
            l1(
                &problem.fit(&options).unwrap().0.plan().unwrap().log_potential(&fresh).unwrap(),
                &exact,
            ) / count as f64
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
