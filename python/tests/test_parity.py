"""One list of jobs, through the command and through Python, on files and on data in memory."""

import io
import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import anndata
import hermite_bridge as hb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

CASES = Path(__file__).parents[2] / "tests/fixtures/cases"

JOBS = [
    ("dotted-days/in.csv", {}),
    ("time-labels/units.csv", {"sigma": 0.5}),
    ("time-labels/dates.csv", {"time_column": "DAY"}),
    ("time-labels/mixed.csv", {"times": {"mixed": 9}}),
    ("time-labels/ordered.h5ad", {"times": {"early": 0, "late": 3}, "label_column": "flag"}),
    ("time-labels/ok.csv time-labels/ok.csv", {"time_column": "day", "at_time": ["D0", "D2"]}),
    ("growth-per-day/in.csv", {"growth_rates": "g"}),
    ("anndata-small/last.csv", {"source_weights": "g", "unbalanced": 0.9}),
    ("anndata-small/f16.h5ad", {"label_column": "flag"}),
    ("repeated-barcode-ids/in.csv", {"label_column": "type"}),
    ("metadata-as-coordinates/counts.csv", {"columns": ["g1..g2"], "label_column": "cluster"}),
    ("metadata-as-coordinates/a.csv metadata-as-coordinates/b.csv", {"columns": ["x1"]}),
    ("times-in-another-file/cube.npy", {"times": [0, 2, 7]}),
    ("times-in-another-file/m.txt", {"time_column": CASES / "times-in-another-file/days.txt"}),
    ("formats/genes_a.h5ad formats/genes_b.h5ad", {}),
    ("formats/genes_a.h5ad formats/genes_b.h5ad formats/ref.npy", {"times": [3, 0, 1], "pca": 2}),
    ("formats/layers.h5ad", {"embedding": "counts", "label_column": "cell_type"}),
    ("formats/layers.h5ad", {"embedding": "raw", "pca": 2}),
    ("formats/old07.h5ad", {"label_column": "cell_type", "time_column": "stage"}),
    ("formats/latest.h5ad", {"id_column": "big", "label_column": "cl"}),
    ("formats/sparse.npz formats/ref.npy", {"pca": 2}),
    ("formats/date.parquet", {}),
    ("formats/ts_ns.parquet", {}),
    ("formats/td_ns.parquet", {}),
    ("formats/uuid.parquet formats/spare_null.parquet", {}),
    ("formats/spare_list.parquet formats/c_lz4.parquet", {}),
]

REFUSED = [
    ("metadata-as-coordinates/qc.csv", 'columns=["PC1"]'),
    ("time-labels/birth.csv", 'times={"E16.5": T, "P0": T, "P7": T}'),
    ("pseudotime/in.csv", "continuous"),
    ("pseudotime/near.csv", "nearly equal"),
    ("anndata-small/age.csv", "x, age(days); pass time_column"),
]


def in_memory(path):
    readers = {
        ".csv": lambda path: pd.read_csv(path, float_precision="round_trip"),
        ".txt": pd.read_table,
        ".parquet": pd.read_parquet,
        ".h5ad": anndata.read_h5ad,
        ".npy": np.load,
        ".npz": sparse.load_npz,
    }
    return readers[path.suffix](path)


def flags(options):
    def spell(value):
        if isinstance(value, dict):
            value = [f"{label}={time}" for label, time in value.items()]
        return ",".join(map(str, value)) if isinstance(value, list) else value

    return " ".join(f"--{name.replace('_', '-')} {spell(value)}" for name, value in options.items())


def fit(tables, options):
    if len(tables) == 2:
        return hb.fit(*tables, **options)
    return hb.fit_course(tables[0] if len(tables) == 1 else tables, **options)


@pytest.mark.parametrize("load", [Path, in_memory])
@pytest.mark.parametrize(("files", "options"), JOBS)
def test_both_front_ends_give_one_model_and_one_result(hbridge, files, options, load):
    paths = [CASES / name for name in files.split()]
    arguments = f"{' '.join(map(str, paths))} {flags(options)}"
    hbridge(f"fit {arguments} -o theirs")
    tables = [load(path) for path in paths]
    ours, theirs = fit(tables, options), hb.load("theirs")
    assert (ours.times, ours.columns) == (theirs.times, theirs.columns)

    middle = (ours.times[0] + ours.times[1]) / 2
    hbridge(f"sample theirs --time {middle} -n 50 --seed 3 -o out.npy")
    assert_array_equal(ours.sample(middle, n=50, seed=3), np.load("out.npy"))
    if len(paths) == 1 and "embedding" not in options and paths[0].suffix != ".npy":
        reading = {"at_time": ours.times[-2]}
        if isinstance(options.get("time_column"), Path):
            reading["time_column"] = options["time_column"]
        hbridge(f"eval theirs {paths[0]} --what drift {flags(reading)} -o out.npy")
        assert_array_equal(ours.drift(tables[0], **reading), np.load("out.npy"))
        hbridge(f"sample theirs --from {paths[0]} {flags(reading)} -o out.npy")
        assert_array_equal(ours.sample(starts=tables[0], **reading), np.load("out.npy"))
    if "label_column" in options:
        text = io.StringIO(hbridge("transitions theirs --per-point"))
        table = pd.read_csv(text, dtype={"id": str}, float_precision="round_trip")
        fates = ours.transitions(per_point=True)
        assert (fates.rows, fates.labels) == (list(table["id"]), list(table.columns[5:]))
        assert_array_equal(fates.probabilities, table.iloc[:, 5:])
    if len(ours.times) > 2:
        scores = json.loads(hbridge(f"validate {arguments} --json"))["scores"]
        assert hb.validate(tables[0] if len(tables) == 1 else tables, **options) == scores


