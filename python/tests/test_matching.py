"""Values meet their cells by key, or are refused. A cell's fate is its own kind."""

import pickle

import hermite_bridge as hb
import numpy as np
import pandas as pd
import pytest


def day(time, kinds):
    x = [10.0 * (kind == "B") + 0.1 * k for k, kind in enumerate(kinds)]
    return pd.DataFrame({"x": x, "day": time, "kind": list(kinds)})


def fit(data, **options):
    return hb.fit_course(data, "day", epsilon=1, label_column="kind", **options)


def is_b(frame):
    return pd.DataFrame({"g": 1.0 * (frame.kind == "B")})


A, B, C = day(0, "AABBAB"), day(1, "BBAA"), day(2, "ABABAB")
ALL = pd.concat([A, B, C], ignore_index=True)


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda: fit([A, B, C]).pull(is_b(ALL[:10]), (0, 1)), "10 values for 16"),
        (lambda: fit([A, B]).fates(pd.concat([B, A]).kind), "occurs twice"),
        (lambda: fit(ALL[:-1]).fates(ALL.kind[1:]), "no value for the ID 0"),
        (lambda: fit(ALL).drivers(is_b(C), "B"), "6 values for 16"),
        (lambda: fit(ALL).drivers(is_b(C), "B", time=2), "no value for the ID 10"),
        (lambda: fit(ALL).drivers(is_b(ALL)[::-1], is_b(ALL).g.to_numpy()), "give both one"),
        (lambda: fit(ALL).drivers(is_b(ALL), "B", at_time=0), "pass time"),
    ],
)
def test_rows_that_could_be_others_are_refused(ask, words):
    with pytest.raises(ValueError, match=words):
        ask()


@pytest.mark.parametrize("ids", [np.arange(16)[::-1] + 500, [f"c{k}" for k in range(16)]])
def test_values_go_by_the_index_or_by_a_column_of_ids(ids):
    cells = ALL.assign(id=ids).sample(frac=1, random_state=0)
    course = pickle.loads(pickle.dumps(fit(cells)))
    by_column = is_b(cells).assign(nucleus=cells["id"]).sort_index().reset_index(drop=True)[::-1]
    for values in is_b(cells), is_b(cells).sort_index(), by_column.reset_index(drop=True):
        assert course.drivers(values, "B").correlation.to_dict() == {"g": pytest.approx(1)}
        assert course.trends(values, course.trace("B", 2)).g.tolist() == pytest.approx([1, 1, 1])


def test_a_subset_serves_where_the_other_cells_play_no_part():
    course, early = fit(ALL), ALL[ALL.day == 1]
    pd.testing.assert_frame_equal(course.fates(ALL.kind[ALL.day == 2]), course.fates())
    pd.testing.assert_frame_equal(
        course.drivers(is_b(early), "B").iloc[:, :3],
        course.drivers(is_b(ALL), "B", time=1).iloc[:, :3],
    )
    trend = course.trends(is_b(early), course.trace(early.kind == "B", 1)).g
    np.testing.assert_allclose(trend, [np.nan, 1, np.nan])
