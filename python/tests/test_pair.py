import tracemalloc

import hermite_bridge as hb
import numpy as np
import ot
import pytest

rng = np.random.default_rng(0)


@pytest.mark.parametrize("dim", [1, 2, 300])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_the_exact_assignment_is_that_of_pot(dim, kind):
    x, y = rng.normal(size=(2, 200, dim)).astype(kind)
    plan = ot.emd([], [], ot.dist(x.astype(float), y.astype(float)))
    assert (hb.pair(x, y, 0) == plan.argmax(1)).all()


def test_partners_follow_the_plan_of_pot_at_twice_epsilon():
    x, y = rng.normal(size=(5, 3)), rng.normal(1, 2, (8, 3))
    partners = hb.pair(np.tile(x, (20_000, 1, 1)), np.tile(y, (20_000, 1, 1)), 1.5)
    assert partners.shape == (20_000, 5)
    plan = ot.sinkhorn(ot.unif(5), ot.unif(8), ot.dist(x, y), 3.0)
    np.testing.assert_allclose(np.eye(8)[partners].mean(0), 5 * plan, atol=0.015)


def test_any_real_array_serves_and_a_seed_repeats():
    x, y = rng.integers(0, 255, (2, 50, 6))
    partners = hb.pair(x.astype(float), y.astype(float), 3000, seed=4)
    for own in (x.astype(np.uint8), np.asfortranarray(x, np.float32), x.tolist(), x.astype(">f8")):
        assert (hb.pair(own, y, 3000, seed=4) == partners).all()
    assert (hb.pair(x, y, 3000, seed=5) != partners).any()
    assert hb.pair([3, 1, 2], [10, 20, 30], 0).tolist() == [2, 0, 1]


def test_arrays_are_not_copied():
    x, y = rng.normal(size=(2, 64, 20_000)).astype(np.float32)
    x.flags.writeable = False
    tracemalloc.start()
    hb.pair(x, y, 100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


@pytest.mark.parametrize(
    ("x", "y", "epsilon", "message"),
    [
        (np.ones((4, 2)), np.ones((4, 3)), 1, "only the number of points may differ"),
        (np.ones((2, 4, 2)), np.ones((3, 4, 2)), 1, "only the number of points may differ"),
        (np.ones((4, 3, 8, 8)), np.ones((4, 3, 8, 8)), 1, "flatten each image"),
        (np.ones((4, 2)), np.ones((5, 2)), 0, "epsilon: 0 needs two clouds of one size"),
        (np.ones((4, 2)), np.ones((4, 2)), -1, "epsilon: must be 0 or"),
        (np.ones((0, 2)), np.ones((4, 2)), 1, "x has no values"),
        ([[1, 2]], [[1, np.nan]], 1, "y: row 1, column 2"),
        ([["a"]], [[1]], 1, "x: needs real numbers"),
    ],
)
def test_bad_input_gets_a_clear_error(x, y, epsilon, message):
    with pytest.raises(ValueError, match=message):
        hb.pair(x, y, epsilon)


def test_batches_with_a_constant_corner_have_noise_of_their_own():
    batches = rng.normal(size=(4, 128, 16)) * (np.arange(16) > 0)
    assert (hb.pair(*batches[:2], 1e4) == hb.pair(*batches[2:], 1e4)).mean() < 0.1


def test_the_assignment_is_exact_at_a_tiny_scale_and_within_a_tight_cluster():
    x, y = rng.normal(size=(2, 128, 128))
    assert (hb.pair(1e-170 * x, 1e-170 * y, 0) == hb.pair(x, y, 0)).all()
    tight = np.arange(128) % 8 > 0
    for cloud in (x, y):
        cloud[:-1][tight[:-1]] = 5 + 1e-3 * cloud[:-1][tight[:-1]]
    y[~tight], y[-1] = x[~tight] + 0.1, x[-1] + 0.1
    x, y = x.astype(np.float32), y.astype(np.float32)
    assert (hb.pair(x, y, 0) == hb.pair(x.astype(float), y.astype(float), 0)).all()
