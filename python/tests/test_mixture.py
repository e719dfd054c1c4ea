import pickle

import hermite_bridge as hb
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file
from scipy.special import softmax

RNG = np.random.default_rng(0)
SOURCE, STARTS = RNG.normal(size=(600, 2)), RNG.normal(size=(50, 2))
TARGET = RNG.normal(size=(600, 2)) @ [[1, 0.9], [0, 0.3]] + RNG.choice([-4, 6], (600, 1)) * [1, -1]


def test_the_model_file_holds_the_documented_law(tmp_path):
    bridge = hb.fit(SOURCE, TARGET, epsilon=2, potential="mixture")
    assert bridge.report["held_out"]["shape"] == "correlated" and "components=2" in repr(bridge)
    bridge.save(tmp_path / "m")
    it = {name.split(".")[-1]: values for name, values in load_file(tmp_path / "m").items()}
    x, r = (
        STARTS - it["origins"][0],
        np.sqrt(2) * np.einsum("ka,kai->ki", it["centres"], it["axes"]),
    )
    slopes = np.einsum("kai,ka,kaj,nj->nki", it["axes"], it["variances"], it["axes"], x)
    weights = softmax(it["log_weights"] + np.einsum("nki,ni->nk", slopes + 2 * r, x) / 4, axis=1)
    expected = it["origins"][1] + np.einsum("nk,nki->ni", weights, r + slopes)
    assert_allclose(bridge.destination(STARTS), expected, atol=1e-10)


def test_a_model_without_points_is_pickled_and_warns_of_strange_starts():
    whole = hb.fit(SOURCE, TARGET, potential="mixture", components=2)
    small = hb.fit(SOURCE, TARGET, potential="mixture", components=2, without_points=True)
    packed = pickle.dumps(small)
    assert len(packed) < SOURCE.nbytes
    assert_array_equal(pickle.loads(packed).sample(starts=STARTS), whole.sample(starts=STARTS))
    with pytest.warns(RuntimeWarning, match="never was"):
        small.sample(starts=100 * STARTS)
    with pytest.raises(ValueError, match="starts"):
        small.sample()
    with pytest.raises(ValueError, match="sinkhorn"):
        whole.pull(TARGET)


def test_repeated_rows_are_not_kept_as_cluster_means(tmp_path):
    source = np.repeat(SOURCE[:100], 20, axis=0)
    hb.fit(source, TARGET, potential="mixture", without_points=True).save(tmp_path / "m")
    centres = load_file(tmp_path / "m")["0.potential.support_centres"]
    assert np.abs(centres[:, None] - source).sum(2).min() > 1e-6


def test_an_outlier_moves_neither_the_fit_nor_its_risk():
    clean = hb.fit(SOURCE, TARGET, epsilon=2, potential="mixture")
    with pytest.warns(RuntimeWarning, match="leaves out 1 of the target's"):
        spoiled = hb.fit(SOURCE, np.r_[TARGET, [[1e6, 0]]], epsilon=2, potential="mixture")
    assert spoiled.report["risk"] == pytest.approx(clean.report["risk"])
