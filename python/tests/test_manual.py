"""The manual's commands and code, run as they stand."""

import os
import re
import subprocess
from pathlib import Path

import matplotlib
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
PAGES += [ROOT / folder / "README.md" for folder in ("examples", "paper_checks")]


@pytest.fixture
def follow(hbridge, monkeypatch):
    """Runs the blocks of some pages in order, but for lines that build or benchmark."""
    monkeypatch.setenv("PATH", str(hbridge.program.parent), prepend=os.pathsep)
    matplotlib.use("agg")

    def run(*pages):
        names, text = {}, "".join((ROOT / page).read_text() for page in pages)
        for language, block in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
            if language == "python":
                exec(block, names)
                continue
            for line in block.splitlines():
                if not line.startswith("cargo "):
                    subprocess.run(line, shell=True, check=True)
        return names

    return run


def test_the_readme_draws_a_bridge(follow):
    follow("README.md")
    assert Path("bridge.svg").read_text().rstrip().endswith("</svg>")


def test_two_clouds_get_a_drift_with_bands_and_a_gradient(follow):
    pytest.importorskip("torch")
    names = follow("docs/two-clouds.md", "docs/method.md")
    assert np.abs(names["velocity"].mean(0) - 3).max() < 0.2
    assert ((names["low"] < names["drift"]) & (names["drift"] < names["high"])).all()
    assert (names["noise"].grad.sum(0) < 0).all()
    assert (names["noise"] * (names["partners"] - 3)).mean() > 0.7


def test_the_tutorial_finds_the_planted_gene_and_the_growing_branch(follow):
    names = follow("docs/time-courses.md", "docs/other-tools.md")
    obs, drivers, trends = names["adata"].obs, names["drivers"], names["trends"]
    assert drivers.index[0] == "gene0" and trends.gene0.is_monotonic_increasing
    late = obs[obs.time == 4].groupby("type", observed=True)[["upper", "growth"]].mean()
    assert late.upper["upper"] > 0.95 and late.upper["lower"] < 0.2
    assert late.growth["upper"] > late.growth["lower"]
    assert names["unseen"].X.min() == 0 and names["unseen"].n_vars == 200
    np.testing.assert_allclose(names["kernel"].transition_matrix.sum(1), 1)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", it).replace(" ", "-") for it in headings]
