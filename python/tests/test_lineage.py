"""Couplings, fates and traces, against dense products of plans that NumPy makes."""

import io
import pickle

import anndata
import hermite_bridge as hb
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
from numpy.testing import assert_allclose

EPSILON = 0.3


@pytest.fixture
def frame():
    """Four days in no order, where some cells of each day have no weight."""
    rng = np.random.default_rng(0)
    day = rng.choice([0, 1, 3, 4], 200)
    frame = pd.DataFrame(rng.normal(size=(200, 2)) + day[:, None] / 4, columns=["x", "y"])
    weight = rng.uniform(0.5, 2, 200) * (np.arange(200) < 185)
    frame = frame.assign(day=day, kind=np.where(frame.y > 0.5, "up", "down"), w=weight)
    return frame.set_axis([f"c{k}" for k in rng.permutation(200)])


def fit(frame, tau=1.0, **options):
    options |= {"columns": ["x", "y"], "label_column": "kind", "weight_column": "w"}
    return hb.fit_course(frame, "day", epsilon=EPSILON, unbalanced=tau, tolerance=1e-9, **options)


def product(frame, days, tau):
    """Of the plans through `days`, each found by Sinkhorn's own iteration."""
    whole = None
    for pair in zip(days, days[1:], strict=False):
        first, second = (frame[frame.day == day] for day in pair)
        a, b = (part.w.to_numpy() / part.w.sum() for part in (first, second))
        x, y = (part[["x", "y"]].to_numpy() for part in (first, second))
        kernel, v = np.exp(-((x[:, None] - y) ** 2).sum(2) / (2 * EPSILON)), np.ones(len(y))
        for _ in range(5000):
            u = (kernel @ (b * v)) ** -tau
            v = (a * u @ kernel) ** -tau
        step = u[:, None] * kernel * v * b
        whole = a[:, None] * step if whole is None else whole @ step
    return whole / whole.sum()


@pytest.mark.parametrize("tau", [1.0, 0.8])
@pytest.mark.parametrize("days", [[1, 3], [0, 1, 3, 4]])
def test_a_coupling_is_the_product_of_the_plans_without_its_smallest_entries(frame, tau, days):
    course, exact, between = fit(frame, tau), product(frame, days, tau), (days[0], days[-1])
    assert_allclose(course.coupling(between, mass=1).toarray(), exact, atol=1e-9)
    sparse = course.coupling(between, mass=0.9)
    assert sparse.nnz < 0.8 * np.count_nonzero(exact)
    assert (sparse.sum(1) >= 0.9 * exact.sum(1) - 1e-9).all()
    assert (sparse.toarray() <= exact + 1e-9).all()


@pytest.mark.parametrize("tau", [1.0, 0.8])
def test_fates_and_traces_have_a_row_for_each_cell_in_the_order_of_the_data(frame, tau):
    course, labels = fit(frame, tau), pd.Series(np.where(frame.x > 1, "far", "near"), frame.index)
    fates = course.fates(labels.sample(frac=1, random_state=0), time=3)
    assert fates.index.equals(frame.index)
    assert fates[(frame.day == 4) | (frame.w == 0)].isna().all(axis=None)
    is_far, alive = (labels[frame.day == 3] == "far").to_numpy(), frame.w > 0
    trace = course.trace(labels == "far", 3)
    for days in ([0, 1, 3], [1, 3]):
        plan, own = product(frame, days, tau), frame.day == days[0]
        to_far, mass = (plan @ is_far)[alive[own]], plan.sum(1)[alive[own]]
        assert_allclose(fates.far[own & alive], to_far / mass, atol=1e-7)
        assert_allclose(trace[own & alive], to_far / to_far.sum(), atol=1e-8)
    onward = is_far @ product(frame, [3, 4], tau)
    assert_allclose(trace[frame.day == 4].fillna(0), onward / onward.sum(), atol=1e-8)
    assert_allclose(trace.groupby(frame.day).sum(), 1)
    assert trace.equals(course.trace(frame.index[(frame.day == 3) & (labels == "far")], 3))


def test_results_join_any_index_and_survive_saving(frame, tmp_path):
    expected = fit(frame).fates().to_numpy()
    numbers = 3 * np.arange(200)
    for index in (pd.RangeIndex(200), numbers, numbers[::-1], frame.index):
        own = frame.set_axis(index)
        course = fit(own)
        for fates in (course.fates(own.kind[::-1]), pickle.loads(pickle.dumps(course)).fates()):
            assert_allclose(own.join(fates)[["down", "up"]], expected)
    course.save(tmp_path / "m")
    assert hb.load(tmp_path / "m").fates(frame.kind.to_numpy()).equals(course.fates())

    cells = anndata.AnnData(obs=frame, obsm={"X_pca": frame[["x", "y"]].to_numpy()})
    course = hb.fit_course(cells, "day", weight_column="w", epsilon=EPSILON, tolerance=1e-9)
    assert_allclose(cells.obs.join(course.fates(cells.obs.kind))[["down", "up"]], expected)


