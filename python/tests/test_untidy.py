"""Data as AnnData, SeuratDisk and pandas hand it over; forks; and too little memory."""

import subprocess
import sys
from pathlib import Path

import anndata
import cellrank
import hermite_bridge as hb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

CASES = Path(__file__).parents[2] / "tests/fixtures/cases"


def read(name):
    return anndata.read_h5ad(CASES / name)


@pytest.mark.parametrize("is_category", [False, True])
def test_cellrank_takes_float32_days_and_cells_in_any_order(is_category):
    cells = read("cellrank-float32-days/cells.h5ad")
    days = cells.obs.day.astype("category")
    course = hb.fit_course(cells, days if is_category else "day")
    assert course.times == [6.5, 7.2, 8.1]
    for pair in (6.5, 7.2), next(iter(course.couplings())):
        assert course.coupling(pair).shape == (8, 8)
    cells.obs["day"] = days
    cells = cells[cells.obs_names.sort_values()].copy()
    kernel = cellrank.kernels.RealTimeKernel(cells, "day", course.couplings())
    matrix = kernel.compute_transition_matrix(self_transitions="diagonal").transition_matrix
    kinds = cells.obs.type.to_numpy()
    assert (matrix.toarray() * (kinds[:, None] == kinds)).sum(axis=1).min() > 0.99


def test_each_gradient_has_the_columns_of_its_own_frame():
    a, b = (pd.read_csv(CASES / f"gradient-column-order/{name}.csv") for name in "ab")
    _, of_a, of_b = hb.distance_and_gradients(a, b, epsilon=0.1)
    _, _, in_order = hb.distance_and_gradients(a, b[a.columns], epsilon=0.1)
    assert_allclose(of_b, in_order[:, ::-1])
    assert abs(of_a[:, 0]).min() > 100 * abs(of_a[:, 1]).max()


def test_raw_and_subsets_serve_as_values():
    cells = read("raw-and-subsets-python/cells.h5ad")
    course = hb.fit_course(cells, "day", label_column="type")
    fate, genes, early = course.fates()["neuron"], cells.raw.to_adata(), cells[cells.obs.day < 7]
    for ask in course.drivers, course.trends:
        assert_frame_equal(ask(cells.raw, fate), ask(genes, fate))
    assert_frame_equal(*(course.interpolate(it, 1).to_df() for it in (cells.raw, genes)))
    assert_frame_equal(course.drivers(cells, fate[early.obs_names]), course.drivers(early, fate))
    assert_frame_equal(course.trends(early, fate), course.trends(cells, fate[early.obs_names]))
    assert_frame_equal(course.fates(cells.obs.type[cells.obs.day == 7]), course.fates())


def test_the_genes_of_seuratdisk_go_by_their_names():
    cells, reordered = (read(f"seuratdisk-genes-python/{it}.h5ad") for it in ("cells", "reordered"))
    assert hb.distance(cells, reordered, "w2", embedding="X", time_column="none") < 1e-6
    course = hb.fit_course(cells, "day", label_column="type")
    assert course.drivers(cells, "neuron").index[0] == "Tubb3"
    assert "Tubb3" in course.trends(cells, course.fates()["neuron"])


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda: hb.fit_course(read("r-missing-integer-day/cells.h5ad")), "day: .* missing"),
        (lambda: hb.fit_course(read("pca-on-raw-counts/counts.h5ad"), pca=5), 'normalise="counts"'),
        (lambda: hb.fit_course(read("pca-of-each-day/joined.h5ad")), "each time apart"),
        (lambda: hb.distance(*(np.load(CASES / f"histograms/{it}.npy") for it in "ab")), "weights"),
    ],
)
def test_data_in_memory_is_refused_as_its_file_is(ask, words):
    with pytest.raises(ValueError, match=words):
        ask()


def test_axes_that_differ_are_noticed_after_cells_were_filtered():
    days = [read(f"pca-of-each-day/day{day}.h5ad")[3:] for day in (0, 2)]
    with pytest.raises(ValueError, match="each time apart"):
        hb.fit_course(days, times=[0, 2])


def test_counts_are_normalised_as_scanpy_does():
    counts, logs = (read(f"pca-on-raw-counts/{it}.h5ad") for it in ("counts", "normalised"))
    ours, theirs = hb.fit_course(counts, pca=5, normalise="counts"), hb.fit_course(logs, pca=5)
    assert_allclose(ours.coupling(mass=1).toarray(), theirs.coupling(mass=1).toarray(), atol=1e-5)


def run(script):
    script = f"import os, resource, numpy as np, hermite_bridge as hb\n{script}"
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, timeout=60, check=True
    ).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_model_with_a_process_loads_again_in_a_forked_worker(tmp_path):
    script = f"""
a, b = np.random.default_rng(0).normal(size=(2, 6000, 2))
hb.fit(a, b, process={{"drift": [[0, 1], [0, -1]], "noise": [1, 2]}}).save({str(tmp_path / "m")!r})
hb.load({str(tmp_path / "m")!r})
if os.fork() == 0:
    import signal; signal.alarm(30)
    print(hb.load({str(tmp_path / "m")!r}).sample().shape, flush=True)
    os._exit(0)
os.wait()
"""
    assert run(script).strip() == b"(6000, 2)"


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory")
@pytest.mark.parametrize("shape", [(6_000_000, 10), (6_000_000, 1), (14_000_000, 10)])
def test_too_little_memory_raises_with_the_amount(shape):
    script = f"""
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
try:
    hb.fit(*np.zeros((2, *{shape})), threads=2)
except MemoryError as error:
    print(error)
"""
    assert b"MB more" in run(script)
