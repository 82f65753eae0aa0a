"""Detectors and one-stage models, on backend with constant outputs."""

import numpy as np
import pytest
from PIL import Image
from support import toy_networks

import kinetrace
from kinetrace import InputError
from kinetrace.core.options import NetworkOptions
from kinetrace.media.frame import Frame
from kinetrace.pose2d import loader
from kinetrace.pose2d.families.table import open_model

POINTS = toy_networks.FIGURE * 190 + (90.3, 25.6)


FRAME = Frame.from_rgb(toy_networks.draw_people([POINTS]))


def _one_row(count, columns, row, values):
    rows = np.zeros((1, count, columns))
    rows[0, row, : len(values)] = values
    return rows


# In a 64-pixel input, the 320 x 240 frame is a fifth of its size, and if centred lies 8 pixels down.
_JOINTS = np.column_stack([POINTS / 5, np.full(17, 0.9)])


_DECODED = _one_row(84, 8, 9, [20, 24, 16, 32, 0.9, 0.8]) + _one_row(84, 8, slice(10, None), [32])


OUTPUTS = {
    "Yolo5": [_one_row(252, 8, [3, 4], [20, 32, 16, 32, 0.9, 0.8]) + _one_row(252, 8, 7, [50, 30, 9, 9, 1, 0, 1])],
    "Yolo8": [_one_row(84, 84, 3, [20, 32, 16, 32, 0.72]).transpose(0, 2, 1)],
    "YoloPose": [_one_row(84, 56, 3, [20, 32, 16, 32, 0.72, *np.add(_JOINTS, (0, 8, 0)).ravel()]).transpose(0, 2, 1)],
    "YoloEndToEnd": [_one_row(300, 6, 3, [12, 16, 28, 48, 0.72]) + _one_row(300, 6, 0, [40, 8, 50, 40, 0.9, 2])],
    "YoloEndToEnd pose": [_one_row(300, 57, 3, [12, 16, 28, 48, 0.72, 0, *np.add(_JOINTS, (0, 8, 0)).ravel()])],
    "Yolox raw": [_one_row(84, 8, 64 + 4 + 1, [0.25, 0.5, 0, np.log(2), 0.9, 0.8])],
    "Yolox decoded": [_DECODED],
    "Yolox suppressed": [[[[12, 8, 28, 40, 0.72], [40, 8, 50, 40, 0.9]]], [[0, 2]]],
    "Rtmo": [[[[12, 8, 28, 40, 0.72], [12, 9, 28, 40, 0.6]]], [[_JOINTS, _JOINTS]]],
    "Detr": [
        np.log(_one_row(5, 92, 2, [0, 0.72**0.2, 1 - 0.72**0.2]) + 1e-12),
        _one_row(5, 4, 2, [5 / 16, 0.5, 0.25, 2 / 3]),
    ],
}


@pytest.mark.parametrize("case", OUTPUTS)
def test_each_family_returns_boxes_in_image_pixels(tmp_path, case):
    toy_networks.constant(path := tmp_path / "a.onnx", (1, 3, 64, 64), *OUTPUTS[case])
    model = open_model(path, NetworkOptions("best"))
    assert type(model).__name__ == case.split()[0]
    np.testing.assert_allclose(model.detect(FRAME, 0.3)[:, :5], [[60, 40, 140, 200, 0.72]], atol=0.01)
    assert len(model.detect(FRAME, 0.95)) == 0
    if model.skeleton:
        Image.fromarray(FRAME.rgb()).save(tmp_path / "a.png")
        (person,) = kinetrace.capture(tmp_path / "a.png", model=path).people
        np.testing.assert_allclose(person.keypoints.points[0], POINTS, atol=0.01)


def test_a_detector_of_52_classes_is_not_taken_for_a_pose_model(tmp_path):
    path = toy_networks.constant(tmp_path / "a.onnx", (1, 3, 64, 64), np.zeros((1, 56, 84)), task="detect")
    with pytest.raises(InputError, match="finds bounding boxes, not keypoints"):
        loader.load_backend(NetworkOptions(model=path))


# A ball of class 0, and a person of class 1.
_BALL, _PERSON, _KEYPOINTS = [50, 30, 9, 9], [20, 32, 16, 32], np.add(_JOINTS, (0, 8, 0))
TWO_CLASSES = {
    "v5": _one_row(252, 7, 0, [*_BALL, 1, 0.9]) + _one_row(252, 7, 1, [*_PERSON, 1, 0, 0.72]),
    "v8": (_one_row(84, 6, 0, [*_BALL, 0.9]) + _one_row(84, 6, 1, [*_PERSON, 0, 0.72])).transpose(0, 2, 1),
    "end to end": _one_row(300, 6, 0, [40, 8, 50, 40, 0.9]) + _one_row(300, 6, 1, [12, 16, 28, 48, 0.72, 1]),
    "pose": _one_row(84, 57, 1, [*_PERSON, 0, 0.72, *_KEYPOINTS.ravel()]).transpose(0, 2, 1),
    "pose with no confidence": _one_row(84, 40, 1, [*_PERSON, 0, 0.72, *_KEYPOINTS[:, :2].ravel()]).transpose(0, 2, 1),
}


@pytest.mark.parametrize("case", TWO_CLASSES)
def test_yolos_class_names_say_which_class_is_a_person(tmp_path, case):
    def open_yolo(**metadata):
        metadata |= {"kpt_shape": "[17, 2]"} if "no confidence" in case else {}
        toy_networks.constant(
            path := tmp_path / f"{len(list(tmp_path.iterdir()))}.onnx", (1, 3, 64, 64), TWO_CLASSES[case], **metadata
        )
        return open_model(path, NetworkOptions("best"))

    for metadata in ({"names": "{0: 'ball', 1: 'Person'}"}, {"names": "['ball', 'judoka']", "person_class": "1"}):
        (row,) = open_yolo(**metadata).detect(FRAME, 0.3)
        np.testing.assert_allclose(row[:5], [60, 40, 140, 200, 0.72], atol=0.01)
        np.testing.assert_allclose(row[5:].reshape(-1, 3)[:, :2], POINTS if "pose" in case else POINTS[:0], atol=0.01)
    with pytest.raises(InputError, match=r"none of its classes is a person \(ball, racket\)"):
        open_yolo(names="{0: 'ball', 1: 'racket'}")


def test_rt_detr_is_not_taken_for_an_end_to_end_yolo(tmp_path):
    path = toy_networks.constant(tmp_path / "a.onnx", (1, 3, 64, 64), np.zeros((1, 300, 6)), description="rtdetr-l")
    with pytest.raises(InputError, match="not of a known family"):
        open_model(tmp_path / path, NetworkOptions())
