"""Decorators that compile loops with numba. Importing this module imports numba, which is slow."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compiles `function` at its first call, and caches the machine code on disk if it can."""
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache is writable
        return numba.njit(nogil=True, error_model="numpy", **options)(function)


# For loops whose values are never NaN or infinite, which lets the compiler vectorise them.
compiled_finite = partial(compiled, fastmath=True)
inlined_finite = partial(compiled, fastmath=True, forceinline=True)
