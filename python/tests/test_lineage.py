"""Couplings, fates and traces, against dense products of plans that NumPy makes."""

import io
import pickle

import anndata
import cellrank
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
        (lambda: course.fates(frame.kind.to_numpy()[1:]), "199 values for 200 points"),
        (lambda: course.fates(frame.kind[1:]), "no value for the ID"),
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
        drivers = course.drivers(values, fate[::-1], time="all")
        assert list(drivers.index[[0, -3, -2, -1]]) == ["rising", "far", "flat", "silent"]
        assert drivers[-2:].isna().all(axis=None)
        for gene, ours in drivers[:-2].iterrows():
            theirs = scipy.stats.pearsonr(genes[gene][fate.notna()], fate.dropna())
            assert_allclose(ours, [theirs.statistic, *theirs.confidence_interval()], atol=1e-7)


def test_cellrank_finds_our_plans_under_the_right_cells(frame):
    frame = frame[frame.w > 0].astype({"day": "category"})
    cells = anndata.AnnData(obs=frame, obsm={"X_pca": frame[["x", "y"]].to_numpy()})
    course = hb.fit_course(cells, "day", epsilon=EPSILON, tolerance=1e-9)
    kernel = cellrank.kernels.RealTimeKernel(cells, "day", course.couplings(mass=1))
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
        assert_allclose(hb.load(tmp_path / "m").fates(table.kind).B, fates)

    course, is_b = hb.fit_course(plain, "day", epsilon=1), plain.kind == "B"
    for cells in ([4, 5], is_b, is_b.astype(int), is_b.astype("boolean").where(plain.index != 7)):
        assert_allclose(course.trace(cells, 1), is_b / 2, atol=0.01)


def test_a_trace_sums_to_one_where_a_cell_has_weight_in_one_role_only():
    cells = pd.concat([two_types(day, "AABB") for day in range(3)], ignore_index=True)
    course = hb.fit_course(cells, "day", epsilon=1, target_weights=1.0 * (cells.index != 6))
    assert_allclose(course.trace(cells.kind == "B", 1).groupby(cells.day).sum(), 1)


def relaxed_plan(first, second, length, tau):
    """As OTT iterates it, from moscot's marginals and without normalising."""
    x, y = (part[["x", "y"]].to_numpy() for part in (first, second))
    grown = first.rate.to_numpy() ** length
    kernel, v = np.exp(-((x[:, None] - y) ** 2).sum(2) / (2 * EPSILON)), np.ones(len(y))
    for _ in range(3000):
        u = (grown / grown.sum() / (kernel @ v)) ** tau[0]
        v = (1 / len(y) / (u @ kernel)) ** tau[1]
    return u[:, None] * kernel * v, grown


@pytest.mark.parametrize("tau", [(0.8, 0.95), (0.9, 1.0), (1.0, 0.7)])
def test_growth_rates_move_only_the_marginal_and_come_back_relative_to_their_day(
    frame, tau, hbridge
):
    frame = frame.assign(rate=frame.w + 0.5)
    options = {"columns": ["x", "y"], "epsilon": EPSILON, "tolerance": 1e-10, "unbalanced": tau}
    hb.fit_course(frame, "day", growth_rates="rate", **options).save("m")
    course = hb.load("m")
    rates = course.growth_rates()
    for start, end in [(0, 1), (1, 3), (3, 4)]:
        parts = (frame[frame.day == day] for day in (start, end))
        plan, grown = relaxed_plan(*parts, end - start, tau)
        assert_allclose(course.coupling((start, end), 1).toarray(), plan / plan.sum(), atol=1e-9)
        posterior = (plan.sum(1) / plan.sum() * grown.sum()) ** (1 / (end - start))
        assert_allclose(rates[frame.day == start], posterior, rtol=1e-6)
        fitted = plan.sum(1) / plan.sum()
        assert_allclose(course.growth(start), fitted / (grown / grown.sum()), rtol=1e-6)
    assert rates[frame.day == 4].isna().all()
    assert_allclose(pd.read_csv(io.StringIO(hbridge("growth m --rates"))).growth_rate, rates)


