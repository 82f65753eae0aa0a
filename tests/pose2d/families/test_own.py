"""A detector or a pose model that is a Python function. Each sequence here returns the correct result."""

import numpy as np
import pytest
from PIL import Image

import kinetrace
from kinetrace.core.custom_stages import OwnDetector, OwnModel

DOTS = {"top": (130, 60), "middle": (150, 100), "bottom": (120, 170)}


@pytest.fixture
def dots_image(tmp_path):
    """A red, a green and a blue dot."""
    y, x = np.mgrid[:240, :320]
    dots = [255 * np.exp(-((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / 50) for centre in DOTS.values()]
    Image.fromarray(np.dstack(dots).astype(np.uint8)).save(tmp_path / "dots.png")
    return tmp_path / "dots.png"


def lit_box(image):
    y, x = np.nonzero(image.any(axis=2))
    return [[x.min(), y.min(), x.max(), y.max(), 0.9]]


def dot_centres(crops):
    weights = crops / crops.sum(axis=(1, 2), keepdims=True)
    y, x = (np.einsum("hw,nhwc->nc", along, weights) for along in np.indices(crops.shape[1:3]))
    return np.dstack([x, y, np.ones(x.shape)])


def test_functions_give_image_pixels_and_are_recorded_in_the_settings(dots_image, tmp_path):
    capture = kinetrace.capture(dots_image, detector=OwnDetector(lit_box), model=OwnModel(dot_centres, list(DOTS)))
    (person,) = capture.people
    np.testing.assert_allclose(person.keypoints.points[0], list(DOTS.values()), atol=0.2)
    capture.export(tmp_path / "out", "csv")
    assert kinetrace.load(tmp_path / "out").settings["model"] == "dot_centres"
    assert not kinetrace.capture(dots_image, detector=OwnDetector(lambda _: []), model=OwnModel(dot_centres)).people


def test_a_flip_test_agrees_with_the_plain_pass(dots_image):
    model = OwnModel(lambda crops: dot_centres(crops)[:, [0, 1, 1]], ["top", "left_dot", "right_dot"])
    (person,) = kinetrace.capture(dots_image, detector=OwnDetector(lit_box), model=model, flip_test=True).people
    np.testing.assert_allclose(person.keypoints.points[0, :2], list(DOTS.values())[:2], atol=0.2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"detector": lit_box}, "`detector` must be .* an OwnDetector.* got a function"),
        ({"model": OwnDetector(lit_box)}, "`model` must be .* an OwnModel"),
        ({"detector": OwnDetector(lambda _: [[1, 2, 3, 4]])}, r"returned shape \(1, 4\) .* It must return \(N, 5\)"),
        ({"detector": "none", "model": OwnModel(dot_centres)}, r"dot_centres: .* must return \(1, 17, 3\)"),
    ],
)
def test_a_wrong_wrapper_or_output_shape_is_reported(dots_image, sample, options, cause):
    with pytest.raises(kinetrace.InputError, match=cause):
        kinetrace.capture(dots_image, **options)


def test_a_resumable_run_rejects_functions(dots_image, tmp_path):
    with pytest.raises(kinetrace.InputError, match=r"kinetrace\.capture"):
        kinetrace.run(dots_image, tmp_path / "out", detector=OwnDetector(lit_box))
