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
    monkeypatch.chdir(tmp_path)

    def run(line):
        return subprocess.check_output([run.program, *line.split()], text=True)

    run.program = Path(os.environ.get("HBRIDGE", built))
    return run
