"""Banded least squares and temporal smoothing."""

import numpy as np
import pytest

from kinetrace.body.ik.smoothing import (
    BandedLeastSquares,
    apply_stencils,
    difference_stencils,
    find_spikes,
    smooth_positions,
)

seeds = pytest.mark.parametrize("seed", range(4))


@seeds
def test_banded_least_squares_agrees_with_a_dense_solve(seed):
    rng = np.random.default_rng(seed)
    times, targets = np.cumsum(rng.uniform(0.5, 2, 9)), rng.normal(size=(9, 3))
    stencils, factor = difference_stencils(times, 2), rng.normal(size=(3, 3))
    np.testing.assert_allclose(apply_stencils(stencils, times**2), 2)
    problem = BandedLeastSquares(9, 3, 2)
    problem.add(np.ones((9, 1)), np.tile(np.eye(3), (9, 1, 1)), targets[..., None])
    problem.add(stencils, np.tile(factor.T @ factor, (7, 1, 1)))
    design = np.vstack([np.eye(27), np.kron(apply_stencils(stencils, np.eye(9)), factor)])
    np.testing.assert_allclose(
        problem.solve().ravel(), np.linalg.lstsq(design, np.pad(targets.ravel(), (0, 21)))[0], atol=1e-9
    )


@pytest.mark.parametrize("rate", [30, 240])
def test_smoothing_reduces_noise_and_preserves_a_landing(rate):
    times = np.arange(2 * rate) / rate
    truth = np.zeros((len(times), 1, 3))
    truth[:, 0, 2] = np.maximum(0, 0.5 - 9.81 / 2 * (times - 1) ** 2)
    noisy = truth + np.random.default_rng(0).normal(0, 0.008, truth.shape)
    errors = np.abs(smooth_positions(noisy, times) - truth)
    assert errors.mean() < 0.75 * np.abs(noisy - truth).mean() and errors.max() < 0.03


def test_a_spike_is_found_and_a_sharp_reversal_is_not():
    times = np.arange(30) / 30
    reversal = 12 * np.abs(times - times[10])[:, None]
    spike = 0.5 * (np.arange(30) == 20)[:, None]
    np.testing.assert_allclose(find_spikes(reversal + spike, times), spike, atol=1e-9)
    assert not find_spikes(spike, 6 * times).any()
