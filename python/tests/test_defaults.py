"""Answers under default settings, beside converged ones and the data's own shape."""

import os
import pickle
import pty
import subprocess
from itertools import pairwise

import hermite_bridge as hb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def clusters(sizes, rng):
    centres = np.repeat([[0, 0], [6, 0], [3, 6]], sizes, axis=0)
    return rng.normal(centres, 0.7), np.repeat(["a", "b", "rare"], sizes)


@pytest.mark.parametrize("seed", [0, 1])
def test_questions_after_the_fit_have_the_converged_plan_s_answers(seed):
    rng = np.random.default_rng(seed)
    (x, early), (y, late) = clusters([5000, 4985, 15], rng), clusters([4990, 4985, 25], rng)
    labels = np.r_[early, late]
    coarse = np.where(labels == "b", "b", "a")
    usual, exact = (hb.Course.from_bridges([hb.fit(x, y, tolerance=it)]) for it in (None, 1e-10))
    unconverged = usual.coupling(mass=1 - 1e-6) @ (late == "rare") * len(x)
    assert np.abs(unconverged - exact.pull(late == "rare")).max() > 0.03
    questions = [
        lambda it: it.transitions(labels=labels, reverse=True).probabilities,
        lambda it: it.transitions(labels=labels, per_point=True).probabilities,
        lambda it: it.transitions(labels=coarse, per_point=True, reverse=True).probabilities,
        lambda it: it.fates(labels),
        lambda it: it.fates(labels, starts=x),
        lambda it: it.pull(late == "rare"),
        lambda it: it.push(early == "a"),
        lambda it: it.push(labels == "a"),
        lambda it: it.trace(labels == "rare", 1).groupby(labels).sum(),
    ]
    answers = [ask(usual) for ask in questions]
    for ask, answer in zip(questions, answers, strict=True):
        assert_allclose(answer, ask(exact), atol=0.005)
    # No answer depends on what was asked before it, or on a file in between.
    assert_array_equal(questions[0](usual), answers[0])
    assert_array_equal(questions[5](pickle.loads(pickle.dumps(usual))), answers[5])


def test_each_cell_s_fate_is_right_under_the_fit_s_own_coarse_labels():
    rng = np.random.default_rng(0)
    (x, early), (y, late) = clusters([5000, 4985, 15], rng), clusters([4990, 4985, 25], rng)
    frames = [
        pd.DataFrame(it, columns=["u", "v"]).assign(kind=labels == "b")
        for it, labels in [(x, early), (y, late)]
    ]
    usual, exact = (hb.fit(*frames, label_column="kind", tolerance=it) for it in (None, 1e-10))
    for reverse in (False, True):
        tables = (it.transitions(per_point=True, reverse=reverse) for it in (usual, exact))
        assert_allclose(*(it.probabilities for it in tables), atol=0.005)


def test_a_named_class_answers_with_its_own_plan(clouds):
    bridge = hb.fit(*clouds, potential="log-hermite", epsilon=0.5)
    assert_allclose(bridge.pull(clouds[1]), bridge.destination(clouds[0]), atol=1e-9)


def test_paths_have_no_noise_that_nobody_asked_for():
    rng = np.random.default_rng(0)
    x, y = rng.normal(0, [100, 1], (2, 2000, 2))
    bridge = pickle.loads(pickle.dumps(hb.fit(x, y)))
    assert_allclose(bridge.sample(time=0.5).std(0), [100, 1], rtol=0.1)
    assert_allclose(bridge.sample(time=0.5, smooth=True).std(0), [100, 1], rtol=0.1)
    epsilon = bridge.report["epsilon"]
    for noisy in [
        bridge.sample(time=0.5, interpolation="bridge"),
        bridge.sample(time=0.5, method="euler"),
        hb.fit(x, y, potential="sinkhorn").sample(time=0.5),
        hb.fit(x, y, epsilon=epsilon).sample(time=0.5),
    ]:
        assert noisy[:, 1].std() == pytest.approx(np.sqrt(epsilon / 4 + 0.5), rel=0.1)

    angles = rng.uniform(0, 2 * np.pi, (2, 2000))
    rings = np.stack([np.cos(angles), np.sin(angles)], -1) * rng.normal(1, 0.01, (2, 2000, 1))
    assert np.linalg.norm(hb.fit(*rings).sample(time=0.5), axis=1).std() < 0.03


