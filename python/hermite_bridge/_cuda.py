"""NVIDIA's wheels of NVRTC, which install outside the library path."""

import os
import sys

from . import _native

#: Of CUDA 12 and 13, on Linux and on Windows.
_FOLDERS = "cuda_nvrtc/lib", "cuda_nvrtc/bin", "cu13/lib", "cu13/bin/x86_64"


def announce_wheels() -> None:
    """Nothing is loaded until a GPU is used."""
    for site in filter(None, sys.path):
        for folder in _FOLDERS:
            if os.path.isdir(directory := os.path.join(site, "nvidia", folder)):
                _native.find_nvrtc_in(os.path.abspath(directory))
