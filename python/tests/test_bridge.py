import json
import multiprocessing
import os
import pickle
import signal
import threading
import time

import hermite_bridge as hb
import numpy as np
import ot
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal


@pytest.mark.parametrize("potential", ["auto", "hermite", "log-hermite", "mlp", "sinkhorn"])
def test_models_and_numbers_are_those_of_the_command_line(clouds, hbridge, potential):
    np.save("a.npy", clouds[0])
    np.save("b.npy", clouds[1])
    report = json.loads(
        hbridge(f"fit a.npy b.npy --epsilon 1 --potential {potential} -o theirs --json")
    )
    bridge = hb.fit(*clouds, epsilon=1, potential=potential)
    bridge.save("ours")
    assert open("ours", "rb").read() == open("theirs", "rb").read()
    assert bridge.report | {"seconds": 0} == report | {"seconds": 0}

    bridge = hb.load("theirs")
    hbridge("sample ours --time 0.3,0.8 --seed 7 -n 200 --method euler --reverse -o out.npy")
    assert_array_equal(
        bridge.sample([0.3, 0.8], seed=7, n=200, method="euler", reverse=True), np.load("out.npy")
    )
    hbridge("sample ours --from b.npy -o out.npy")
    assert_array_equal(bridge.sample(starts=clouds[1]), np.load("out.npy"))
    for what in ("drift", "destination", "log-potential"):
        hbridge(f"eval ours a.npy --what {what} --time 0.5 -o out.npy")
        ours = getattr(bridge, what.replace("-", "_"))(clouds[0], 0.5)
        assert_array_equal(ours, np.load("out.npy").squeeze())


def test_push_and_pull_are_pots_plan_at_twice_epsilon(clouds):
    a, b = np.linspace(1, 2, 120) / 180, np.linspace(3, 1, 150) / 300
    plan = ot.sinkhorn(a, b, ot.dist(*clouds), 2 * 0.3, stopThr=1e-14)
    bridge = hb.fit(
        *clouds,
        epsilon=0.3,
        source_weights=a,
        target_weights=7 * b,
        potential="sinkhorn",
        tolerance=1e-10,
    )
    assert_allclose(a[:, None] * bridge.pull(np.eye(150)), plan, atol=1e-11)
    assert_allclose(bridge.push(clouds[0][:, 0]), plan.T @ clouds[0][:, 0] / b, atol=1e-8)


def test_exact_distances_are_pots(clouds):
    a = np.linspace(1, 2, 120) / 180
    for metric, cost, power in (("w1", "euclidean", 1), ("w2", "sqeuclidean", 0.5)):
        expected = ot.emd2(a, [], ot.dist(*clouds, cost)) ** power
        assert hb.distance(*clouds, metric, source_weights=a) == pytest.approx(expected, abs=1e-11)


def test_any_real_array_in_any_layout_gives_the_same_paths(clouds):
    whole = np.round(20 * clouds[0])
    expected = hb.fit(whole, clouds[1]).sample(0.5)
    strided = np.repeat(whole, 2, axis=0)[::2]
    for variant in (
        whole.astype(">f4"),
        whole.astype("i2"),
        np.asfortranarray(whole),
        strided,
        whole.tolist(),
    ):
        assert_array_equal(hb.fit(variant, clouds[1]).sample(0.5), expected)
    assert hb.fit([0, 1], [2, 3]).sample([0.5]).shape == (1, 2, 1)