@pytest.mark.parametrize(("dim", "gap"), [(2, 1e-2), (2, 1e-4), (10, 1e-3)])
def test_the_divergence_s_gradient_stays_right_as_the_clouds_come_to_agree(dim, gap):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, dim))
    y = x + gap * rng.normal(size=x.shape)
    epsilon = dim / 10
    usual = hb.distance_and_gradients(x, y, epsilon=epsilon)[1:]
    exact = hb.distance_and_gradients(x, y, epsilon=epsilon, tolerance=1e-11)[1:]
    for own, right in zip(usual, exact, strict=True):
        assert np.linalg.norm(own - right) < 0.01 * np.linalg.norm(right)


def test_joined_bridges_keep_their_own_noise_in_validation_and_in_a_file():
    days = np.random.default_rng(0).normal(size=(4, 300, 2)) + np.arange(4)[:, None, None]
    sigmas = [0.1, 3.0, 0.5]
    bridges = [hb.fit(*pair, sigma=it) for pair, it in zip(pairwise(days), sigmas, strict=True)]
    course = pickle.loads(pickle.dumps(hb.Course.from_bridges(bridges)))
    assert_allclose([it["epsilon"] for it in course.report["intervals"]], np.square(sigmas))
    own = course.validate()[0]
    assert "own noise" in own["method"]
    for gap, scores in enumerate(own["by_time"]):
        epsilon = np.square(sigmas[gap : gap + 2]).sum()
        assert scores == course.validate(epsilon=epsilon)[0]["by_time"][gap]

    same = hb.Course.from_bridges(hb.fit(*pair, sigma=0.5) for pair in pairwise(days))
    assert same.validate()[0] == hb.validate(days, sigma=0.5)[0]
    chosen = hb.Course.from_bridges(hb.fit(*pair) for pair in pairwise(days))
    assert chosen.report["interpolation"] == "matched"


@pytest.mark.parametrize(
    ("name", "values"), [("unbalanced", [0.9, 1.0]), ("process", [{"drift": -1}, {"drift": 1}])]
)
def test_joined_bridges_that_differ_pass_nothing_off_as_the_whole_course_s(name, values):
    days = np.random.default_rng(0).normal(size=(3, 100, 2))
    pairs = zip(pairwise(days), values, strict=True)
    course = hb.Course.from_bridges(hb.fit(*it, sigma=1, **{name: value}) for it, value in pairs)
    first, second = course.report["intervals"]
    assert name not in course.report and first[name] != second[name]
    with pytest.raises(ValueError, match=f"{name}.* differ"):
        course.validate()
    assert course.validate(**{name: values[0]})[0]["mean"]["w2"] < 1


def test_joined_processes_keep_their_own_noises():
    days = np.random.default_rng(0).normal(0, 0.1, (3, 1000, 1))
    pairs = zip(pairwise(days), [4, 16], strict=True)
    course = hb.Course.from_bridges(hb.fit(*it, process={"noise": q}) for it, q in pairs)
    assert_allclose([course.sample(time).std() for time in (0.5, 1.5)], [1, 2], rtol=0.1)


def test_a_course_is_no_start(clouds):
    with pytest.raises(ValueError, match="start: is a Course"):
        hb.fit(*clouds, start=hb.fit_course([*clouds, clouds[0]], times=[0, 1, 2]))


def test_a_terminal_is_told_which_distance_it_sees(clouds, hbridge):
    np.save("x.npy", clouds[0]), np.save("y.npy", clouds[1])
    reader, terminal = pty.openpty()
    subprocess.run([hbridge.program, "distance", "x.npy", "y.npy"], stdout=terminal, check=True)
    assert os.read(reader, 100).decode().split() == [
        "sliced-w1",
        *hbridge("distance x.npy y.npy").split(),
    ]
