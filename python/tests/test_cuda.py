import importlib.metadata
import os
import subprocess
import sys

import pytest


def test_the_wheel_of_nvrtc_is_found_without_a_library_path():
    try:
        version = importlib.metadata.version("nvidia-cuda-nvrtc-cu12")
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("needs the cuda extra")
    script = "from hermite_bridge import _native; print(_native.nvrtc_versions())"
    environment = {key: value for key, value in os.environ.items() if key != "LD_LIBRARY_PATH"}
    found = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert "({}, {})".format(*version.split(".")) in found
