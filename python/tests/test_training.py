"""What a training loop needs: losses with gradients, tensors, float32, and a time for each row."""

import hermite_bridge as hb
import numpy as np
import ot
import pandas as pd
import pytest
from numpy.testing import assert_allclose

EXACT = {"epsilon": 0.2, "tolerance": 1e-11}


def by_pot(x, y):
    """The plan's cost, and that with its entropy."""
    costs, independent = ot.dist(x, y), 1 / (len(x) * len(y))
    plan = ot.sinkhorn([], [], costs, 0.4, numItermax=100_000, stopThr=1e-12)
    cost = (plan * costs).sum()
    return cost, cost + 0.4 * (plan * np.log(plan / independent)).sum()


def test_both_losses_are_those_of_pot_s_plans(clouds, hbridge):
    x, y = clouds
    (cost, across), (_, first), (_, second) = by_pot(x, y), by_pot(x, x), by_pot(y, y)
    divergence = across - (first + second) / 2
    for tolerance, error in [(1e-11, 1e-8), (None, 1e-3)]:
        options = {"epsilon": 0.2, "tolerance": tolerance}
        assert hb.distance(x, y, "sinkhorn", **options) == pytest.approx(divergence, rel=error)
        assert hb.distance(x, y, "transport-cost", **options) == pytest.approx(cost, rel=error)
        assert hb.fit(x, y, **options).report["transport_cost"] == pytest.approx(cost, rel=error)
    assert hb.distance(x, x[::-1], "sinkhorn", **EXACT) < 1e-9
    np.save("x.npy", x), np.save("y.npy", y)
    printed = hbridge("distance x.npy y.npy --metric sinkhorn --epsilon 0.2")
    assert float(printed) == hb.distance(x, y, "sinkhorn", epsilon=0.2)


def test_a_relaxed_plan_s_cost_is_that_of_its_coupling(clouds):
    bridge = hb.fit(*clouds, unbalanced=0.8, process={"drift": -0.5}, **EXACT)
    cost = (bridge.coupling(mass=1).toarray() * ot.dist(*clouds)).sum()
    assert bridge.report["transport_cost"] == pytest.approx(cost, rel=1e-9)


@pytest.mark.parametrize("metric", ["sinkhorn", "transport-cost"])
def test_gradients_are_the_finite_differences(clouds, metric):
    rng = np.random.default_rng(1)
    weights = {"source_weights": rng.uniform(size=120) * (np.arange(120) % 9 > 0)}
    _, *gradients = hb.distance_and_gradients(*clouds, metric, **EXACT, **weights)
    _, *usual = hb.distance_and_gradients(*clouds, metric, epsilon=0.2, **weights)
    for side in (0, 1):
        direction, values = rng.normal(size=clouds[side].shape), []
        for step in (1e-4, -1e-4):
            moved = [
                cloud + step * direction if k == side else cloud for k, cloud in enumerate(clouds)
            ]
            values.append(hb.distance(*moved, metric, **EXACT, **weights))
        slope = (values[0] - values[1]) / 2e-4
        assert (gradients[side] * direction).sum() == pytest.approx(slope, rel=1e-5)
        assert np.linalg.norm(usual[side] - gradients[side]) < 1e-3 * np.linalg.norm(
            gradients[side]
        )
    with pytest.raises(ValueError, match="belongs to the metrics"):
        hb.distance(*clouds, "w2", epsilon=1)


@pytest.mark.parametrize("options", [{}, {"potential": "mixture"}, {"process": {"drift": -0.5}}])
def test_each_row_has_the_drift_of_its_own_time(clouds, options):
    x, y = clouds
    course = hb.fit_course([x, y, x + 2], times=[0, 1, 3], epsilon=0.3, **options)
    times = np.random.default_rng(1).uniform(0, 3, 40)
    times[:2] = 1
    for how in ({}, {"reverse": True}, {} if "process" in options else {"schedule": "cosine"}):
        each = [course.drift(x[[row]], time, **how)[0] for row, time in enumerate(times)]
        assert_allclose(course.drift(x[:40], times[:, None], **how), each, rtol=1e-8, atol=1e-9)
    with pytest.raises(ValueError, match="40 values for 120 points"):
        course.drift(x, times)


def test_float32_in_gives_float32_out(clouds):
    x, y = (cloud.astype(np.float32) for cloud in clouds)
    bridge, double = hb.fit(x, y), hb.fit(x.astype(float), y)
    results = [bridge.sample(), double.sample(starts=x), double.drift(x), double.pull(y)]
    results += [double.log_potential(y), hb.distance_and_gradients(x, y)[1]]
    assert all(result.dtype == np.float32 for result in results)
    assert double.sample().dtype == bridge.drift(clouds[0]).dtype == np.float64
    assert_allclose(bridge.sample(0.5), double.sample(0.5), rtol=1e-6)


def test_tensors_that_require_gradients_get_them(clouds):
    torch = pytest.importorskip("torch")
    x, y = (torch.tensor(cloud, requires_grad=True) for cloud in clouds)
    for metric in ("sinkhorn", "transport-cost"):
        value, *expected = hb.distance_and_gradients(2 * clouds[0], clouds[1], metric, epsilon=0.2)
        loss = hb.distance(2 * x, y, metric, epsilon=0.2)
        found = torch.autograd.grad(3 * loss, (x, y))
        assert loss.item() == value
        assert_allclose(found[0], 6 * expected[0])
        assert_allclose(found[1], 3 * expected[1])
    bridge, times = hb.fit(x, y), (1 + torch.arange(120.0, requires_grad=True)) / 128
    assert_allclose(bridge.drift(x, times), bridge.drift(clouds[0], times.tolist()))
    assert_allclose(bridge.drift(x, times[0]), bridge.drift(clouds[0], times[0].item()), rtol=1e-5)
    assert bridge.sample(times[0], starts=x.float()).dtype == np.float32
    assert hb.fit(x.bfloat16(), y, source_weights=times).pull(y).shape == (120, 2)


def test_times_for_each_row_go_by_their_index_and_their_shortest_digits(clouds):
    frame = pd.DataFrame(clouds[0], columns=["x", "y"])
    course = hb.fit_course([frame, frame + 1, frame + 2], times=[0, 0.7, 1])
    assert_allclose(course.drift(frame, np.full(120, 0.7, "f4")), course.drift(frame, 0.7))
    times = pd.Series(np.linspace(0, 0.9, 120))
    assert_allclose(course.drift(frame, times[::-1]), course.drift(frame, times.to_numpy()))