def test_a_weight_of_two_grows_as_two_cells_do(frame):
    frame = frame.assign(rate=frame.w + 0.5, w=1.0 + (np.arange(200) % 2))
    options = {"columns": ["x", "y"], "epsilon": EPSILON, "tolerance": 1e-10, "unbalanced": 0.8}
    options |= {"growth_rates": "rate"}
    weighted = hb.fit_course(frame, "day", weight_column="w", **options).growth_rates()
    twice = pd.concat([frame, frame[frame.w == 2]], ignore_index=True)
    ratios = weighted / hb.fit_course(twice, "day", **options).growth_rates().to_numpy()[:200]
    # Like moscot's, the level of a day depends on its number of rows.
    assert ratios.groupby(frame.day).std().max() < 1e-7


@pytest.mark.parametrize("tau", [1.0, 0.8])
def test_pull_and_push_take_and_give_a_value_for_every_cell(frame, tau):
    course, alive = fit(frame, tau), frame.w > 0
    values = frame[["x", "y"]].where(frame.day == 3)
    pulled = course.pull(values[::-1], between=(0, 3))
    assert pulled.index.equals(frame.index) and pulled[frame.day == 4].isna().all(axis=None)
    for days in ([0, 1, 3], [1, 3]):
        plan, own = product(frame, days, tau), frame.day == days[0]
        expected = (plan @ values[frame.day == 3].to_numpy())[alive[own]]
        assert_allclose(pulled[own & alive], expected / plan.sum(1)[alive[own], None], atol=1e-7)
    plan, own = product(frame, [1, 3, 4], tau), frame.day == 4
    pushed = course.push(frame.x, between=(1, 4))
    expected = (frame.x[frame.day == 1].to_numpy() @ plan)[alive[own]] / plan.sum(0)[alive[own]]
    assert_allclose(pushed[own & alive], expected, atol=1e-7)
    assert_allclose(course.push(frame.x.to_numpy(), between=(1, 4)), pushed)
    with pytest.raises(ValueError, match="values: row 1, column x: NaN"):
        course.pull(values)


@pytest.mark.parametrize("tau", [1.0, 0.8])
def test_a_replicate_that_repeats_the_cells_has_their_fates(frame, tau, hbridge):
    course, alive = fit(frame, tau), frame[frame.w > 0]
    new = alive.sample(frac=1, random_state=0)[["y", "x", "day"]]
    fates, expected = course.fates(starts=new), course.fates().loc[new.index]
    assert fates.index.equals(new.index) and fates[new.day == 4].isna().all(axis=None)
    assert_allclose(fates[new.day < 4], expected[new.day < 4], atol=1e-9)
    points = new[new.day == 1][["x", "y"]].to_numpy()
    assert_allclose(course.fates(starts=points, from_time=1), fates[new.day == 1], atol=1e-9)
    with pytest.raises(ValueError, match="from_time"):
        course.fates(starts=points)

    course.save("m")
    new.to_csv("new.csv")
    back = pd.read_csv(io.StringIO(hbridge("transitions m --from new.csv --reverse")), index_col=1)
    table = pd.DataFrame(*course.transitions(reverse=True, per_point=True))
    assert_allclose(back.loc[table.index, table.columns], table, atol=1e-9)


@pytest.mark.parametrize("reverse", [False, True])
def test_paths_name_their_ends_in_the_data_as_it_was_given(frame, reverse, hbridge):
    course, points = fit(frame), frame[["x", "y"]].to_numpy()
    times = [3, 0] if reverse else [1, 4]
    paths = course.paths(times, reverse=reverse, from_time=times[0])
    assert_allclose(paths.positions, points[[paths.start_rows, paths.end_rows]])
    assert_allclose(points[frame.day == times[1]][paths.ends], paths.positions[1])
    smooth = course.paths([0.5, 1], smooth=True)
    assert_allclose(smooth.positions[1], points[smooth.end_rows])
    assert course.paths(2, method="euler").ends is None

    bridge = hb.fit(frame, frame, columns=["x", "y"], time_column="day", at_time=[1, 3])
    paths = pickle.loads(pickle.dumps(bridge)).paths([0, 1], reverse=reverse)
    rows = [paths.start_rows, paths.end_rows][:: -1 if reverse else 1]
    assert_allclose(paths.positions, points[rows])
    course.save("m")
    table = pd.read_csv(io.StringIO(hbridge("sample m --time 3 --ends")))
    assert_allclose(table[["x", "y"]], frame.loc[table.end, ["x", "y"]])


