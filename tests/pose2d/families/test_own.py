"""A detector, a pose model or a lifter that is a Python function. Each here knows the right answer."""

import numpy as np
import pytest
from PIL import Image
from support.lifter_training import write_walks
from support.rigs import cameras_around, write_view

import kinetrace
from kinetrace.core.custom_stages import OwnDetector, OwnLifter, OwnModel
from kinetrace.core.skeleton import H36M
from kinetrace.evaluate.sets3d import read_set
from kinetrace.lift.features import normalize_image_points

DOTS = {"top": (130, 60), "middle": (150, 100), "bottom": (120, 170)}


@pytest.fixture
def dotted(tmp_path):
    """A red, a green and a blue dot."""
    y, x = np.mgrid[:240, :320]
    dots = [255 * np.exp(-((x - at[0]) ** 2 + (y - at[1]) ** 2) / 50) for at in DOTS.values()]
    Image.fromarray(np.dstack(dots).astype(np.uint8)).save(tmp_path / "dots.png")
    return tmp_path / "dots.png"


def lit_box(picture):
    y, x = np.nonzero(picture.any(axis=2))
    return [[x.min(), y.min(), x.max(), y.max(), 0.9]]


def dot_centres(crops):
    weights = crops / crops.sum(axis=(1, 2), keepdims=True)
    y, x = (np.einsum("hw,nhwc->nc", along, weights) for along in np.indices(crops.shape[1:3]))
    return np.dstack([x, y, np.ones(x.shape)])


def test_a_detector_and_a_model_give_the_pictures_pixels_and_are_on_record(dotted, tmp_path):
    capture = kinetrace.capture(dotted, detector=OwnDetector(lit_box), model=OwnModel(dot_centres, list(DOTS)))
    (person,) = capture.people
    np.testing.assert_allclose(person.keypoints.points[0], list(DOTS.values()), atol=0.2)
    capture.export(tmp_path / "out", "csv")
    assert kinetrace.load(tmp_path / "out").settings["model"] == "dot_centres"
    assert not kinetrace.capture(dotted, detector=OwnDetector(lambda _: []), model=OwnModel(dot_centres)).people


def test_a_mirrored_pass_agrees_with_the_plain_one(dotted):
    model = OwnModel(lambda crops: dot_centres(crops)[:, [0, 1, 1]], ["top", "left_dot", "right_dot"])
    (person,) = kinetrace.capture(dotted, detector=OwnDetector(lit_box), model=model, flip_test=True).people
    np.testing.assert_allclose(person.keypoints.points[0, :2], list(DOTS.values())[:2], atol=0.2)


def test_a_lifter_that_looks_up_the_truth_has_no_error(tmp_path):
    sequences = read_set(write_walks(tmp_path), "val")
    known = np.concatenate([normalize_image_points(one.pixels, one.camera.size) for one in sequences])
    truth = np.concatenate([one.positions for one in sequences])

    def looked_up(points):
        return truth[np.abs(points[:, 2:-1, None] @ [1, 1j] - known).sum(axis=-1).argmin(axis=-1)]

    result = kinetrace.evaluate_3d(
        tmp_path, split="val", lifter=OwnLifter(looked_up, rate=30, behind=2, ahead=1), flip=False
    )
    assert result.metrics["mpjpe_mm"] < 0.01 and result.measured.startswith("looked_up")


def test_a_lifter_gets_anyone_as_large_as_in_its_training_and_gives_the_body(tmp_path):
    sizes = []

    def flat(points):
        sizes.append(np.std(points @ [1, 1j], axis=-1).mean())
        return np.pad(2.3 * (points - points[:, :, :1]), ((0, 0), (0, 0), (0, 0), (0, 1)))

    view = write_view(tmp_path / "a.csv", cameras_around(1)[0], seconds=1)
    (person,) = kinetrace.capture(view, lifter=OwnLifter(flat, H36M.joints)).people
    assert sizes == [pytest.approx(0.2, rel=0.05)] and np.isfinite(person.angles["left_knee_flexion"]).all()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"detector": lit_box}, r"kinetrace.OwnDetector\(function\)"),
        ({"model": OwnDetector(lit_box)}, "kinetrace.OwnModel"),
        ({"detector": OwnDetector(lambda _: [[1, 2, 3, 4]])}, r"returned shape \(1, 4\) .* It must return \(N, 5\)"),
        ({"detector": "none", "model": OwnModel(dot_centres)}, r"dot_centres: .* must return \(1, 17, 3\)"),
    ],
)
def test_what_does_not_fit_is_named(dotted, sample, given, cause):
    with pytest.raises(kinetrace.InputError, match=cause):
        kinetrace.capture(dotted, **given)


def test_a_run_that_may_resume_takes_only_files(dotted, tmp_path):
    with pytest.raises(kinetrace.InputError, match=r"kinetrace\.capture"):
        kinetrace.run(dotted, tmp_path / "out", detector=OwnDetector(lit_box))
