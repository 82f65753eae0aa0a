"""Cropping and resizing frames."""

import numpy as np
import pytest

from kinetrace.media.frame import Frame


@pytest.mark.parametrize("seed", range(8))
def test_a_crop_follows_its_affine_transform(seed):
    rng = np.random.default_rng(seed)
    y, x = np.indices((1000, 1000)) + 0.5
    frame = Frame.from_rgb(np.dstack([x, y, x]).astype(np.float32))
    scale, angle = rng.uniform(0.3, 9), rng.uniform(-np.pi, np.pi)
    linear = scale * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix = np.column_stack([linear, 500 - linear @ [16, 16]])
    expected = (np.indices((32, 32))[::-1].transpose(1, 2, 0) + 0.5) @ linear.T + matrix[:, 2]
    np.testing.assert_allclose(frame.crop(matrix, (32, 32))[..., :2], expected, atol=0.15)


def test_downscaling_does_not_alias_and_the_border_mode_is_respected():
    stripes = np.tile(np.uint8([0, 0, 255, 255])[None, :, None], (512, 128, 3))
    assert np.abs(Frame.from_rgb(stripes).rgb((60, 60)) - 127.5).max() < 2
    white, outside = Frame.from_rgb(np.full((64, 64, 3), 255, np.uint8)), np.array([[4.0, 0, 500], [0, 4, -500]])
    assert white.crop(outside, (8, 8)).min() == 255
    assert white.crop(outside, (8, 8), black_border=True).max() == 0


def test_keep_region_greys_out_the_rest_and_moves_nothing():
    image = np.random.default_rng(0).integers(0, 255, (60, 80, 3), np.uint8)
    expected = np.full_like(image, 127)
    expected[:30, 20:51] = image[:30, 20:51]
    np.testing.assert_array_equal(
        Frame.from_rgb(image).keep_region(np.array([20, -9]), np.array([50.5, 30])).rgb(), expected
    )
