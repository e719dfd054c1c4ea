//! Algorithm 1.

use hermite_bridge::{Class, FitOptions, Problem, Training};

use crate::support::*;

fn train(problem: &Problem, training: Training) -> f64 {
    let (bridge, report) = problem
        .fit(&FitOptions { training: Some(training), ..FitOptions::with(Class::Mlp) })
        .unwrap();
    assert_close(&[report.marginal_error], &[marginal_error(&bridge)], 1e-4);
    report.marginal_error
}

#[test]
fn the_defaults_fit_the_swiss_roll_and_small_batches_are_biased() {
    let problem = swiss_roll_problem(2000, 0.25);
    let whole = train(&problem, Training::default());
    assert!(whole <= 0.05);
    assert!(
        train(&problem, Training { batch: Some(16), ..Training::default() })
            > 5.0 * whole.max(0.01)
    );
}

#[test]
fn the_settings_of_appendix_d_6_lower_the_error_of_the_untrained_potential() {
    let problem = swiss_roll_problem(2100, 0.25);
    let untrained =
        train(&problem, Training { steps: 1, learning_rate: 1e-12, ..Training::default() });
    for (batch, learning_rate, width, steps, share) in
        [(1000, 2e-3, 64, 300, 0.5), (64, 5e-4, 128, 1000, 0.8), (2048, 1e-4, 2048, 5, 0.99)]
    {
        let training =
            Training { batch: Some(batch), learning_rate, width, steps, ..Training::default() };
        let trained = train(&problem, training);
        assert!(trained < share * untrained, "batch {batch}: {trained}, from {untrained}");
    }
}

#[test]
fn training_finds_the_fixed_points_plan() {
    let problem = swiss_roll_problem(300, 0.25);
    let exact = coupling(&fit_to(&problem, Class::Sinkhorn, 1e-8));
    assert!(l1(&coupling(&fit(&problem, Class::Mlp)), &exact) < 0.01);
}

#[test]
fn threads_change_no_parameter() {
    let [one, seven] = [1, 7].map(|threads| {
        let options = FitOptions {
            training: Some(Training { steps: 20, batch: Some(600), ..Training::default() }),
            ..FitOptions::with(Class::Mlp)
        };
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| swiss_roll_problem(900, 0.25).fit(&options).unwrap().0)
    });
    assert!(one == seven);
}
