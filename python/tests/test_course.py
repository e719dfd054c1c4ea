import io
import json
import pickle

import anndata
import hermite_bridge as hb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal


@pytest.fixture
def cells():
    rng = np.random.default_rng(0)
    day = rng.choice([2, 2.5, 10], 240)
    points = rng.normal(size=(240, 3)) + day[:, None] / 5
    obs = pd.DataFrame(
        {
            "day": pd.Categorical([f"{d:g}" for d in day]),
            "kind": np.where(points[:, 0] > 1, "high", "low"),
        },
        index=[f"cell{k}" for k in range(240)],
    )
    return anndata.AnnData(obs=obs, obsm={"X_pca": points})


def test_anndata_frames_arrays_and_files_give_one_course(cells, hbridge):
    cells.write_h5ad("cells.h5ad")
    hbridge("fit cells.h5ad --time-column day --label-column kind --unbalanced 0.9 -o theirs")
    course = hb.fit_course(cells, "day", label_column="kind", unbalanced=0.9)
    course.save("ours")
    assert open("ours", "rb").read() == open("theirs", "rb").read()
    assert repr(hb.load("theirs")).startswith("Course(times=[2.0, 2.5, 10.0], dimension=3")

    hbridge("sample theirs --time 5 --smooth -o out.npy")
    points, days = cells.obsm["X_pca"], cells.obs["day"].astype(float)
    frame = pd.DataFrame(points, columns=list("xyz"), index=cells.obs_names).assign(time=days)
    others = [
        hb.fit_course(frame, unbalanced=0.9),
        hb.fit_course(points, days.to_numpy(), unbalanced=0.9),
    ]
    for other in (course, pickle.loads(pickle.dumps(course)), *others):
        assert_array_equal(other.sample(5, smooth=True), np.load("out.npy"))


def test_transitions_growth_and_validation_are_those_of_the_command_line(cells, hbridge):
    cells.write_h5ad("cells.h5ad")
    course = hb.fit_course(cells, "day", label_column="kind", epsilon=0.4, unbalanced=(0.9, 1))
    course.save("m")
    theirs = pd.read_csv(io.StringIO(hbridge("transitions m --between 2,10 --reverse --per-point")))
    ours = pd.DataFrame(*course.transitions((2, 10), reverse=True, per_point=True))
    assert list(ours.index) == list(theirs["id"]) == list(cells.obs_names[cells.obs["day"] == "10"])
    assert_allclose(ours, theirs[["high", "low"]], atol=1e-15)
    growth = pd.read_csv(io.StringIO(hbridge("growth m")))
    assert_allclose(course.growth(2.5), growth["growth"][growth["time"] == 2.5])
    scores = json.loads(
        hbridge("validate cells.h5ad --time-column day --epsilon 0.4 --unbalanced 0.9:1 --json")
    )
    assert course.validate() == scores["scores"]


def test_several_times_are_never_pooled(cells):
    with pytest.raises(ValueError, match="several times"):
        hb.fit(cells, cells)
    assert hb.fit_course(cells).times == [2, 2.5, 10]
    early, late = (cells[cells.obs["day"] == day] for day in ("2", "10"))
    assert hb.fit(early, late).sample().shape == (early.n_obs, 3)


def test_validation_chooses_a_default_epsilon_without_the_held_out_time(cells, hbridge):
    cells.write_h5ad("cells.h5ad")
    scores = json.loads(hbridge("validate cells.h5ad --time-column day --json"))
    assert hb.fit_course(cells, "day").validate() == scores["scores"]


def test_paths_that_break_are_told_of(cells):
    course = hb.fit_course(cells, "day", unbalanced=0.9)
    with pytest.warns(RuntimeWarning, match="from_time"):
        course.sample([2, 10])


def test_processes_and_tuning_are_those_of_the_command_line(hbridge):
    hbridge("generate vortex -n 100 -o v.csv")
    process = {"drift": np.array([[0, -0.6], [0.6, 0]]), "noise": 0.05}
    with open("p.json", "w") as file:
        json.dump({"drift": process["drift"].tolist(), "noise": 0.05}, file)
    for flags, options in [
        ("--process p.json", {"process": process}),
        ("--process p.json", {"process": "p.json"}),
        ("--process learn", {"process": "learn"}),
        ("--tune", {"tune": True}),
    ]:
        hbridge(f"fit v.csv {flags} -o theirs")
        course = hb.fit_course("v.csv", **options)
        course.save("ours")
        assert open("ours", "rb").read() == open("theirs", "rb").read()
        hbridge("sample theirs --time 2.5 --interpolation matched -o out.npy")
        assert_array_equal(course.sample(2.5, interpolation="matched"), np.load("out.npy"))
    assert course.validate() == json.loads(hbridge("validate v.csv --tune --json"))["scores"]


@pytest.mark.parametrize(
    ("process", "cause"),
    [
        ({"noise": np.ones((2, 2))}, "singular"),
        ({"drift": np.eye(3)}, "2 × 2"),
        ({"drift": np.nan}, "finite"),
        (np.eye(2), "mapping"),
    ],
)
def test_a_bad_process_is_a_value_error(clouds, process, cause):
    with pytest.raises(ValueError, match=cause):
        hb.fit(*clouds, process=process)
