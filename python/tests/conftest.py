import os
import subprocess
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def clouds():
    rng = np.random.default_rng(0)
    return rng.normal(size=(120, 2)), rng.normal(1, 0.7, size=(150, 2))


@pytest.fixture
def hbridge(tmp_path, monkeypatch):
    """Runs the command of the same checkout, in an empty directory."""
    built = Path(__file__).parents[2] / "target/release/hbridge"
    program = os.environ.get("HBRIDGE", built)
    monkeypatch.chdir(tmp_path)
    return lambda line: subprocess.check_output([program, *line.split()], text=True)
