"""One list of jobs, through the command and through Python, on files and on data in memory."""

import io
import json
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
