"""Heatmap decoders, on Gaussians with known peaks."""

import cv2
import numpy as np
import pytest

from kinetrace.pose2d import decoders

TRUTH = np.random.default_rng(0).uniform(8, (40, 56), (3, 40, 2))


def gaussians(truth=TRUTH):
    offsets = truth[..., None, None] - np.indices((64, 48))[::-1]
    return np.exp((offsets**2).sum(axis=-3) / -8).astype(np.float32), offsets


@pytest.mark.parametrize(
    ("name", "max_error"), [("argmax", 0.5), ("quarter", 0.25), ("dark", 0.001), ("udp", 0.001), ("soft-argmax", 0.05)]
)
def test_known_peaks_are_found(name, max_error):
    for height in (1, 0.2):
        assert np.abs(decoders.HEATMAP_DECODERS[name](height * gaussians()[0]) - TRUTH).max() <= max_error


def test_daec_is_exact_on_unbiased_maps_and_otherwise_is_biased_up_and_left():
    assert np.abs(decoders.daec(gaussians()[0], bias=0) - TRUTH).max() < 0.005
    bias = decoders.daec(gaussians()[0]) - TRUTH
    assert ((bias > -0.35) & (bias < -0.05)).all()


def test_the_offset_integral_and_simcc_decoders_find_known_peaks():
    maps, offsets = gaussians()
    np.testing.assert_allclose(decoders.with_offsets(maps, offsets), TRUTH)
    np.testing.assert_allclose(decoders.integral((offsets**2).sum(axis=-3) / -8 + 500), TRUTH, atol=0.002)
    bins, confidence = decoders.simcc(np.array([[0, 0.2, 0.8, 0.1]]), np.array([[0.4, 0.1]]))
    assert bins.tolist() == [[2, 0]]
    assert confidence == pytest.approx([0.4])


def test_dark_equals_a_step_on_the_whole_map_blurred_by_opencv():
    noisy = (gaussians()[0][0] + np.random.default_rng(1).uniform(0, 0.1, (40, 64, 48))).astype(np.float32)
    for heatmap, found in zip(noisy, decoders.dark(noisy), strict=True):
        y, x = np.unravel_index(heatmap.argmax(), heatmap.shape)
        down, across = np.gradient(np.log(cv2.GaussianBlur(heatmap, (11, 11), 0).astype(float)))
        hessian = np.array([np.gradient(across)[::-1], np.gradient(down)[::-1]])[..., y, x]
        np.testing.assert_allclose(found, [x, y] - np.linalg.solve(hessian, [across[y, x], down[y, x]]), atol=1e-3)


@pytest.mark.parametrize("name", decoders.HEATMAP_DECODERS)
def test_blank_negative_noisy_and_corner_maps_give_points_near_the_map(name):
    noise = np.random.default_rng(2).normal(size=(30, 64, 48))
    corners = gaussians(np.array([[0, 0], [47, 63], [-3, 20.0]]))[0]
    points = decoders.HEATMAP_DECODERS[name](
        np.concatenate([np.zeros((1, 64, 48)), -np.ones((1, 64, 48)), noise, corners])
    )
    assert ((points > -4) & (points < (51, 67))).all()


def test_unflipping_swaps_left_and_right_and_applies_the_shift():
    flipped = gaussians(np.array([[[47 - 30.3, 20], [47 - 10.6, 40]]]))[0]
    for shift in (0, 1):
        unflipped = decoders.dark(decoders.unflip(flipped, [1, 0], shift))
        np.testing.assert_allclose(unflipped, [[[10.6 + shift, 40], [30.3 + shift, 20]]], atol=0.001)
