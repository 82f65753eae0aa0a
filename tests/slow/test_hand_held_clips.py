"""The real networks on the sample clip, made smaller and filmed again through a camera that shakes, pans and zooms."""

import cv2
import numpy as np
import pytest
from support.media.videos import write_video

import kinetrace
from benchmarks.hand_held import compare_captures
from benchmarks.support.simulated_camera import CameraMove
from kinetrace.core.camera import Camera
from kinetrace.media.source import open_source

SIZE = (1060, 596)  # 60 % of the original


@pytest.fixture(scope="module")
def small_images(sample):
    return [frame.rgb(SIZE) for frame in open_source(sample).frames()]


@pytest.fixture(scope="module")
def small(small_images, tmp_path_factory):
    return kinetrace.capture(write_video(tmp_path_factory.mktemp("small") / "a.mp4", small_images))


def jumper_and_walker(capture):
    return sorted(capture.people, key=lambda person: person.motion.frames[0])


def test_a_smaller_copy_keeps_the_jumper_s_depth_and_the_walker_s_step(small, sample_capture):
    (jumper, walker), (_, original) = jumper_and_walker(small), jumper_and_walker(sample_capture)
    assert jumper.motion.frames[-1] > 215 and np.ptp(jumper.motion.positions[:, 0, 1]) < 1
    step, expected = (kinetrace.measure(person).gait.step_length_m for person in (walker, original))
    assert step == pytest.approx(expected, rel=0.06)


def test_a_hand_held_camera_keeps_travel_and_the_heights_of_hops(small, small_images, tmp_path):
    move = CameraMove("hand-held", shake_deg=0.6, pan_deg=6, zoom=1.2, seed=7)
    homographies = move.homographies(Camera.assume(SIZE, 0.8 * SIZE[0]), np.arange(len(small_images)) / 30)
    images = [
        cv2.warpPerspective(image, homography, SIZE, borderMode=cv2.BORDER_REPLICATE)
        for image, homography in zip(small_images, homographies, strict=True)
    ]
    capture = kinetrace.capture(write_video(tmp_path / "a.mp4", images))
    travel_pct, jumps_cm = compare_captures(small, capture)
    assert capture.views[0].camera_moves and len(travel_pct) == 2 and np.abs(travel_pct).max() < 10
    assert kinetrace.measure(jumper_and_walker(capture)[0]).gait is None
    assert len(jumps_cm) >= 4 and np.abs(jumps_cm[:4]).mean() < 3
