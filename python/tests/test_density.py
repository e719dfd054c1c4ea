"""The Hermite density, and new starts under default settings."""

import pickle
import warnings

import hermite_bridge as hb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import sqrtm

pytestmark = pytest.mark.filterwarnings("error")


def normal(count, dim, seed):
    return np.random.default_rng(seed).normal(size=(count, dim))


def bent(count, dim, seed):
    y = normal(count, dim, seed)
    y[:, 1] = 0.6 * y[:, 1] + 0.3 * y[:, 0] ** 2
    return y


def fit(x, y, **options):
    return hb.fit(x, y, potential="hermite-density", **options)


def gaussian_slope(x, y, epsilon):
    """Of E[Y | X], between the normal laws of two samples (Janati et al., 2020)."""
    a, b, identity = np.cov(x.T), np.cov(y.T), np.eye(x.shape[1])
    root = sqrtm(a)
    cross = root @ sqrtm(4 * root @ b @ root + epsilon**2 * identity) @ np.linalg.inv(root)
    return np.linalg.solve(a, (cross - epsilon * identity) / 2)


@pytest.mark.parametrize("dim", [2, 3, 5])
def test_between_normal_laws_it_is_the_closed_form(dim):
    x, y = (
        normal(20_000, dim, k) @ (np.eye(dim) + 0.2 * normal(dim, dim, k + 2)) + 5 * k
        for k in (0, 1)
    )
    bridge, starts = fit(x, y, epsilon=0.7, degree=2), x[:50]
    expected = y.mean(0) + (starts - x.mean(0)) @ gaussian_slope(x, y, 0.7)
    assert_allclose(bridge.destination(starts), expected, atol=0.02)
    back = x.mean(0) + (y[:50] - y.mean(0)) @ gaussian_slope(y, x, 0.7)
    assert_allclose(bridge.destination(y[:50], reverse=True), back, atol=0.02)


def test_a_thin_axis_keeps_its_drift_and_its_width_near_the_end():
    x, y = normal(2000, 3, 0), normal(2000, 3, 1) * [1, 1, 0.033]
    bridge, points = fit(x, y, epsilon=0.11, degree=2), np.outer([0.05, 0.15, 0.4], [0, 0, 1])
    for left in 0.1, 0.03:
        kept = 1 / (1 + left * 0.11 * (1 / 0.033**2 - 1 / 0.11))
        expected = (kept - 1) * points[:, 2] / left
        assert_allclose(bridge.drift(points, 1 - left)[:2, 2], expected[:2], rtol=0.05)
    assert np.abs(bridge.sample(1, starts=points, from_time=0.9, n=300)[:, 2]).max() < 0.2


@pytest.mark.parametrize("seed", range(4))
def test_the_outermost_starts_end_near_a_target_with_short_tails(seed):
    x, y = normal(600, 2, seed), 0.4 * normal(600, 2, seed + 10)
    y[:, 0] += np.tile([-2.5, 2.5], 300)
    bridge = fit(x, y)
    starts = np.vstack([x, [[-4, 0], [-3.5, 0], [3.5, 0], [4, 0]]])
    assert np.abs(bridge.destination(starts)[:, 0]).max() < np.abs(y[:, 0]).max() + 0.5


def test_uneven_source_weights_give_the_errors_that_fresh_samples_show():
    def one(seed):
        x, y = normal(600, 1, 2 * seed), normal(2000, 1, 2 * seed + 1)
        bridge = fit(x, y, epsilon=1, degree=2, source_weights=np.exp(0.8 * x[:, 0]))
        return np.ravel(bridge.destination([[0.8]], standard_error=True))

    with warnings.catch_warnings(action="ignore"):
        ends, errors = np.transpose([one(seed) for seed in range(200)])
    assert np.sqrt((errors**2).mean()) == pytest.approx(ends.std(), rel=0.15)


