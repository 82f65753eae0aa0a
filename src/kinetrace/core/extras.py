"""Checks for the optional dependencies, and gives the command that installs them."""

import importlib.util
import os
import re
import shlex
import subprocess
import sys
from types import ModuleType

from kinetrace.core.errors import InputError

_MODULES_BY_EXTRA = {
    "app": ("fastapi", "uvicorn"),
    "cluster": ("distributed",),
    "eval": ("faster_coco_eval", "cdflib", "h5py"),
    "gpu": ("onnxruntime",),
    "hdf5": ("h5py",),
    "hub": ("huggingface_hub", "onnx", "safetensors"),
    "imu": ("vqf",),
    "mesh": ("anny",),
    "notebook": ("pandas", "xarray", "matplotlib"),
    "sleap": ("sleap_io",),
    "supervision": ("supervision",),
    "train": ("torch", "onnxscript", "matplotlib", "huggingface_hub", "safetensors"),
}


def is_installed(extra: str) -> bool:
    return all(map(importlib.util.find_spec, _MODULES_BY_EXTRA[extra]))


def require(extra: str, purpose: str) -> None:
    """Raises InputError if the extra is missing. `purpose` is the subject of the message, such as "Training"."""
    if not is_installed(extra):
        raise InputError(describe_missing(extra, purpose))


def import_module(name: str, extra: str, purpose: str) -> ModuleType:
    """Imports one module of an extra, whose other packages need not be installed."""
    if importlib.util.find_spec(name.partition(".")[0]) is None:
        raise InputError(describe_missing(extra, purpose))
    return importlib.import_module(name)


def describe_missing(extra: str, purpose: str) -> str:
    """Its command names this Python and the extra's packages, so it works in any folder and without a checkout."""
    from importlib.metadata import requires  # slow to import

    pattern = re.compile(rf'(.+?) *; *extra == "{extra}"')
    packages = [match[1] for line in requires("kinetrace") or () if (match := pattern.match(line))]
    python = subprocess.list2cmdline([sys.executable]) if os.name == "nt" else shlex.quote(sys.executable)
    quoted = " ".join(f'"{package}"' for package in packages)
    return f"{purpose} needs the extra `{extra}`. Install it with: {python} -m pip install {quoted}"
