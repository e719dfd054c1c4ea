"""The bootstrap, executors, and courses from bridges."""

import io
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from multiprocessing import get_context

import distributed
import hermite_bridge as hb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def sample(seed, count=150):
    rng, day = np.random.default_rng(seed), np.repeat([0, 0.1, 0.3], count)
    frame = pd.DataFrame(rng.normal(size=(3 * count, 2)) + day[:, None], columns=["x", "y"])
    return frame.assign(day=day, kind=np.where(frame.x > 0.3, "b", "a"))


def fit(frame, **options):
    return hb.fit_course(frame, "day", label_column="kind", **options)


def test_an_interval_is_as_wide_as_tables_vary_between_samples():
    tables = [fit(sample(seed), epsilon=0.3).transitions().probabilities for seed in range(200)]
    truth, width = np.mean(tables, 0), 2 * 1.96 * np.std(tables, 0)
    found = [fit(sample(k), epsilon=0.3).transitions(bootstrap=100) for k in range(200, 240)]
    assert_allclose(np.mean([it.high - it.low for it in found], 0), width, rtol=0.15)
    assert np.mean([(it.low < truth) & (truth < it.high) for it in found]) > 0.87


@contextmanager
def dask():
    cluster = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(host="127.0.0.1", **cluster) as client:
        yield client.get_executor()


@pytest.mark.parametrize(
    "pool", [ThreadPoolExecutor, lambda: ProcessPoolExecutor(2, get_context("spawn")), dask]
)
def test_an_executor_changes_no_byte(pool):
    frame = sample(0).assign(rate=np.linspace(0.5, 2, 450))
    relaxed = {"unbalanced": 0.9, "growth_rates": "rate", "threads": 1}
    settings = [
        relaxed,
        {"process": "learn"},
        {"degree": 3, "epsilon": 2},
        {"potential": "mixture"},
    ]
    with pool() as executor:
        for options in settings[::-1]:
            here, there = (
                fit(frame, columns=["x", "y"], executor=it, **options) for it in (None, executor)
            )
            assert pickle.dumps(here) == pickle.dumps(there)
        tables = [here.transitions(bootstrap=70, seed=5, executor=it) for it in (None, executor)]
        assert_array_equal([tables[0].low, tables[0].high], [tables[1].low, tables[1].high])
        with pytest.raises(hb.NotConvergedError, match=r"from time 0 to 0\.1"):
            fit(sample(0), max_iterations=1, tolerance=1e-9, executor=executor)


def test_the_command_line_draws_the_same_resamples(hbridge):
    course = fit(sample(0))
    course.save("m")
    ours = course.transitions(reverse=True, bootstrap=40, seed=2)
    theirs = pd.read_csv(io.StringIO(hbridge("transitions m --reverse --bootstrap 40 --seed 2")))
    for name, values in [("estimate", ours.probabilities), ("low", ours.low), ("high", ours.high)]:
        assert_allclose(theirs[theirs.statistic == name][["a", "b"]], values)
    assert not np.allclose(ours.low, course.transitions(reverse=True, bootstrap=40).low)
    with pytest.raises(ValueError, match="at least 39"):
        course.transitions(bootstrap=10)


def test_a_course_from_bridges_is_the_course_of_their_snapshots():
    frame, options = sample(0).rename(index="c{}".format), {"epsilon": 0.3, "tolerance": 1e-9}
    days = [part.drop(columns="day") for _, part in frame.groupby("day")]
    bridges = [hb.fit(*pair, label_column="kind", **options) for pair in pairwise(days)]
    joined = pickle.loads(pickle.dumps(hb.Course.from_bridges(bridges, times=[0, 0.1, 0.3])))
    whole = fit(frame, **options)
    pd.testing.assert_frame_equal(joined.fates(), whole.fates(), atol=1e-7)
    assert_allclose(joined.drift(days[1], 0.2), whole.drift(days[1], 0.2), atol=1e-6)
    assert hb.Course.from_bridges(bridges).times == [0, 1, 2]
    for parts, times, words in [
        (bridges[::-1], None, "does not start on"),
        ([bridges[0], hb.fit(days[1][::-1], days[2])], None, "in the same order"),
        ([bridges[0], hb.fit(days[1][:-1], days[2])], None, "number of points"),
        (bridges, [0, 1], "2 times for 3"),
        ([], None, "no bridges"),
    ]:
        with pytest.raises(ValueError, match=words):
            hb.Course.from_bridges(parts, times)


def test_a_course_from_bridges_never_takes_its_order_for_that_of_the_data(tmp_path):
    plain = sample(0).sample(frac=1, random_state=0).reset_index(drop=True)
    for frame in (plain, plain.rename(index="c{}".format)):
        days = [part for _, part in frame.assign(rate=2.0).groupby("day")]
        options = {"columns": ["x", "y"], "epsilon": 0.3, "tolerance": 1e-9}
        joined = hb.Course.from_bridges(hb.fit(*pair, **options) for pair in pairwise(days))
        whole = fit(frame, **options)
        assert_allclose(frame.join(joined.fates(frame.kind)).a, whole.fates().a, atol=1e-7)
        new = whole.fates(starts=frame, at_time=0.1)
        assert_allclose(new, whole.fates().loc[new.index], atol=1e-9)
    assert joined.paths().end_rows is None
    with pytest.raises(ValueError, match="does not know the order"):
        joined.fates(frame.kind.to_numpy())
    with pytest.raises(ValueError, match="does not know the order"):
        joined.drivers(frame[["x"]].to_numpy(), joined.fates(frame.kind).a)
    with pytest.raises(ValueError, match="growth rates ran for 1"):
        hb.Course.from_bridges([hb.fit(*days[:2], growth_rates="rate", **options)], [0, 0.1])

    half = fit(plain[::2])
    half.save(tmp_path / "m")
    assert hb.load(tmp_path / "m").fates().equals(half.fates())
