"""Interlacing that has lost its flag, and sources that are rotated or mirrored on request."""

import itertools

import numpy as np
import pytest
from PIL import Image
from support.media.videos import patches, tag_display_matrix, write_video

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.media.decode.interlacing import is_combed
from kinetrace.media.frame import MIRROR_TAG_NOTE, Reorientation
from kinetrace.media.source import open_source


def bar_at(x):
    image = np.full((240, 320, 3), 60, np.uint8)
    image[60:180, x : x + 20] = 200
    return image


def test_a_combed_frame_gives_its_top_field_and_a_progressive_one_keeps_every_row(tmp_path):
    combed = bar_at(100)
    combed[1::2] = bar_at(130)[1::2]
    first, second = open_source(write_video(tmp_path / "a.mp4", [combed, bar_at(100)])).frames()
    assert np.abs(first.rgb()[70:170].astype(int) - bar_at(100)[70:170]).max() < 25
    assert second.planes[0].shape == (240, 320)


def test_sensor_noise_and_window_blinds_are_not_combing():
    noise = np.random.default_rng(0).normal(128, 12, (480, 640)).astype(np.uint8)
    blinds = np.tile(np.uint8([40, 40, 220, 220])[:, None], (120, 640))
    assert not is_combed(noise) and not is_combed(blinds)


@pytest.mark.parametrize("suffix", [".mov", ".png"])
def test_a_source_is_rotated_clockwise_and_then_flipped(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    if suffix == ".png":
        Image.fromarray(patches()).save(path)
    else:
        write_video(path, [patches()], codec="png", pix_fmt="rgb24")
    for degrees, mirrored in itertools.product((0, 90, 180, 270), (False, True)):
        expected = np.asarray(Image.fromarray(patches()).rotate(-degrees, expand=True))[:, :: -1 if mirrored else 1]
        source = open_source(path, reorientation=Reorientation(degrees, mirrored))
        assert np.array_equal(next(source.frames()).rgb(), expected)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_keypoints_follow_their_pixels_and_the_inverse_brings_them_back(degrees, mirrored):
    turn, rng, count = Reorientation(degrees, mirrored), np.random.default_rng(0), len(BLAZEPOSE)
    image, pixels = rng.random((30, 50)), rng.integers(0, (50, 30), (count, 2))
    track = Keypoints(BLAZEPOSE, np.arange(1), np.zeros(1), pixels[None] + 0.5, np.ones((1, count)), np.ones(1))
    moved = turn.apply_to_keypoints(track, (50, 30))
    x, y = moved.points[0, BLAZEPOSE.mirror if mirrored else slice(None)].astype(int).T
    assert np.array_equal(turn.apply(image)[y, x], image[pixels[:, 1], pixels[:, 0]])
    assert np.array_equal(turn.inverse.apply_to_keypoints(moved, turn.apply_to_size((50, 30))).points, track.points)


def test_a_tag_that_mirrors_gets_a_note_unless_the_picture_is_flipped_back(tmp_path):
    path = write_video(tmp_path / "a.mp4", [patches()] * 2)
    assert open_source(tag_display_matrix(path, 0, 1, -1, 0)).notes == []
    assert open_source(tag_display_matrix(path, -1, 0, 0, 1)).notes == [MIRROR_TAG_NOTE]
    assert open_source(path, reorientation=Reorientation(mirrored=True)).notes == []
    exif = Image.Exif()
    exif[274] = 2
    Image.fromarray(patches()).save(tmp_path / "a.jpg", exif=exif)
    assert open_source(tmp_path / "a.jpg").notes == [MIRROR_TAG_NOTE]
