"""The real networks on a clip that has a rotation tag, or is rotated without one."""

import cv2
import numpy as np
import pytest
from support.media.videos import tag_display_matrix, write_video

import kinetrace
from kinetrace.core.skeleton import BLAZEPOSE, LIMB_JOINTS
from kinetrace.media.source import open_source
from kinetrace.pose2d.roi import Roi

LIMBS = BLAZEPOSE.indices(LIMB_JOINTS)


@pytest.fixture(scope="module")
def upright(walking_clip):
    return kinetrace.capture(walking_clip).people[0].keypoints.points


def test_each_rotation_tag_gives_the_upright_keypoints_within_two_pixels_on_average(tmp_path, walking):
    """The codec is lossless, since an encoder's noise differs with the rotation and moves keypoints by itself.

    Crops still differ by rounding. In bf16 that can tip which leg is called left after the legs cross, so keypoints are
    compared with either side's, and the crops themselves show that no tag mirrors the image.
    """
    found, crops = [], []
    for quarters, matrix in enumerate([(1, 0, 0, 1), (0, 1, -1, 0), (-1, 0, 0, -1), (0, -1, 1, 0)]):
        images = [np.rot90(image, quarters) for image in walking[:15]]
        path = write_video(tmp_path / f"{quarters}.mov", images, codec="png", pix_fmt="rgb24")
        found.append(kinetrace.capture(path := tag_display_matrix(path, *matrix)).people[0].keypoints.points)
        crops.append(next(open_source(path).frames()).crop(Roi(200.3, 110.7, 243.1, 0.17).to_image(256), (256, 256)))
    assert np.ptp(crops, axis=0).max() <= 1
    sides = found[0], found[0][:, BLAZEPOSE.mirror]
    distances = np.minimum(*(np.linalg.norm(np.array(found[1:]) - upright, axis=-1) for upright in sides))
    assert np.nanmean(distances, axis=(1, 2)).max() < 2


@pytest.mark.parametrize("degrees", [40, 90, 180, 235])
def test_at_any_angle_the_error_is_at_most_one_and_a_half_times_the_upright_error(
    tmp_path, walking, upright, sample_capture, degrees
):
    """The sample has no labels. Its keypoints at twice the size, from the whole image, stand in for them."""
    large = sample_capture.people[1].keypoints
    truth = large.points[np.searchsorted(large.frames, range(120, 150))] / 2 - [160, 256]
    matrix = cv2.getRotationMatrix2D((180, 120), degrees, 1) + np.array([[0, 0, 20], [0, 0, 80]])
    path = write_video(tmp_path / "a.mp4", [cv2.warpAffine(image, matrix, (400, 400)) for image in walking])
    found = kinetrace.capture(path, rotate=0).people[0].keypoints.points
    unrotated = (found - 0.5 - matrix[:, 2]) @ matrix[:, :2] + 0.5  # OpenCV's matrix counts from a pixel's centre
    error, upright_error = (np.linalg.norm(points - truth, axis=-1)[:, LIMBS].mean() for points in (unrotated, upright))
    assert error <= 1.5 * upright_error
