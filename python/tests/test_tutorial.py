"""docs/tutorial.md, run as it stands."""

import os
import re
from pathlib import Path

import matplotlib
import numpy as np


def test_the_tutorial_finds_the_planted_gene_and_the_growing_branch(hbridge, monkeypatch):
    monkeypatch.setenv("PATH", str(hbridge.program.parent), prepend=os.pathsep)
    matplotlib.use("agg")
    page, names = (Path(__file__).parents[2] / "docs/tutorial.md").read_text(), {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    obs, drivers, trends = names["adata"].obs, names["drivers"], names["trends"]
    assert drivers.index[0] == "gene0" and trends.gene0.is_monotonic_increasing
    late = obs[obs.time == 4].groupby("type", observed=True)[["upper", "growth"]].mean()
    assert late.upper["upper"] > 0.95 and late.upper["lower"] < 0.2
    assert late.growth["upper"] > late.growth["lower"]
    assert names["unseen"].X.min() == 0 and names["unseen"].n_vars == 200
    np.testing.assert_allclose(names["kernel"].transition_matrix.sum(1), 1)
