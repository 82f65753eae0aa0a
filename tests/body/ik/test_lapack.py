"""LAPACK's banded solver, loaded without its package."""

import subprocess
import sys

import numpy as np
import pytest

from kinetrace.body.ik.lapack import solve_banded

SCRIPT = """
import sys
import numpy as np
from kinetrace.body.ik.lapack import solve_banded

bands, rhs = np.array([[4.0, 5, 6, 7], [1, 2, 1, 0], [1, 1, 0, 0]]), np.arange(8.0).reshape(4, 2)
solution = solve_banded(bands, rhs)
assert "scipy.linalg" not in sys.modules
import scipy.linalg

np.testing.assert_array_equal(solution, scipy.linalg.solveh_banded(bands, rhs, lower=True))
"""


def test_it_gives_scipys_solution_without_importing_scipy_linalg_which_still_works_afterwards():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)


def test_a_matrix_that_is_not_positive_definite_is_refused():
    with pytest.raises(np.linalg.LinAlgError):
        solve_banded(np.array([[1.0, 1], [2, 0]]), np.ones((2, 1)))