def test_expression_is_blended_along_the_paths_and_stays_sparse(frame):
    course, rng = fit(frame), np.random.default_rng(1)
    counts = rng.poisson(0.1, (200, 30)).astype(np.float32)
    cells = anndata.AnnData(scipy.sparse.csr_matrix(counts), obs=frame)[::-1].copy()
    paths = course.paths(1.5, n=70, seed=3)
    expected = 0.75 * counts[paths.start_rows] + 0.25 * counts[paths.end_rows]
    carried = course.interpolate(cells, 1.5, n=70, seed=3)
    assert carried.X.dtype == np.float32 and carried.X.nnz == np.count_nonzero(expected)
    assert_allclose(carried.X.toarray(), expected)
    assert_allclose(course.interpolate(counts, 1.5, n=70, seed=3), expected)
    assert_allclose(course.interpolate(frame.day, 1.5), 1.5)

    lineage = course.trace("up", 3)
    weighted = pd.DataFrame(counts, frame.index).mul(lineage, axis=0)
    trends = course.trends(cells, lineage[::-1])
    assert list(trends.index) == [0, 1, 3, 4] and trends.columns.equals(cells.var_names)
    assert_allclose(trends, weighted.groupby(frame.day).sum(), atol=1e-7)


def test_tables_take_new_labels_by_id_and_count_their_cells(frame, hbridge):
    course, labels = fit(frame), pd.Series(np.where(frame.x > 1, "far", "near"), frame.index)
    table = course.transitions((1, 4), labels=labels[::-1])
    own, other = (pd.get_dummies(labels[frame.day == day]).to_numpy(float) for day in (1, 4))
    masses = own.T @ product(frame, [1, 3, 4], 1.0) @ other
    assert_allclose(table.probabilities, masses / masses.sum(1, keepdims=True), atol=1e-7)
    assert list(table.counts) == list(own[frame.w[frame.day == 1] > 0].sum(0))
    course.save("m")
    frame.assign(new=labels)[::-1].to_csv("labels.csv")
    line = "transitions m --between 0,1,4 --labels labels.csv:new --counts"
    theirs = pd.read_csv(io.StringIO(hbridge(line))).query("time == 1")
    assert_allclose(theirs[["cells", "far", "near"]], np.c_[table.counts, table.probabilities])


def test_a_thinned_coupling_keeps_each_row_s_mass_and_has_no_bias():
    ends = np.random.default_rng(0).normal(size=(300, 1))
    bridge = hb.fit(np.zeros((4000, 1)), ends, epsilon=1, target_weights=np.exp(2 * ends[:, 0]))
    whole, thin = bridge.coupling(mass=1), bridge.coupling(mass=1, most=20)
    assert set(np.diff(thin.indptr)) == {20}
    assert_allclose(thin.sum(1), whole.sum(1))
    # Each of 4,000 rows has an entry of at most 1/20 or none: a deviation under 4e-4.
    assert_allclose(thin.sum(0), whole.sum(0), atol=1.5e-3)
    assert_allclose(thin[:, [ends.argmax()]].toarray(), whole[:, [ends.argmax()]].toarray())


@pytest.mark.parametrize("is_loaded", [False, True])
def test_a_subset_goes_by_its_index_or_is_refused_by_name(is_loaded, tmp_path):
    cells = pd.concat([two_types(0, "AABB"), two_types(1, "BBAA")], ignore_index=True)
    course = hb.fit_course(cells, "day", epsilon=1)
    if is_loaded:
        course.save(tmp_path / "m")
        course = hb.load(tmp_path / "m")
    is_b = (cells.kind == "B") * 1.0
    for subset in (is_b[4:], is_b[:3:-1], is_b[2:]):
        assert_allclose(course.pull(subset), [0, 0, 1, 1], atol=0.01)
    for wrong in (is_b[:4], is_b[4:].reset_index(drop=True)):
        with pytest.raises(ValueError, match="at time 1, it has no value for the ID 4"):
            course.pull(wrong)
