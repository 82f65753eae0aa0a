"""The picture between black bars, against the same picture without them."""

import cv2
import numpy as np
import pytest
from support.media.videos import write_video

from kinetrace.media.black_bars import find_picture
from kinetrace.media.frame import Frame, Reorientation
from kinetrace.media.source import open_source

SCENE = cv2.resize(np.random.default_rng(0).integers(60, 200, (6, 8, 3), np.uint8), (320, 240))


@pytest.mark.parametrize("rotation", [0, 90])
@pytest.mark.parametrize("bars", [(100, 0), (0, 60), (100, 60)])
def test_crops_of_a_compressed_video_repeat_the_pictures_edge_and_not_the_bars(tmp_path, bars, rotation):
    turn, (x, y) = Reorientation(rotation), bars
    image = cv2.putText(np.pad(SCENE, ((y, y), (x, x), (0, 0))), "Set 1", (20, 30), 0, 0.5, (255, 255, 255))
    (frame,) = open_source(write_video(tmp_path / "a.mp4", [image]), reorientation=turn).frames()
    picture, plain, corner = find_picture(frame), Frame.from_rgb(turn.apply(SCENE)), turn.apply_to_size(bars)
    assert np.abs(picture.corners - [corner, np.add(corner, plain.size)]).max() <= 4
    crop = picture.frame.crop(np.column_stack([np.eye(2), np.subtract(corner, 40)]), (400, 400))
    assert np.abs(crop.astype(int) - plain.crop(np.column_stack([np.eye(2), (-40, -40)]), (400, 400))).mean() < 4


def test_a_person_before_a_black_backdrop_a_dark_wall_and_a_black_frame_have_no_bars():
    stage = cv2.ellipse(np.zeros_like(SCENE), (160, 120), (70, 110), 0, 0, 360, (200, 180, 160), cv2.FILLED)
    for image in (SCENE, stage, np.pad(SCENE, ((0, 0), (80, 0), (0, 0))), 0 * SCENE, SCENE[:1, :1]):
        frame = Frame.from_rgb(image)
        assert find_picture(frame).frame is frame