def test_the_coefficients_give_the_drift_and_the_ends_at_any_time():
    x, y = normal(2000, 2, 0), bent(2000, 2, 1) + 1
    bridge, point = fit(x, y, epsilon=0.4, degree=4), np.array([[1.3, 1.1]])
    own = bridge.coefficients
    assert own.standard_errors.shape == own.values.shape == (14,)
    for time in 0, 0.5, 0.97, 0.99999:
        variance = 0.4 * (1 - time)
        offsets = np.stack(np.meshgrid(*[np.linspace(-7, 7, 201)] * 2), -1).reshape(-1, 2)
        nodes = point + offsets * variance**0.5
        z = (nodes - own.centre) @ own.whitening.T
        tables = np.polynomial.hermite_e.hermevander(z, 4) / np.sqrt([1, 1, 2, 6, 24])
        logs = (tables[:, 0, own.indices[:, 0]] * tables[:, 1, own.indices[:, 1]]) @ own.values
        masses = np.exp(logs - logs.max() - (offsets**2).sum(1) / 2)
        mean = np.average(nodes, 0, masses)
        assert_allclose(bridge.drift(point, time)[0], (mean - point[0]) / (1 - time), atol=2e-3)
        ends = bridge.sample(1, starts=point, from_time=time, n=40_000)
        assert len(np.unique(ends[:, 0])) == len(ends)
        assert_allclose(ends.mean(0), mean, atol=0.02 * variance**0.5)
        assert_allclose(ends.var(0), np.diag(np.cov(nodes.T, aweights=masses)), rtol=0.03)


@pytest.mark.parametrize("dim", [2, 4])
def test_under_a_process_both_samplers_reach_the_target_and_the_drift_is_the_mixtures(dim):
    process = {"drift": np.triu(np.ones((dim, dim)), 1) * 0.6 - 0.5 * np.eye(dim)}
    x, y = normal(3000, dim, 0), normal(3000, dim, 1) * np.linspace(0.6, 1.2, dim) + 1
    bridge = fit(x, y, epsilon=0.6, process=process, degree=2)
    mixture = hb.fit(x, y, epsilon=0.6, process=process, potential="mixture", components=1)
    places = bridge.sample(0.6, n=100)
    assert_allclose(bridge.drift(places, 0.6), mixture.drift(places, 0.6), atol=0.15)
    halfway = bridge.sample(0.5)
    for ends in (
        bridge.sample(1, method="euler", steps=30),
        bridge.sample(1, starts=halfway, from_time=0.5),
    ):
        assert_allclose(np.cov(ends.T), np.cov(y.T), atol=0.12)
        assert_allclose(ends.mean(0), y.mean(0), atol=0.06)


def test_weights_count_and_widen_the_errors():
    x, y = normal(3000, 2, 0), normal(3000, 2, 1)
    weights = np.exp(0.7 * y[:, 0])
    plain, tilted = fit(x, y, epsilon=1), fit(x, y, epsilon=1, target_weights=weights)
    assert_allclose(tilted.sample(n=20_000).mean(0), np.average(y, 0, weights), atol=0.03)
    errors = [it.destination(x[:200], standard_error=True)[1].mean() for it in (plain, tilted)]
    assert errors[1] > 1.1 * errors[0]


def test_a_model_without_points_is_small_and_gives_the_same_paths(tmp_path):
    x, y = normal(2000, 2, 0), bent(2000, 2, 1)
    whole, bare = (fit(x, y, epsilon=1, degree=12, without_points=it) for it in (False, True))
    bare.save(tmp_path / "m")
    assert (tmp_path / "m").stat().st_size < 50_000
    for model in hb.load(tmp_path / "m"), pickle.loads(pickle.dumps(whole)):
        assert_array_equal(model.sample(starts=x[:99]), whole.sample(starts=x[:99]))
        assert_array_equal(model.drift(y[:9], reverse=True), whole.drift(y[:9], reverse=True))
    assert bare.coefficients.standard_errors is None
    with pytest.raises(ValueError, match="without its points"):
        bare.drift(x[:9], standard_error=True)


def test_the_threads_change_no_byte():
    models = [fit(normal(5000, 4, 0), bent(5000, 4, 1), threads=it) for it in (1, 3)]
    assert sorted(models[0].report["blocks"]["sizes"]) == [1, 1, 2]
    assert_array_equal(models[0].coefficients.values, models[1].coefficients.values)
    assert_array_equal(models[0].sample(), models[1].sample())


def test_a_course_passes_its_snapshots():
    days = [bent(1000, 2, day) + day for day in range(3)]
    cells = pd.DataFrame(np.vstack(days), columns=["x", "y"]).assign(day=np.repeat(range(3), 1000))
    course = hb.fit_course(cells, "day", potential="hermite-density")
    assert_allclose(course.sample([1, 2], n=5000).mean(1), np.mean(days[1:], 1), atol=0.05)
    assert course.drift(days[1][:5], 1.5, standard_error=True)[1].min() > 0
    assert len(course.coefficients) == 2 and "<svg" in course.plot()


