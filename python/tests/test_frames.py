"""What only data in memory can do to a fit."""

from pathlib import Path

import anndata
import hermite_bridge as hb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse


@pytest.fixture(params=[list("abcd"), range(4), [7, 3, 9, 1]], ids=["text", "range", "shuffled"])
def cells(request):
    return pd.DataFrame({"x": [0.5, 10.5, 0.5, 10.5], "day": [0, 0, 1, 1]}, index=request.param)


def test_a_series_is_matched_by_its_index(cells):
    growth = pd.Series([9.0, 1, 1, 1], cells.index)
    for weights in (growth, growth[::-1], growth.to_numpy()):
        course = hb.fit_course(cells, "day", source_weights=weights)
        assert (course.paths(n=1000).starts == 0).sum() == 900
    assert_allclose(hb.fit_course(cells[["x"]], cells.day[::-1]).sample(0), [[0.5], [10.5]])
    with pytest.raises(ValueError, match="no value for the ID"):
        hb.fit_course(cells, "day", source_weights=growth.set_axis([21, 22, 20, 23]))


def test_pull_and_push_match_a_series_by_its_index(cells):
    course = hb.fit_course(cells, "day", epsilon=1)
    early, late = (cells.x[cells.day == day] for day in (0, 1))
    assert_allclose(course.pull(late[::-1]), [0.5, 10.5])
    assert_allclose(course.push(early[::-1].to_frame()), [[0.5], [10.5]])
    with pytest.raises(ValueError, match="values"):
        course.pull(late.set_axis(["p", "q"]))


def test_arrays_have_no_names_to_match(cells):
    course = hb.fit_course(cells[["x"]].to_numpy(), cells.day)
    assert_allclose(course.sample(0), [[0.5], [10.5]])


def test_numbers_of_dtype_object_are_coordinates_and_the_bridge_tells_its_columns(clouds):
    frames = [pd.DataFrame(cloud, columns=["u", "v"]).assign(kind="cell") for cloud in clouds]
    bridge = hb.fit(frames[0].astype({"v": object}), frames[1].astype({"u": str}))
    assert bridge.columns == ["u", "v"] and "not used: index, kind" in str(bridge)
    assert_array_equal(bridge.sample(0.5), hb.fit(*clouds).sample(0.5))


def test_masked_weights_are_refused(clouds):
    with pytest.raises(ValueError, match="row 2, .* missing"):
        hb.fit(*clouds, source_weights=np.ma.masked_equal(np.arange(120.0), 1))


def test_a_frame_is_evaluated_at_its_own_time():
    cells = pd.DataFrame({"x": [0.5, 1.5, 2.5, 3.5, 9.5, 10.5], "day": [0, 0, 1, 1, 2, 2]})
    course, middle = hb.fit_course(cells), cells[cells.day == 1]
    assert_array_equal(course.drift(middle), course.drift(middle[["x"]], time=1))
    assert course.drift(middle).min() > 6


def test_backed_anndata_fits():
    path = Path(__file__).parents[2] / "tests/fixtures/cases/anndata-small/in.h5ad"
    backed = hb.fit_course(anndata.read_h5ad(path, backed="r"), "day")
    assert_array_equal(backed.sample(0.5), hb.fit_course(path).sample(0.5))


def test_pca_of_a_matrix_too_large_to_be_dense_is_numpys():
    rng = np.random.default_rng(0)
    block = rng.normal(size=(4000, 40)) * 0.8 ** np.arange(40) @ rng.normal(size=(40, 40)) + 5
    genes = sparse.hstack([sparse.csr_array(block), sparse.csr_array((4000, 99_000))]).tocsr()
    days = np.arange(4000) % 2
    with pytest.raises(ValueError, match="pass pca"):
        hb.fit_course(genes, days)
    u, s, _ = np.linalg.svd(block - block.mean(0), full_matrices=False)
    scores = hb.fit_course(genes, days, pca=5).sample(0)
    assert_allclose(abs(scores), abs(u[::2, :5] * s[:5]), atol=1e-6)


def test_births_name_the_paths_that_broke(cells):
    cells = pd.concat([cells, cells.iloc[2:].assign(day=2)], ignore_index=True)
    course = hb.fit_course(cells, source_weights=[1, 1, 3, 1, 1, 1], epsilon=1)
    with pytest.warns(RuntimeWarning, match="from_time"):
        paths = course.paths([0, 1.01], n=400)
    jumped = np.flatnonzero(abs(paths.positions[1] - paths.positions[0]) > 5)
    assert len(jumped) > 50 and paths.births.tolist() == [[path, 1, 0] for path in jumped]


def test_a_series_of_the_frame_is_not_matched_to_its_column_of_ids():
    cells = pd.DataFrame({"id": [3, 2, 1, 0], "x": [0.5, 10.5, 0.25, 10.25]})
    days = pd.Series([0, 0, 0.1, 0.1], dtype=np.float32)
    assert_allclose(hb.fit_course(cells, days).sample(0), [[0.5], [10.5]])
    course = hb.fit_course(cells.assign(id=list("abcd")), days, epsilon=1)
    assert_allclose(course.pull(cells.x[2:]), [0.25, 10.25])
    assert course.drift(cells.assign(time=days), at_time=days[3], reverse=True).shape == (2, 1)
    assert_allclose(hb.fit(cells, cells, epsilon=1e-3).pull(cells.x), cells.x, atol=0.01)


def test_pca_and_partitions_in_parquet(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(8, 3))
    cells = pd.DataFrame({"vector": list(vectors), "day": ["day 0"] * 4 + ["day 2"] * 4})
    cells.to_parquet(tmp_path / "cells.parquet", partition_cols=["day"])
    course = hb.fit_course(tmp_path / "cells.parquet", pca=2)
    assert list(course.times) == [0, 2] and course.columns == ["PC1", "PC2"]