def test_the_command_line_gives_the_same(frame, hbridge):
    course = fit(frame)
    course.save("m")
    hbridge("coupling m --between 1,4 -o c.npz")
    ours = course.coupling((1, 4))
    assert (scipy.sparse.load_npz("c.npz") != ours).nnz == 0
    pairs = pd.read_csv(io.StringIO(hbridge("coupling m --between 1,4")))
    rows, columns = (
        frame.index[frame.day == day].get_indexer(pairs[side])
        for day, side in ((1, "source"), (4, "target"))
    )
    assert len(pairs) == ours.nnz
    assert_allclose(ours.toarray()[rows, columns], pairs.mass)

    ids = frame.index[(frame.day == 1) & (frame.kind == "up")]
    with open("ids.txt", "w", encoding="utf-8-sig", newline="\r\n") as file:
        file.write("\n".join(ids) + "\n\n")
    for option in ("--label up", "--ids ids.txt"):
        theirs = pd.read_csv(io.StringIO(hbridge(f"trace m --at-time 1 {option}")), index_col="id")
        assert list(theirs.index) == list(frame.index)
        assert_allclose(theirs.share, course.trace("up", 1))


def test_bad_requests_name_their_cause(frame):
    course = fit(frame)
    for call, words in [
        (lambda: course.fates(frame.kind.to_numpy()[1:]), "each of the 200 rows"),
        (lambda: course.fates(frame.kind[1:]), "no value for the index"),
        (lambda: course.fates("kind"), "one value for each cell"),
        (lambda: course.fates(time=2), "must be one of"),
        (lambda: course.fates(time=0), "later than the first"),
        (lambda: course.trace("left", 1), "they have down, up"),
        (lambda: course.trace(["nobody"], 1), "nobody is not in the index"),
        (lambda: course.trace(frame.day == 0, 1), "no point of positive weight"),
        (lambda: course.coupling(mass=2), "mass"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()


def test_drivers_are_pearson_s_correlations_for_cells_in_any_order(frame):
    course, rng = fit(frame), np.random.default_rng(1)
    fate = course.fates(time=3)["up"]
    genes = pd.DataFrame(rng.poisson(0.5, (200, 3)), frame.index, ["a", "b", "c"], float)
    genes = genes.assign(flat=0.1, rising=np.maximum(frame.y, 0), far=1e9 - frame.y, silent=0.0)
    shuffled = genes.sample(frac=1, random_state=0)
    cells = anndata.AnnData(shuffled)
    cells.X = scipy.sparse.csr_matrix(cells.X)
    for values in (cells, shuffled):
        drivers = course.drivers(values, fate[::-1])
        assert list(drivers.index[[0, -3, -2, -1]]) == ["rising", "far", "flat", "silent"]
        assert drivers[-2:].isna().all(axis=None)
        for gene, ours in drivers[:-2].iterrows():
            theirs = scipy.stats.pearsonr(genes[gene][fate.notna()], fate.dropna())
            assert_allclose(ours, [theirs.statistic, *theirs.confidence_interval()], atol=1e-7)


def test_cellrank_finds_our_plans_under_the_right_cells(frame):
    kernels = pytest.importorskip("cellrank.kernels")
    frame = frame[frame.w > 0].astype({"day": "category"})
    cells = anndata.AnnData(obs=frame, obsm={"X_pca": frame[["x", "y"]].to_numpy()})
    course = hb.fit_course(cells, "day", epsilon=EPSILON, tolerance=1e-9)
    kernel = kernels.RealTimeKernel(cells, "day", course.couplings(mass=1))
    kernel.compute_transition_matrix(threshold=None, self_transitions="diagonal")
    theirs = ((frame.day == 4) & (frame.kind == "up")).to_numpy(float)
    for _ in range(3):
        theirs = kernel.transition_matrix @ theirs
    assert_allclose(course.fates(frame.kind)["up"], theirs, atol=1e-6)


def two_types(day, kinds):
    """A cell's fate is its own type."""
    x = [10 * (kind == "B") + 0.1 * row for row, kind in enumerate(kinds)]
    return pd.DataFrame({"x": x, "day": day, "kind": list(kinds)})


def test_a_series_goes_by_the_fitted_index_or_is_refused(tmp_path):
    repeated = pd.concat([two_types(0, "AABB"), two_types(1, "BBAA")])
    plain = repeated.reset_index(drop=True)
    mixed = plain.iloc[[0, 4, 2, 5, 1, 6, 3, 7]].reset_index(drop=True)
    with_ids = plain.assign(id=[3, 1, 2, 0, 7, 4, 6, 5])
    for data, table in [
        (repeated, repeated),
        ([part for _, part in mixed.groupby("day")][::-1], mixed),
        (with_ids[::-1], with_ids),
        (plain.set_axis(range(1, 9)),) * 2,
    ]:
        course = hb.fit_course(data, "day", columns=["x"], epsilon=1)
        fates = course.fates(table.kind).B
        assert_allclose(
            fates.sort_index(kind="stable"), table.kind.sort_index(kind="stable") == "B", atol=0.01
        )
        course.save(tmp_path / "m")
        with pytest.raises(ValueError, match="pass an array"):
            hb.load(tmp_path / "m").fates(table.kind)

    course, is_b = hb.fit_course(plain, "day", epsilon=1), plain.kind == "B"
    for cells in ([4, 5], is_b, is_b.astype(int), is_b.astype("boolean").where(plain.index != 7)):
        assert_allclose(course.trace(cells, 1), is_b / 2, atol=0.01)


def test_a_trace_sums_to_one_where_a_cell_has_weight_in_one_role_only():
    cells = pd.concat([two_types(day, "AABB") for day in range(3)], ignore_index=True)
    course = hb.fit_course(cells, "day", epsilon=1, target_weights=1.0 * (cells.index != 6))
    assert_allclose(course.trace(cells.kind == "B", 1).groupby(cells.day).sum(), 1)
