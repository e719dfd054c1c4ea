"""The estimator laid open, and the problems with exact answers."""

import io
import json
import math
import pickle

import hermite_bridge as hb
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from numpy.polynomial.hermite import hermval
from numpy.polynomial.hermite_e import hermeval
from numpy.testing import assert_allclose


def function(order, z):
    norm = (2**order * math.factorial(order) * np.pi**0.5) ** 0.5
    return hermval(z, [0] * order + [1]) * np.exp(-z * z / 2) / norm


def polynomial(order, z):
    return hermeval(z, [0] * order + [1]) / math.factorial(order) ** 0.5


@pytest.mark.filterwarnings("ignore:the .* fit has")
@pytest.mark.parametrize("potential", ["hermite", "log-hermite"])
def test_numpy_s_own_basis_turns_the_coefficients_into_g(potential, hbridge):
    x, y = hb.ExactProblem().sample(300)
    bridge = hb.fit(x, y, epsilon=0.25, potential=potential, degree=8)
    own, basis = bridge.coefficients, function if potential == "hermite" else polynomial
    z = (y - own.centre) @ own.whitening.T
    total = sum(c * basis(a, z[:, 0]) * basis(b, z[:, 1]) for (a, b), c in zip(*own, strict=True))
    if potential == "hermite":
        total = np.log(total * np.linalg.det(own.whitening) ** 0.5)
        assert f"sum to {(own.values**2).sum():.4g}," in str(bridge)
    assert_allclose(total, bridge.log_potential(y), atol=1e-9)

    bridge.save("m")
    table = pd.read_csv(io.StringIO(hbridge("info m --coefficients")))
    assert list(table.multi_index[:4]) == ["0 0", "1 0", "0 1", "2 0"]
    assert_allclose(table.coefficient, own.values)
    assert json.loads(hbridge("info m --coefficients --json"))[0]["centre"] == list(own.centre)
    with pytest.raises(ValueError, match="no Hermite coefficients"):
        _ = hb.fit(x, y, potential="sinkhorn").coefficients


@pytest.mark.parametrize(
    "recipe",
    [
        {},
        {"dimension": 1, "epsilon": 0.05, "source_box": (0.5, 4), "end_means": [[1.5], [3]]},
        {"source_variance": 0.5, "end_means": np.eye(2), "end_weights": [1, 3], "epsilon": 1},
    ],
)
def test_a_fit_to_many_points_has_the_exact_answers(recipe):
    problem = pickle.loads(pickle.dumps(hb.ExactProblem(**recipe)))
    x, y = problem.sample(60_000)
    bridge, (starts, ends) = hb.fit(x, y, epsilon=problem.epsilon), problem.pairs(500, seed=1)
    halfway = (starts + ends) / 2
    for found, truth, error in [
        (bridge.destination(starts), problem.destination(starts), 0.01),
        (bridge.drift(halfway, 0.5), problem.drift(halfway, 0.5), 0.02),
        (bridge.log_potential(ends), problem.log_potential(ends), 0.0075 / problem.epsilon),
    ]:
        assert np.abs(found - truth).mean() < error


def test_the_default_problem_is_strongly_coupled_and_bad_ones_are_refused():
    starts, ends = hb.ExactProblem().pairs(100_000)
    assert np.corrcoef(starts[:, 0], ends[:, 0])[0, 1] == pytest.approx(0.73, abs=0.01)
    for recipe, words in [
        ({"dim": 3}, "unknown field"),
        ({"epsilon": 0}, "epsilon"),
        ({"end_weights": [1]}, "end_means"),
        ({"end_means": [[100]]}, "too far"),
    ]:
        with pytest.raises(ValueError, match=words):
            hb.ExactProblem(**recipe)


@pytest.mark.filterwarnings("ignore:the .* fit has")
def test_the_command_line_cross_validates_alike(hbridge):
    x, y = hb.ExactProblem().sample(300)
    np.save("x.npy", x), np.save("y.npy", y)
    limits = {"envelope": (0.01, 2, 50), "d_bounds": (1e-3, 10), "folds": 3}
    ours = hb.fit(x, y, epsilon=0.25, degree="cv", **limits).report
    line = "fit x.npy y.npy --epsilon 0.25 --degree cv --folds 3 -o m --json"
    theirs = json.loads(hbridge(line + " --envelope 0.01,2,50 --d-bounds 0.001,10"))
    assert ours["potential"] == "hermite" and ours["cross_validation"] == theirs["cross_validation"]
    assert_allclose(np.exp(ours["clipping"]["log_d_bounds"]), [1e-3, 10])


def test_the_exact_potential_keeps_its_digits_far_out():
    problem, y = hb.ExactProblem(dimension=1), np.array([3, 16, 16.2, 40])
    tails = scipy.stats.norm.logsf((y - 1.1) / 0.5), scipy.stats.norm.logsf((y + 0.9) / 0.5)
    gaps = problem.log_potential(y) - tails[0] - np.log1p(-np.exp(tails[1] - tails[0]))
    assert_allclose(gaps, gaps[0], atol=1e-8)


def test_cross_validation_warns_where_its_folds_cannot_resolve_the_kernel():
    x, y = hb.ExactProblem().sample(60)
    with pytest.warns(RuntimeWarning) as heard:
        hb.fit(x, y, epsilon=0.02, degree="cv")
    assert any("folds are too small" in str(warning.message) for warning in heard)