def test_frames_are_matched_by_name(clouds):
    source = pd.DataFrame(clouds[0], columns=["x", "y"]).assign(name="cell", mass=2.0)
    target = pd.DataFrame(clouds[1], columns=["x", "y"])[["y", "x"]]
    assert_array_equal(
        hb.fit(source, target, source_weights="mass").sample(), hb.fit(*clouds).sample()
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"source": [[0.0, np.nan]]}, "source: row 1, column 2"),
        ({"source": np.zeros((3, 5))}, "5 unnamed"),
        ({"source": np.zeros((0, 2))}, "no points"),
        ({"source": np.ones((3, 2), complex)}, "real numbers"),
        ({"source": np.ma.masked_equal([[0, 1]], 0)}, "masked"),
        ({"source_weights": [1, 2]}, "2 values for 120"),
        ({"epsilon": -1}, "epsilon"),
        ({"epsilon": 1, "sigma": 1}, "not both"),
        ({"potential": "spline"}, "log-hermite"),
        ({"degree": -1}, "degree"),
        ({"max_iterations": 0}, "max_iterations"),
        ({"unbalanced": 1.5}, "unbalanced"),
        ({"threads": 0}, "threads"),
    ],
)
def test_bad_input_is_a_value_error_that_names_it(clouds, change, message):
    with pytest.raises(ValueError, match=message):
        hb.fit(**{"source": clouds[0], "target": clouds[1], **change})


def test_other_failures_have_their_own_kinds(clouds, tmp_path):
    with pytest.raises(hb.NotConvergedError, match="marginal error"):
        hb.fit(*clouds, epsilon=1e-3, max_iterations=2)
    with pytest.raises(TypeError, match="epsilom"):
        hb.fit(*clouds, epsilom=1)
    with pytest.warns(RuntimeWarning, match="marginal error"):
        hb.fit(*clouds, degree=0)
    with pytest.raises(FileNotFoundError):
        hb.load(tmp_path / "absent")


def test_pickling_repr_and_pictures(clouds):
    bridge = hb.fit(*clouds, epsilon=0.5, potential="sinkhorn")
    assert_array_equal(pickle.loads(pickle.dumps(bridge)).sample(0.5), bridge.sample(0.5))
    assert repr(bridge).startswith(
        "Bridge(120 to 150 points, dimension=2, potential='sinkhorn', epsilon=0.5"
    )
    assert "marginal error" in str(bridge) and "t = 0.25" in bridge.plot()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_sample(clouds):
    bridge = hb.fit(*clouds)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(bridge.sample).get(60), bridge.sample())


def test_another_thread_runs_and_interrupts_an_endless_fit_that_shows_progress(clouds, capsys):
    threads_before = set(os.listdir("/proc/self/task"))
    # The timer can fire only if the fit has released the GIL.
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        hb.fit(*clouds, potential="mlp", steps=10_000_000, progress=True, threads=1)
    assert "mlp, iteration" in capsys.readouterr().err
    deadline = time.monotonic() + 60
    while set(os.listdir("/proc/self/task")) - threads_before:
        assert time.monotonic() < deadline, "the abandoned fit is still running"
        time.sleep(0.01)
    assert hb.fit(*clouds, threads=1).report["marginal_error"] <= 0.01


def test_paths_name_their_starts(clouds):
    positions, starts = hb.fit(*clouds, epsilon=1, unbalanced=0.5).paths(time=0)
    assert_allclose(positions, clouds[0][starts])


def test_a_seed_repeats_and_none_or_a_generator_does_not(clouds):
    bridge = hb.fit(*clouds, sigma=0.5, seed=None)
    assert_array_equal(bridge.sample(0.5), hb.fit(*clouds, sigma=0.5).sample(0.5, seed=np.int32(0)))
    assert not np.any(bridge.sample(0.5, seed=None) == bridge.sample(0.5, seed=None))
    rng, again = np.random.default_rng(1), np.random.default_rng(1)
    first, second = bridge.sample(0.5, seed=rng), bridge.sample(0.5, seed=rng)
    assert_array_equal(first, bridge.sample(0.5, seed=again))
    assert not np.any(first == second)
    with pytest.raises(ValueError, match="seed"):
        bridge.sample(seed=0.5)


def test_a_start_saves_iterations(clouds):
    x, y = clouds
    first = hb.fit(x, y, epsilon=0.01, potential="sinkhorn")
    again = hb.fit(x + 1e-5, y, epsilon=0.01, potential="sinkhorn", start=first)
    assert again.report["iterations"] < first.report["iterations"] / 2
    assert again.report["marginal_error"] <= 0.001
    with pytest.raises(ValueError, match="start"):
        hb.fit(x, y, start=y)