def test_a_constant_column_stays():
    ends = fit(normal(500, 3, 0), bent(500, 3, 1) * [1, 1, 0] + 5).sample()
    assert_allclose(ends[:, 2], 5, atol=1e-5)


def test_what_the_class_cannot_hold_is_named():
    rng, x = np.random.default_rng(0), normal(1500, 4, 0)
    with pytest.warns(RuntimeWarning, match="counts.*sinkhorn"):
        fit(x[:, :2], rng.poisson(3, (1500, 2)).astype(float))
    with pytest.warns(RuntimeWarning, match="across the blocks.*mixture"):
        fit(x, normal(1500, 4, 1) * rng.choice([0.4, 1.5], (1500, 1)), epsilon=1, degree=4)
    with pytest.raises(ValueError, match="no lattice.*mixture"):
        fit(x[:, :2], x[:, 2:], epsilon=1e-6)
    with pytest.raises(ValueError, match="at most 64"):
        fit(normal(99, 65, 0), normal(99, 65, 1))
    with pytest.raises(ValueError, match="hermite-density"):
        hb.fit(x, x).drift(x, standard_error=True)


@pytest.fixture(scope="module")
def wide():
    """A bridge in 64 dimensions whose mean end is 0.8x + 1."""
    x, other = normal(2000, 64, 0), normal(2000, 64, 1)
    return x, 0.8 * other + 1 + (0.8 * 0.1) ** 0.5 * normal(2000, 64, 2), normal(200, 64, 3)


def test_new_starts_take_a_mixture_where_that_is_better_and_fitted_points_do_not(wide, tmp_path):
    x, y, new = wide
    bridge, both = (
        hb.fit(x, y, epsilon=0.1),
        np.vstack([new, np.char.mod("%.6g", x[:50]).astype(float)]),
    )
    bridge.save(tmp_path / "before")

    def error(ends):
        return ((ends[:200] - 0.8 * new - 1) ** 2).mean() / y.var()

    with pytest.warns(RuntimeWarning, match='end_law="points"'):
        ends = bridge.destination(both)
        drawn = [bridge.sample(starts=both, method=it) for it in ("exact", "euler")]
        alone = hb.load(tmp_path / "before").destination(new[:1])
    on_points = bridge.destination(both, end_law="points")
    assert error(ends) < 0.02 and error(on_points) > 0.5
    assert_allclose(alone, ends[:1], atol=1e-9)
    assert_array_equal(ends[200:], on_points[200:])
    assert_array_equal(bridge.destination(x[:50]), bridge.destination(x[:50], end_law="points"))
    assert_allclose(bridge.drift(both), on_points - both, atol=1e-9)
    with pytest.warns(RuntimeWarning, match='end_law="learned"'):
        for own, method in zip(drawn, ("exact", "euler"), strict=True):
            old = bridge.paths(starts=both, method=method)
            assert_array_equal(old.positions, y[old.ends])
            assert_array_equal(own[200:], old.positions[200:])
            assert error(own) == pytest.approx(0.08 / y.var(), abs=0.02)
    bridge.save(tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()


def test_a_named_class_a_relaxed_fit_and_the_plane_keep_the_points(wide):
    x, y, new = wide
    for options in {"potential": "sinkhorn"}, {"unbalanced": 0.99, "epsilon": 2}:
        bridge = hb.fit(x, y, **options)
        assert_array_equal(bridge.destination(new), bridge.destination(new, end_law="points"))
    with pytest.raises(ValueError, match="relaxed"):
        bridge.destination(new, end_law="learned")
    planar, starts = hb.fit(x[:, :2], y[:, :2]), new[:, :2]
    assert np.isin(planar.sample(starts=starts), y).all()
    assert not np.isin(planar.sample(starts=starts, end_law="learned"), y).any()


def test_in_a_course_new_starts_stay_new_in_both_directions():
    days = [normal(600, 30, day) + day for day in range(3)]
    course = hb.fit_course(np.vstack(days), np.repeat(range(3), 600), epsilon=0.2)
    new = normal(100, 30, 9)
    with pytest.warns(RuntimeWarning, match="learned mixture"):
        later = course.sample(2, starts=new, from_time=0)
        earlier = course.sample(0, starts=new + 2, from_time=2, reverse=True)
    assert ((later - new - 2) ** 2).mean() < 0.5 and ((earlier - new) ** 2).mean() < 0.5
