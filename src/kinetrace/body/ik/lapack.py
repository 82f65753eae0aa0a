"""LAPACK's banded Cholesky solver, from SciPy, without the 0.2 s that importing `scipy.linalg` adds to every run."""

import functools
import importlib
import importlib.util
import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

import numpy as np

_EXTENSION = "scipy.linalg._flapack"  # `scipy.linalg.lapack` exports this module's functions


def solve_banded(bands: np.ndarray, rhs: np.ndarray) -> np.ndarray:
    """The (N, K) solution for (N, K) `rhs`, as from `scipy.linalg.solveh_banded` with (B, N) lower `bands`."""
    _, solution, status = _lapack().dpbsv(bands, rhs, lower=True)
    if status:
        raise np.linalg.LinAlgError(f"the matrix is not positive definite (LAPACK's status is {status})")
    return solution


@functools.cache
def _lapack() -> ModuleType:
    """Loads the compiled extension alone. If a release of SciPy has moved it, the public module is imported."""
    import scipy  # on Windows, this makes its libraries findable

    spec = PathFinder.find_spec(_EXTENSION, [str(Path(scipy.__file__).with_name("linalg"))])
    if spec and spec.loader and "scipy.linalg" not in sys.modules:
        with suppress(ImportError):
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            sys.modules.pop(_EXTENSION, None)  # so that a later import of the package binds it as usual
            if hasattr(module, "dpbsv"):
                return module
    return importlib.import_module("scipy.linalg.lapack")
