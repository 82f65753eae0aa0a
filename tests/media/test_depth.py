import numpy as np
import pytest
from PIL import Image
from support.media.depth_images import write_depth

from kinetrace.core.errors import InputError
from kinetrace.media.depth import DepthFrames, ShadedDepth, read_depth, shade_depth
from kinetrace.media.frame import Reorientation


@pytest.mark.parametrize("suffix", ["png", "tiff", "pgm"])
def test_millimetres_are_read_exactly_and_holes_are_nan(tmp_path, suffix):
    Image.fromarray(np.array([[0, 1, 2810], [65535, 40000, 255]], np.uint16)).save(path := tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(read_depth(path), [[np.nan, 0.001, 2.81], [np.nan, 40, 0.255]], rtol=1e-6)


@pytest.mark.parametrize("mode", ["L", "RGB", "F"])
def test_an_image_that_is_not_16_bit_is_refused(tmp_path, mode):
    Image.new(mode, (4, 4)).save(path := tmp_path / "a.tiff")
    with pytest.raises(InputError, match="16-bit"):
        read_depth(path)


def test_samples_follow_the_frames_in_natural_order_and_the_reorientation(tmp_path):
    images = [np.array([[1000, 2000, 3000], [4000, 5000, 6000]], np.uint16) + n for n in range(12)]
    folder, corners = write_depth(tmp_path, images), np.array([[[0.1, 0.1], [0.9, 0.1], [1.1, 0.5], [np.nan, 0]]])
    (plain,) = DepthFrames(folder).sample([(np.array([10]), corners)])
    (rotated,) = DepthFrames(folder, Reorientation(90)).sample([(np.array([2]), corners)])
    np.testing.assert_allclose(plain, [[1.01, 3.01, np.nan, np.nan]], rtol=1e-6)
    np.testing.assert_allclose(rotated, [[4.002, 1.002, np.nan, np.nan]], rtol=1e-6)
    assert DepthFrames(folder).sha256() == ShadedDepth(folder, 30).sha256()


def test_an_image_of_another_size_is_refused(tmp_path):
    frames = DepthFrames(write_depth(tmp_path, [np.ones((4, 4), np.uint16), np.ones((4, 5), np.uint16)]))
    with pytest.raises(InputError, match=r"1\.png: its size differs"):
        frames.read(1)


def test_shading_is_lit_from_above_whatever_the_background():
    down, across = (np.indices((240, 320), np.float32) - np.float32([[[120]], [[160]]])) / 100
    ball = 3 - np.sqrt(np.where(down**2 + across**2 < 0.25, 0.25 - down**2 - across**2, np.nan))
    alone, before_wall = shade_depth(ball), shade_depth(np.nan_to_num(ball, nan=7))
    assert alone[95, 160] > alone[145, 160] + 50
    np.testing.assert_array_equal(alone[95:145, 135:185], before_wall[95:145, 135:185])
    assert np.ptp(shade_depth(np.full((9, 700), np.nan, np.float32))) == 0