@pytest.mark.parametrize("load", [Path, in_memory])
@pytest.mark.parametrize(("file", "words"), REFUSED)
def test_a_refusal_spells_its_remedy_for_python(file, words, load):
    with pytest.raises(ValueError) as refusal:
        hb.fit_course(load(CASES / file))
    assert words in str(refusal.value) and "--" not in str(refusal.value)


@pytest.fixture(params=["frame", "array", "anndata"])
def study(request, hbridge):
    """A course in no order, fitted by each front end; and its genes, in memory and in a file."""
    rng = np.random.default_rng(0)
    day, names = rng.choice([0, 1, 3], 150), [f"c{k}" for k in rng.permutation(150)]
    cells = pd.DataFrame(rng.normal(size=(150, 2)) + day[:, None] / 4, names, ["x", "y"])
    cells = cells.assign(day=day, kind=np.where(cells.y > 0.3, "up", "down"))
    genes = pd.DataFrame(rng.poisson(1, (150, 4)), names, list("abcd"), float)
    cells.to_csv("cells.csv")
    hbridge("fit cells.csv --label-column kind --unbalanced 0.9 -o m")
    course = hb.fit_course(cells, label_column="kind", unbalanced=0.9)
    shuffled = genes.sample(frac=1, random_state=0)
    if request.param == "frame":
        shuffled.to_csv("genes.csv")
        return course, cells, shuffled, "genes.csv"
    if request.param == "array":
        np.save("genes.npy", genes)
        return course, cells, genes.to_numpy(), "genes.npy"
    annotated = anndata.AnnData(sparse.csr_matrix(shuffled), shuffled[[]], shuffled.T[[]])
    annotated.write_h5ad("genes.h5ad")
    return course, cells, annotated, "genes.h5ad"


def test_every_result_is_the_same_through_both_front_ends(study, hbridge):
    course, cells, genes, file = study
    first = cells[cells.day == 0]
    blend = course.interpolate(genes, 2, n=40, seed=1)
    results = {
        f"pull m {file} --between 0,3": course.pull(genes, (0, 3)),
        f"push m {file} --between 1,3": course.push(genes, (1, 3)),
        f"drivers m {file} --fate up": course.drivers(genes, course.fates()["up"]),
        f"drivers m {file} --fate up --at-time 0": course.drivers(genes, "up", time=0),
        f"trends m {file} --label up --at-time 3": course.trends(genes, course.trace("up", 3)),
        f"interpolate m {file} --time 2 -n 40 --seed 1": (
            blend.X.toarray() if hasattr(blend, "obsm") else blend
        ),
        "trace m --label up --at-time 1": course.trace("up", 1),
        "growth m": np.r_[course.growth(0), course.growth(1)],
        "growth m --rates": course.growth_rates(),
        "transitions m": course.transitions().probabilities,
        "transitions m --per-point": course.fates().loc[first.index],
        "transitions m --from cells.csv": course.fates(starts=cells),
        "sample m --time 2 --smooth": course.sample(2, smooth=True),
        "eval m cells.csv --at-time 0 --what drift": course.drift(first),
        "eval m cells.csv --at-time 0 --what destination": course.destination(first),
        "eval m cells.csv --at-time 0 --what log-potential": course.log_potential(first),
    }
    for line, ours in results.items():
        hbridge(f"{line} -o out.npy")
        assert_array_equal(np.ravel(ours), np.load("out.npy").ravel(), line)
    hbridge("coupling m -o out.npz")
    assert (course.coupling() != sparse.load_npz("out.npz")).nnz == 0
    for line, ours in [("plot", course.plot()), ("transitions", course.plot_transitions())]:
        hbridge(f"{line} m -o out.svg")
        assert Path("out.svg").read_text() == ours
    theirs = json.loads(hbridge("info m --json"))["intervals"]
    assert [{**it, "seconds": None} for it in course.report["intervals"]] == theirs


def test_drivers_at_a_time_are_those_of_its_cells_alone(study):
    course, cells, genes, _ = study
    early = course.fates()["up"].where(cells.day == 0)
    alone = course.drivers(genes, early, time="all")
    assert course.drivers(genes, "up", time=0)[alone.columns].equals(alone)
    assert not course.drivers(genes, "up", time="all").equals(alone)


def test_the_package_brings_the_command(hbridge):
    script = "import sys; from hermite_bridge._native import main; sys.exit(main())"
    run = partial(subprocess.run, capture_output=True, text=True)
    drawn = run([sys.executable, "-c", script, "generate", "normal", "-n", "3"])
    assert drawn.stdout == hbridge("generate normal -n 3")
    assert run([sys.executable, "-c", script, "info", "nothing"]).returncode == 2
