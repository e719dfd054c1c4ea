use approx::assert_abs_diff_eq;

use super::network::{Network, Tape};
use crate::operator::Operator;
use crate::{Loss, Problem, synthetic};

#[test]
fn the_gradient_of_the_loss_in_the_parameters_matches_finite_differences() {
    let (source, target) = (synthetic::swiss_roll(301, 1), synthetic::s_curve(301, 2));
    let problem = Problem::with_epsilon(source.unwrap(), target.unwrap(), 0.5).unwrap();
    let (operator, points) = (Operator::new(&problem, 0.0), problem.target().points().values());
    for (width, depth) in [(1, 1), (5, 3), (37, 2)] {
        let network = Network { dim: 2, width, depth };
        let parameters: Vec<f64> = synthetic::normal(network.size(), 1, 1)
            .unwrap()
            .values()
            .iter()
            .map(|z| z / 3.0)
            .collect();
        let (mut tape, mut gradient) = (Tape::default(), vec![0.0; network.size()]);
        let transform =
            operator.apply(network.forward(&parameters, points, &mut tape).to_vec()).unwrap();
        network.backward(
            &parameters,
            points,
            &mut tape,
            &Loss::Log.gradient(&operator, &transform).unwrap(),
            &mut gradient,
        );
        for k in (0..network.size()).step_by(1 + network.size() / 200) {
            let [up, down] = [1e-5, -1e-5].map(|step| {
                let mut moved = parameters.clone();
                moved[k] += step;
                Loss::Log.risk(
                    &operator,
                    &operator.apply(network.forward(&moved, points, &mut tape).to_vec()).unwrap(),
                )
            });
            assert_abs_diff_eq!(gradient[k], (up - down) / 2e-5, epsilon = 1e-7);
        }
    }
}

#[test]
fn a_unit_is_silu() {
    let outputs = Network { dim: 1, width: 1, depth: 1 }
        .forward(&[2.0, 1.0, 3.0, 0.5], &[-400.0, 0.5, 400.0], &mut Tape::default())
        .to_vec();
    assert_abs_diff_eq!(
        outputs[..],
        [0.5, 6.0 / (1.0 + (-2f64).exp()) + 0.5, 2403.5][..],
        epsilon = 1e-12
    );
}
