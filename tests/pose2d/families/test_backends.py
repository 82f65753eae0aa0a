"""`model` and `detector` from start to finish, on toy networks."""

import json

import numpy as np
import pytest
from support import toy_networks
from support.media.videos import write_video
from support.toy_networks import walkers

import kinetrace
from kinetrace import InputError
from kinetrace.core import geometry, skeleton
from kinetrace.core.options import NetworkOptions
from kinetrace.media.source import open_source
from kinetrace.pose2d import loader
from kinetrace.pose2d.estimation import estimate_keypoints


def test_the_command_takes_a_model_and_a_detector_and_writes_every_format(files, command, tmp_path):
    video = write_video(tmp_path / "a.mp4", [toy_networks.draw_people(walkers(0), radius=6)] * 12)
    formats = "csv,report,overlay,trc,bvh,coco,openpose"
    done = command(
        "run", video, "-o", tmp_path, "--model", files["model"], "--detector", files["detector"], "--export", formats
    )
    assert done.returncode == 0
    assert "maps.onnx has no toes" in done.stdout
    capture = kinetrace.load(tmp_path)
    assert np.median(np.abs(capture.people[0].keypoints.points - walkers(0)[0])) < 1.5
    assert np.isfinite(capture.people[0].angles["left_knee_flexion"]).all()
    assert {"maps.onnx", "boxes.onnx"} <= set(capture.models)
    assert (tmp_path / "keypoints2d.csv").read_text().split("\n")[0].count("_conf") == 17


def test_unknown_joints_give_2d_results_and_a_note(clip, walking_clip, files, tmp_path):
    names = [f"dot_{n}" for n in range(17)]
    model = toy_networks.heatmaps(tmp_path / "dots.onnx", joints=json.dumps(names), bones='[["dot_5", "dot_6"]]')
    capture = kinetrace.capture(clip, fps=30, end=0.35, model=model, detector=files["detector"])
    (person,) = capture.people
    assert person.keypoints.skeleton.bones == (("dot_5", "dot_6"),)
    assert np.abs(person.keypoints.points[0] - walkers(0)[0]).max() < 1
    assert not person.motion.states.any()
    assert any("no 3D joints, angles or measures" in note for note in capture.notes)
    capture.export(tmp_path, ["csv", "report", "overlay", "bvh", "mot"])
    assert "dot_16_x_px" in (tmp_path / "keypoints2d.csv").read_text()
    assert not [*tmp_path.glob("*.bvh"), *tmp_path.glob("*.mot")]
    (tmp_path / "b.mp4").write_bytes(walking_clip.read_bytes())
    with pytest.raises(InputError, match="lacks the limb joints"):
        kinetrace.fuse([walking_clip, tmp_path / "b.mp4"], model=model, detector=files["detector"])


def test_without_a_detector_blazepose_places_the_models_rois(walking_clip, tmp_path):
    """This model puts every keypoint in the centre of its crop."""
    maps = np.zeros((1, 26, 64, 48))
    maps[..., 32, 24] = 0.9
    model = toy_networks.constant(tmp_path / "a.onnx", (1, 3, 256, 192), maps)
    backend, source = loader.load_backend(NetworkOptions("fast", model)), open_source(walking_clip, end=0.4)
    # The ROIs are placed in each chunk, whereas a finished track's jitter is removed across the chunks.
    unfiltered = backend.config.override(linking={"max_jitter": 0})
    (person,), (first_pass,) = (
        estimate_keypoints(source, candidate.with_config(unfiltered), chunk_s=0.2).keypoints
        for candidate in (backend, backend.first_pass)
    )
    assert person.skeleton.joints == skeleton.HALPE_JOINTS
    assert person.frames.tolist() == first_pass.frames.tolist()
    centres = [geometry.box_around_keypoints(points).reshape(2, 2).mean(axis=0) for points in first_pass.points]
    assert np.abs(person.points[:, 0] - centres).max() < 0.1


def test_a_one_stage_model_returns_the_pose_that_overlaps_each_given_box(tmp_path):
    keypoints = np.column_stack([toy_networks.FIGURE * 30 + (20, 9), np.full(17, 0.9)])
    path = toy_networks.constant(tmp_path / "a.onnx", (1, 3, 64, 64), [[[12, 8, 28, 40, 0.72]]], [[keypoints]])
    backend = kinetrace.load_pose_networks(model=path)
    found, nobody = backend.estimate_keypoints(np.zeros((64, 64, 3), np.uint8), [[10, 8, 30, 42], [40, 8, 60, 40]])
    np.testing.assert_allclose(found.points[0], keypoints[:, :2], atol=0.01)
    assert nobody is None
