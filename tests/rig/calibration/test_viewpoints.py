"""Views that were filmed from one spot are refused, by their backgrounds or by their lack of parallax."""

import cv2
import numpy as np
import pytest
from support.media.videos import write_video
from support.rigs import cameras_around, wandering, write_view

import kinetrace
from kinetrace.core.errors import InputError
from kinetrace.rig.calibration.viewpoints import share_background


def texture(seed, size=128):
    coarse = np.random.default_rng(seed).integers(0, 256, (32, 32, 3), np.uint8)
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)


def test_a_background_is_recognised_despite_a_nudge_a_change_of_light_and_a_person():
    other = np.roll(texture(0), (3, -5), axis=(0, 1)) // 2
    other[20:110, 50:80] = 200
    assert share_background([texture(0), other])
    assert not share_background([texture(0), other, texture(1)])


def test_borders_and_plain_backdrops_are_not_a_shared_background():
    for images in ([texture(0), texture(1)], np.full((2, 128, 128, 3), 120, np.uint8)):
        for image in images:
            image[:24] = image[-24:] = 0
        assert not share_background(images)


def test_videos_from_one_spot_are_refused_before_anyone_is_tracked(tmp_path):
    paths = [tmp_path / "a.mp4", tmp_path / "b.mp4"]
    for frames, path in enumerate(paths, start=5):
        write_video(path, [texture(0, 256)] * frames)
    with pytest.raises(InputError, match="same background, so they were filmed from one spot"):
        kinetrace.fuse(paths)


def test_two_takes_with_the_same_timing_are_refused_for_lack_of_parallax(tmp_path):
    def again(times):
        return wandering(times) + np.random.default_rng(0).normal(0, 0.01, wandering(times).shape[1:]) + [0.1, 0, 0]

    camera = cameras_around(4)[0]
    paths = [write_view(tmp_path / "a.csv", camera), write_view(tmp_path / "b.csv", camera, 0.4, motion=again)]
    with pytest.raises(InputError, match=r"too little parallax.*different trials filmed from one spot"):
        kinetrace.fuse(paths)
