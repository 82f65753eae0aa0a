"""The real networks on a clip that is tagged as turned, or is turned with no tag."""

import cv2
import numpy as np
import pytest
from pose2d.test_estimation import LIMBS
from support.videos import tag_display_matrix, write_video

import kinetrace


@pytest.fixture(scope="module")
def upright(walking_clip):
    return kinetrace.capture(walking_clip).people[0].keypoints.points


def test_each_rotation_tag_gives_the_upright_keypoints_within_two_pixels_on_average(tmp_path, walking):
    """Without loss, since an encoder's noise differs with the turn and moves keypoints by itself."""
    found = []
    for quarters, matrix in enumerate([(1, 0, 0, 1), (0, 1, -1, 0), (-1, 0, 0, -1), (0, -1, 1, 0)]):
        pictures = [np.rot90(picture, quarters) for picture in walking[:15]]
        path = write_video(tmp_path / f"{quarters}.mov", pictures, codec="png", pix_fmt="rgb24")
        found.append(kinetrace.capture(tag_display_matrix(path, *matrix)).people[0].keypoints.points)
    apart = np.linalg.norm(np.array(found[1:]) - found[0], axis=-1)
    assert np.nanmean(apart, axis=(1, 2)).max() < 2


@pytest.mark.parametrize("degrees", [40, 90, 180, 235])
def test_at_any_angle_the_error_is_at_most_half_as_much_again(tmp_path, walking, upright, sample_capture, degrees):
    """The sample has no labels. Its keypoints at twice the size, from the whole picture, stand in for them."""
    large = sample_capture.people[1].keypoints
    truth = large.points[np.searchsorted(large.frames, range(120, 150))] / 2 - [160, 256]
    matrix = cv2.getRotationMatrix2D((180, 120), degrees, 1) + np.array([[0, 0, 20], [0, 0, 80]])
    path = write_video(tmp_path / "a.mp4", [cv2.warpAffine(picture, matrix, (400, 400)) for picture in walking])
    found = kinetrace.capture(path).people[0].keypoints.points
    turned = (found - 0.5 - matrix[:, 2]) @ matrix[:, :2] + 0.5  # OpenCV's matrix counts from a pixel's centre
    error, upright_error = (np.linalg.norm(points - truth, axis=-1)[:, LIMBS].mean() for points in (turned, upright))
    assert error <= 1.5 * upright_error
