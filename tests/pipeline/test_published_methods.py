"""`method`: which networks and options each published system selects, and what the result says about them."""

import json
import shutil

import numpy as np
import pytest
from support import toy_networks
from support.imu_recordings import limb_positions, simulate_sensors, twisting_motion, write_sensors, write_views
from support.media.videos import write_video
from typer.testing import CliRunner

import kinetrace
from kinetrace.cli.main import app
from kinetrace.evaluate.metrics.errors3d import joint_errors
from kinetrace.lift.lifter import CAUSAL_WEIGHTS
from kinetrace.pipeline.options import CaptureOptions


@pytest.fixture
def models(tmp_path, monkeypatch):
    """The only models folder, which is empty."""
    (folder := tmp_path / "models").mkdir()
    monkeypatch.setattr("kinetrace.models.store.search_folders", lambda: [folder])
    return folder


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder, truth = tmp_path_factory.mktemp("rig"), twisting_motion(np.arange(40) / 15)
    return truth, *write_views(folder, [truth], 2), write_sensors(folder / "imu.csv", simulate_sensors(truth).sensors)


def test_a_method_takes_the_largest_published_network_and_leaves_given_options(models):
    for name, size in (("yolov5s.onnx", 1), ("yolov5m.onnx", 2), ("higherhrnet.onnx", 3)):
        (models / name).write_bytes(bytes(size))
    options = CaptureOptions.from_keywords(method="yolov5-hr-tcm", lifter=None)
    assert (options.detector, options.model) == (str(models / "yolov5m.onnx"), None)
    assert (str(options.lifter), options.people) == ("temporal243", "tallest")
    options = CaptureOptions.from_keywords(method="yolov5-hr-tcm", detector="mine.onnx", people="all")
    assert (options.detector, options.people) == ("mine.onnx", "all")


def test_the_users_networks_run_and_are_named(models, tmp_path):
    toy_networks.detector(models / "yolov5m.onnx")
    toy_networks.heatmaps(models / "hrnet-w48.onnx")
    shutil.copy(CAUSAL_WEIGHTS, models / "temporal243.onnx")
    images = [toy_networks.draw_people(toy_networks.walkers(index)) for index in range(18)]
    capture = kinetrace.capture(write_video(tmp_path / "clip.mp4", images), method="yolov5-hr-tcm")
    assert {"yolov5m.onnx", "hrnet-w48.onnx", "temporal243.onnx"} <= set(capture.models)
    assert capture.notes[0] == (
        "Method yolov5-hr-tcm. Detector: yolov5m.onnx. Pose model: hrnet-w48.onnx. People: the tallest. "
        "Lifter: temporal243.onnx."
    )
    (person,) = capture.people
    assert np.nanmax(person.keypoints.points[..., 0]) < 160


@pytest.mark.parametrize(("flags", "rubric"), [([], "dance"), (["--rubric", "movement"], "movement")])
def test_a_score_has_the_methods_rubric_unless_one_is_given(rig, flags, rubric):
    arguments = ["score", *map(str, rig[1]), "--method", "yolov5-hr-tcm", "--lifter", str(CAUSAL_WEIGHTS), "--json"]
    result = json.loads(CliRunner().invoke(app, [*arguments, *flags], catch_exceptions=False).stdout)
    assert result["rubric"] == rubric
    assert "cam0.csv: Method yolov5-hr-tcm. People: the tallest. Lifter: causal.onnx." in result["notes"]


@pytest.mark.parametrize(("flags", "people"), [([], "tallest"), (["--people", "all"], "all")])
def test_a_flag_overrides_the_method_even_at_its_default_value(rig, tmp_path, flags, people):
    arguments = ["run", str(rig[1][0]), "--method", "yolov5-hr-tcm", "--lifter", str(CAUSAL_WEIGHTS), "--export", "csv"]
    CliRunner().invoke(app, [*arguments, "-o", str(tmp_path), *flags], catch_exceptions=False)
    assert kinetrace.load(tmp_path).settings["people"] == people


def test_a_batch_and_an_edit_take_the_shipped_lifter_by_name(rig, models, tmp_path):
    outcome, _ = kinetrace.run(rig[1], tmp_path / "out", method="multi-branch-transformer", export="csv", workers=1)
    capture = kinetrace.load(outcome.folder)
    assert "transformer.onnx" in capture.models and "Lifter: the shipped transformer" in capture.notes[0]
    edited = capture.edited(outcome.folder / "keypoints2d.csv")
    assert edited.models == capture.models and edited.notes[0] == capture.notes[0]


@pytest.mark.parametrize(
    ("has_imus", "plain", "stage"),
    [(True, True, "orn+,orpsm+, with the published search."), (False, False, "psm+, with a second search; ORN+ and")],
)
def test_geofuse_runs_with_or_without_sensors(rig, has_imus, plain, stage):
    truth, views, calibration, imu = rig
    capture = kinetrace.fuse(
        views, method="geofuse++", calibration=calibration, imu=imu if has_imus else None, plain_search=plain
    )
    assert f"Fusion: {stage}" in capture.notes[0] and len(capture.people[0].sensors) == 8 * has_imus
    assert joint_errors(*limb_positions(capture.people[0].motion, truth)).mean() < 0.035


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"method": "geofuse++"}, "`method=.* needs two or more views"),
        ({"method": "hrnet"}, "`method` must be one of yolov5-hr-tcm"),
        ({"plain_search": True}, "`plain_search` is for a pictorial model"),
    ],
)
def test_what_cannot_run_is_refused(rig, keywords, message):
    with pytest.raises(kinetrace.InputError, match=message):
        kinetrace.capture(rig[1][0], **keywords)
