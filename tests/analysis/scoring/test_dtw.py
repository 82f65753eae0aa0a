"""Dynamic time warping."""

import itertools

import numpy as np
import pytest

from kinetrace.analysis.scoring.dtw import SubsequenceDtw


@pytest.mark.parametrize("seed", range(5))
def test_the_best_path_is_the_cheapest_of_all_paths(seed):
    rng = np.random.default_rng(seed)
    costs, penalties, min_step = rng.random((5, 6)), rng.random(3), int(rng.integers(-1, 1))

    def total(path):
        steps = np.diff(path) - min_step
        return costs[range(5), path].sum() + penalties[steps].sum() if set(steps) <= {0, 1, 2} else np.inf

    assert SubsequenceDtw(costs, min_step, penalties).best_path().tolist() == list(
        min(itertools.product(range(6), repeat=5), key=total)
    )
