"""A course for each group, inferred growth, ranges and drivers, where the answers are known."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from xml.dom import minidom

import hermite_bridge as hb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal


def types(counts, seed=0, days=(0, 1, 2), gap=8):
    """Two types that never switch, sampled in these `counts` on each day."""
    rng, parts = np.random.default_rng(seed), []
    for day, pair in zip(days, counts, strict=True):
        kinds = np.repeat(["a", "b"], pair)
        x = rng.normal(size=(len(kinds), 2)) + np.outer(kinds == "b", [gap, 0])
        parts.append(pd.DataFrame(x, columns=["x", "y"]).assign(day=day, kind=kinds))
    return pd.concat(parts, ignore_index=True)


def fit(cells, **options):
    return hb.fit_course(cells, "day", label_column="kind", **options)


UNEVEN = types([(450, 150), (300, 300), (150, 450)])


def test_uneven_sampling_is_read_as_growth_unless_the_problem_is_stated():
    course = fit(UNEVEN)
    table = course.transitions()
    assert table.probabilities[0, 0] > 0.93
    rates = course.growth_rates().groupby([UNEVEN.day, UNEVEN.kind]).mean()
    assert_allclose(rates[:4], [2 / 3, 2, 1 / 2, 3 / 2], rtol=0.1)
    # Without growth, two thirds of the first type must switch.
    assert_allclose([table.least[0, 0], table.most[0, 1]], [1 / 3, 2 / 3], atol=0.02)
    assert "[0.3" in repr(table) and "[3" in course.plot_transitions()
    epsilons = [interval["epsilon"] for interval in course.report["intervals"]]
    for stated in {"growth_rates": "none"}, {"epsilon": epsilons}, {"unbalanced": 1}:
        balanced = fit(UNEVEN, **stated).transitions()
        assert_allclose(balanced.probabilities[0, 0], table.least[0, 0], atol=0.01)
        assert balanced.least is None
    assert fit(UNEVEN, epsilon=2, growth_rates="auto").transitions().probabilities[0, 0] > 0.93


def test_the_bootstrap_infers_growth_again():
    # Were it left out, two thirds of the first type would switch in each resample.
    table = fit(UNEVEN).transitions(bootstrap=40)
    assert 0.85 < table.low[0, 0] < table.probabilities[0, 0] < table.high[0, 0]


def test_each_cell_has_one_path_whose_weights_give_each_day_its_proportions():
    course = pickle.loads(pickle.dumps(fit(UNEVEN)))
    paths = course.paths([0.5, 1.5, 2])
    assert paths.starts.tolist() == list(range(600)) and len(paths.births) == 0
    # Halfway, the odds of the types are the geometric mean of those on either side.
    is_b = paths.positions[..., 0] > 4
    assert_allclose((paths.weights * is_b).mean(axis=1), [0.366, 0.634, 0.75], atol=0.04)
    assert abs((course.sample(0, n=4000)[:, 0] > 4).mean() - 0.25) < 0.01
    assert abs(course.interpolate(1.0 * (UNEVEN.kind == "b"), 2).mean() - 0.75) < 0.02
    drawn = course.paths(2, n=4000)
    assert drawn.weights is None and abs((drawn.positions[:, 0] > 4).mean() - 0.75) < 0.01


def test_epsilon_is_continuous_as_types_part_and_ignores_duplicates():
    def epsilon(cells):
        return fit(cells, growth_rates="none").report["intervals"][0]["epsilon"]

    cells = [types([(200, 200)] * 2, days=(0, 1), gap=gap) for gap in np.arange(0, 9, 0.1)]
    assert np.abs(np.diff(np.log([epsilon(it) for it in cells]))).max() < 0.095
    few = cells[-1][::2]
    assert epsilon(pd.concat([few, few], ignore_index=True)) == pytest.approx(epsilon(few), 0.02)


def test_growth_rates_do_not_follow_the_number_of_cells():
    thinned = UNEVEN[(UNEVEN.day != 1) | (UNEVEN.index % 2 == 0)]
    first, second = (
        fit(cells, epsilon=2, unbalanced=0.95).growth_rates()[:600] for cells in (UNEVEN, thinned)
    )
    assert_allclose([first.mean(), second.mean()], 1)
    assert np.abs(first - second).mean() < 0.03


def test_a_gene_that_foretells_a_fate_ranks_above_one_that_marks_it():
    rng, is_b = np.random.default_rng(1), (UNEVEN.kind == "b") * 1.0
    noise = rng.normal(size=(2, len(UNEVEN)))
    genes = pd.DataFrame({"marker": is_b * (UNEVEN.day > 0), "early": is_b * (UNEVEN.day == 0)})
    genes += 0.2 * noise.T
    course = fit(UNEVEN)
    ranked = course.drivers(genes, "b")
    assert (
        ranked.index[0] == "early" and course.drivers(genes, "b", time="all").index[0] == "marker"
    )
    assert_allclose(ranked.correlation, ranked.correlation_at_0)
    later = course.drivers(genes, "b", time=1).correlation
    assert_allclose(ranked.correlation_at_1[later.index], later)


CULTURES = pd.concat(
    [
        types([(60, 60), (60, 60), (20, 100)], 1).assign(culture="treated"),
        types([(50, 50), (50, 50)], 2, days=(0, 2)).assign(culture="control"),
    ],
    ignore_index=True,
).sample(frac=1, random_state=0)


def test_each_result_of_a_group_is_that_of_its_cells_alone(tmp_path):
    fit(CULTURES, sigma=1, group_column="culture").save(tmp_path / "m")
    course = hb.load(tmp_path / "m")
    assert course.groups == ["control", "treated"] and course.times == [0, 1, 2]
    table, values = course.transitions(), CULTURES[["x", "y"]]
    for name, own in CULTURES.groupby("culture"):
        alone = fit(own, sigma=1)
        assert_allclose(course.fates().loc[own.index], alone.fates(), atol=1e-3)
        assert_allclose(course.pull(values).loc[own.index], alone.pull(own[["x", "y"]]), atol=1e-2)
        assert_allclose(course.growth_rates()[own.index], alone.growth_rates())
        rows = np.array(table.groups) == name
        assert_allclose(table.probabilities[rows], alone.transitions().probabilities, atol=1e-3)
        assert_allclose(
            course.group(name).drift(own[own.day == 0]), alone.drift(own[own.day == 0]), atol=0.02
        )
    assert_allclose(course.trace("b", 2).groupby(CULTURES.day).sum(), 1)
    assert len(course.transitions(per_point=True).rows) == 220
    with pytest.raises(ValueError, match="pass group"):
        course.drift(values[:3], 0)


def test_no_mass_and_no_path_leaves_its_group():
    with ThreadPoolExecutor(2) as executor:
        course = fit(CULTURES, group_column="culture", executor=executor)
    assert_frame_equal(course.fates(), fit(CULTURES, group_column=CULTURES.culture).fates())
    cultures, plan = CULTURES.culture.to_numpy(), course.coupling(mass=1).toarray()
    is_same = cultures[CULTURES.day == 0][:, None] == cultures[CULTURES.day == 2]
    assert plan[~is_same].sum() == 0 and plan.sum() == pytest.approx(1)
    for n, count in (None, 220), (301, 301):
        paths = course.paths(0.5, n=n)
        assert len(paths.starts) == count
        assert (cultures[paths.start_rows] == cultures[paths.end_rows]).all()
    assert_allclose(course.interpolate(CULTURES.day, 0.5), 0.5)
    first, second, across = (course.report["intervals"][k]["epsilon"] for k in (1, 2, 0))
    assert across == pytest.approx(first + second)
    assert course.validate()[0]["method"].startswith("treated: ")
    for picture in course.plot(), course.plot_transitions():
        assert "control" in picture and "treated" in picture and minidom.parseString(picture)


def test_a_comparison_finds_an_effect_only_where_there_is_one():
    effect = fit(CULTURES, sigma=1, group_column="culture").compare("treated", "control")
    assert effect.probabilities[0, 1] == pytest.approx(2 / 3, abs=0.03) and effect.low[0, 1] > 0.3
    halves = np.random.default_rng(0).choice(["one", "two"], len(UNEVEN))
    none = fit(UNEVEN, group_column=halves).compare("one", "two", bootstrap=60)
    assert (none.low <= 0).all() and (none.high >= 0).all()


def test_a_label_that_one_group_happens_to_lack_is_no_effect():
    cells = pd.concat([types([(40, 40)] * 3, k).assign(half=k) for k in (0, 1)], ignore_index=True)
    cells.loc[cells.index[-4:], "kind"] = "rare"
    none = fit(cells, sigma=1, group_column="half").compare(0, 1)
    assert none.probabilities[1, 2] < -0.09 and (none.low <= 0).all() and (none.high >= 0).all()


def test_an_offset_between_groups_does_not_raise_epsilon():
    def epsilon(offset):
        cells = pd.concat([UNEVEN.assign(g=0), UNEVEN.assign(g=1, y=UNEVEN.y + offset)])
        return fit(cells.reset_index(drop=True), group_column="g").report["intervals"][0]["epsilon"]

    assert epsilon(2) == pytest.approx(epsilon(0))


def test_a_group_that_ends_early_is_named_and_keeps_its_own_days():
    short = types([(50, 50), (50, 50)], 2, days=(0, 1)).assign(dish="b, short")
    cells = pd.concat([UNEVEN[::5].assign(dish="a"), short], ignore_index=True)
    with pytest.warns(RuntimeWarning, match="the group b, short has no cells at time 2"):
        course = fit(cells, group_column="dish")
    own = course.group("b, short")
    assert own.times == [0, 1] and list(own.couplings()) == [(0, 1)]
    assert course.compare("a", "b, short", bootstrap=39).times[0] == (0, 1)
    assert "b, short" in course.plot([0.5, 1.5]) and "b, short" not in course.plot(1.5)
    with pytest.warns(RuntimeWarning, match="lacks the weights"):
        course.sample(1)


def test_rates_that_no_number_holds_are_refused():
    with pytest.raises(ValueError, match="smaller unit"):
        fit(UNEVEN.assign(day=UNEVEN.day * 1e-5)).growth_rates()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"epsilon": [1, 2, 3]}, "each of the 2 intervals"),
        ({"group_column": UNEVEN.day}, "two times or more"),
        ({"group_column": UNEVEN.kind.where(UNEVEN.index > 0)}, "no group"),
    ],
)
def test_what_gives_no_course_is_refused(options, words):
    with pytest.raises(ValueError, match=words):
        fit(UNEVEN, **options)
