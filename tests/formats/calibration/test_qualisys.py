"""Qualisys files: which cameras are video cameras, cameras that are not upright, and Pose2Sim's conversions."""

import re
from pathlib import Path

import numpy as np
import pytest
from support.formats.calibration import DISTORTION, POINTS, ROTATION, qualisys_camera

from kinetrace.core.geometry import rotation_from_vector
from kinetrace.formats.calibration import read_camera, read_cameras

CLIP = Path("clip.avi")


@pytest.fixture
def write(tmp_path):
    def write_file(cameras, version="2023.2"):
        text = f'<calibration qtm-version="{version}"><cameras>{cameras}</cameras></calibration>'
        (tmp_path / "a.qca.txt").write_text(text)
        return tmp_path / "a.qca.txt"

    return write_file


def test_every_model_that_records_video_is_read(write):
    models = ("Miqus M3", "Miqus Video Plus", "Miqus Hybrid", "Oqus 200 C", "Arqus A12")
    assert list(read_cameras(write("".join(map(qualisys_camera, range(5), models))))) == ["1", "2", "3"]


@pytest.mark.parametrize(("turns", "stated"), [(1, 90), (1, 270), (2, 180), (3, 270), (3, 90)])
@pytest.mark.parametrize("size_known", [True, False])
def test_a_camera_that_is_not_upright_fits_its_upright_video(write, turns, stated, size_known):
    rolled = rotation_from_vector(np.array([0, 0, -turns * np.pi / 2])) @ ROTATION
    text = qualisys_camera(1, "Miqus Video", rolled)
    stored, _ = read_camera(write(text), CLIP, None)
    pixels, size = stored.project(POINTS), stored.size
    for _ in range(turns):  # clockwise
        pixels, size = np.column_stack([size[1] - pixels[:, 1], pixels[:, 0]]), size[::-1]
    path = write(text.replace("<camera ", f'<camera viewrotation="{stated}" '))
    upright, notes = read_camera(path, CLIP, size if size_known else None)
    np.testing.assert_allclose(upright.project(POINTS), pixels)
    np.testing.assert_allclose(upright.rotation, ROTATION, atol=1e-9)
    assert upright.size == size and "was rotated" in notes[0]
    if turns != 2:  # a video that was left sideways
        np.testing.assert_allclose(read_camera(path, CLIP, stored.size)[0].project(POINTS), stored.project(POINTS))


@pytest.mark.parametrize("factor", [1, 64])
def test_pose2sims_scaling_of_the_distortion_and_its_image_size_are_undone(write, factor):
    text = qualisys_camera(1, "none").replace('right="649"', 'right="650"').replace('bottom="499"', 'bottom="500"')
    text = re.sub(r'(Distortion\d)="(.*?)"', lambda match: f'{match[1]}="{factor * float(match[2])}"', text)
    camera, notes = read_camera(write(text, "none"), CLIP, (640, 480))
    np.testing.assert_allclose(camera.distortion, DISTORTION)
    assert camera.matrix[0, 0] == 800 and ["64 times" in note for note in notes] == [True] * (factor == 64)
