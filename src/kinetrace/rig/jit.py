"""How the rig's loops are compiled. Importing this imports numba."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written to
        return numba.njit(nogil=True, error_model="numpy", **options)(function)


# For loops that meet no NaN and no infinity, which lets them use vector instructions.
compiled_finite = partial(compiled, fastmath=True)
inlined_finite = partial(compiled, fastmath=True, forceinline=True)
