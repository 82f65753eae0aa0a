"""Top-down model families, on toy networks whose correct outputs are known."""

import json

import cv2
import numpy as np
import pytest
from support import toy_networks

from kinetrace.core.options import NetworkOptions
from kinetrace.core.skeleton import COCO_JOINTS
from kinetrace.media.frame import Frame
from kinetrace.pose2d import decoders, loader
from kinetrace.pose2d.roi import BoxRoi

POINTS = toy_networks.FIGURE * 190 + (90.3, 25.6)


FRAME, BOX = Frame.from_rgb(toy_networks.draw_people([POINTS])), np.array([45, 25, 136, 215, 1.0])


JOINT_NAMES = json.dumps(COCO_JOINTS)


def load_without_detector(model, **options):
    return loader.load_backend(NetworkOptions(model=model, detector="none", **options))


@pytest.mark.parametrize(
    "write_network",
    [
        toy_networks.heatmaps,
        toy_networks.simcc,
        toy_networks.offsets,
        lambda path: toy_networks.coordinates(path, joints=JOINT_NAMES),
        lambda path: toy_networks.heatmaps(path, gain=9.0, decoder="integral"),
        lambda path: toy_networks.heatmaps(path, bgr=True, colour_order="bgr", box_margin="1.1"),
        lambda path: toy_networks.heatmaps(path, shape=("n", 3, "h", "w")),
        lambda path: toy_networks.heatmaps(path, shape=(2, 3, 256, 192)),
    ],
)
def test_top_down_families_find_the_dots(tmp_path, write_network):
    backend = load_without_detector(write_network(tmp_path / "a.onnx"))
    (found,) = backend.estimate_keypoints(FRAME, BOX[None, :4])
    assert found.skeleton.joints == COCO_JOINTS
    assert np.abs(found.points[0] - POINTS).max() < 1
    assert np.abs((found.points[0] - POINTS).mean(axis=0)).max() < 0.15
    assert found.confidence.min() > 0.5
    if maps := backend.compute_heatmaps(FRAME, found):
        peaks = decoders.dark(maps.values) @ maps.to_pixels[:, :2].T + maps.to_pixels[:, 2]
        assert np.abs(peaks - POINTS).max() < 1.2
        assert 0 <= maps.values.min() < 0.5 < maps.values.max() <= 1
    else:
        assert type(backend.model).__name__ == "CoordinateModel"


@pytest.mark.parametrize(
    ("write_network", "bias"),
    [
        (toy_networks.heatmaps, 0.5),
        (toy_networks.simcc, 0),
        (toy_networks.offsets, 0),
        (lambda path: toy_networks.coordinates(path, joints=JOINT_NAMES), 0),
    ],
)
def test_a_flip_test_agrees_with_the_plain_pass(tmp_path, write_network, bias):
    """The toy networks see colours, so left and right must not be swapped. MMPose's shift is biased by half a pixel."""
    model = load_without_detector(write_network(tmp_path / "a.onnx"), flip_test=True).model
    model._mirror = list(range(17))
    errors = model.estimate([BoxRoi(FRAME, BOX)])[0].points - POINTS
    assert np.abs(errors.mean(axis=0) - (bias, 0)).max() < 0.15


def test_options_override_the_files_metadata(tmp_path, files):
    swapped = toy_networks.heatmaps(tmp_path / "a.onnx", colour_order="bgr", decoder="dark")
    errors = [
        np.abs(load_without_detector(swapped, **options).model.estimate([BoxRoi(FRAME, BOX)])[0].points - POINTS).mean()
        for options in ({}, {"colour_order": "rgb", "decoder": "argmax"}, {"colour_order": "rgb"})
    ]
    assert errors[0] > 10 > errors[1] > 0.6 > 0.2 > errors[2]


def test_an_upside_down_person_is_cropped_upright(files):
    model, inverted = load_without_detector(files["model"]).model, (319, 239) - POINTS
    frame = Frame.from_rgb(toy_networks.draw_people([inverted]))
    assert abs(BoxRoi.around_keypoints(frame, inverted, model.skeleton).angle) == pytest.approx(np.pi)
    assert np.abs(model.estimate_at(frame, inverted + 3, model.skeleton).points - inverted).max() < 1


def test_a_crop_equals_opencvs_three_point_warp_to_the_byte(files):
    """As rtmlib cuts it."""
    rng, model = np.random.default_rng(0), load_without_detector(files["model"]).model
    image = rng.integers(0, 255, (240, 320, 3), np.uint8)
    for box in rng.uniform(0, 40, (10, 4)) + np.array([0, 0, 250, 150]):
        (x, y), half_width = (box[:2] + box[2:]) / 2, (box[2] - box[0]) * 1.25 / 2
        x, y, top = np.float32([x, y, y - half_width])
        points = np.float32([[x, y], [x, top], [x - (y - top), top]])
        to_crop = cv2.getAffineTransform(points, np.float32([[96, 128], [96, 32], [0, 32]]))
        crop = model.crop(BoxRoi(Frame.from_rgb(image), box))
        np.testing.assert_array_equal(crop, cv2.warpAffine(image, to_crop, toy_networks.CROP))


def test_3d_output_is_rotated_from_the_crops_axes_to_the_cameras(files, monkeypatch):
    model = load_without_detector(files["model"]).model
    assert model.estimate([BoxRoi(FRAME, BOX)])[0].points_3d is None
    above_pelvis = np.tile([0, -1, 0.2], (1, 17, 1))
    monkeypatch.setattr(model, "decode_3d", lambda outputs: above_pelvis)
    (lying,) = model.estimate([BoxRoi(FRAME, BOX, np.pi / 2)])  # The head points to the right of the image.
    np.testing.assert_allclose(lying.points_3d, np.tile([1, 0, 0.2], (17, 1)), atol=1e-9)


@pytest.mark.parametrize(("scale", "metadata"), [(10, {}), (5, {"max_score": "5"})])
def test_simcc_scores_of_another_range_do_not_make_a_hidden_joint_seen(tmp_path, scale, metadata):
    gain = np.r_[0.1, np.full(16, 0.8)]
    plain, scaled = (
        load_without_detector(model).estimate_keypoints(FRAME, BOX[None, :4])[0].confidence[0]
        for model in (
            toy_networks.simcc(tmp_path / "a.onnx", gain),
            toy_networks.simcc(tmp_path / "b.onnx", scale * gain, **metadata),
        )
    )
    np.testing.assert_allclose(scaled, plain, atol=0.02)
    assert scaled[0] < 0.2 and scaled[1:].min() > 0.5
