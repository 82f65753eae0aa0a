"""The inputs of adaptation. Whether it learns is tested in slow/."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from support.bodies import CAMERA, project_keypoints
from support.rigs import cameras_around, write_view
from support.training.lifter_recipes import TIMES, TRUTH, quick_recipe

import kinetrace
from kinetrace import InputError
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.formats.capture import capture_npz
from kinetrace.lift.backends import OnnxLifterBackend
from kinetrace.lift.features import CONTEXT_COUNT, FEATURE_COUNT, INPUT_SKELETON, TrackContext
from kinetrace.lift.keypoint_offsets import keypoint_offsets
from kinetrace.lift.lifter import CAUSAL_WEIGHTS, DEFAULT_WEIGHTS
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.train.lifters import adaptation
from kinetrace.train.lifters.training import load_body_lifter


@pytest.mark.parametrize("path", [DEFAULT_WEIGHTS, CAUSAL_WEIGHTS], ids=lambda path: path.stem)
def test_adapting_starts_from_the_shipped_weights(path):
    backend = OnnxLifterBackend(path)
    columns = FEATURE_COUNT + CONTEXT_COUNT * backend.spec.context
    features = np.random.default_rng(0).normal(size=(1, 90, columns)).astype(np.float32)
    network = load_body_lifter(path, backend)[1]
    np.testing.assert_allclose(network(torch.from_numpy(features)).detach(), backend(features)[0], atol=1e-4)


def test_adapting_reads_a_folders_captures_and_recordings_once_each(tmp_path):
    def tracks(source):
        return len(adaptation.read_tracks([source], CaptureOptions(), no_progress))

    with pytest.raises(InputError, match="there is no video"):
        tracks(tmp_path)
    first, _ = (write_view(tmp_path / f"{n}.csv", camera, seconds=2) for n, camera in enumerate(cameras_around(2)))
    (result := tmp_path / "out" / "0").mkdir(parents=True)
    capture_npz.write(kinetrace.capture(first), result / capture_npz.FILENAME)
    sources = result / capture_npz.FILENAME, result, result.parent, tmp_path
    assert list(map(tracks, sources)) == [1, 1, 1, 2]


def test_a_keypoint_files_assumed_focal_length_is_not_used(tmp_path):
    path = write_view(tmp_path / "a.csv", cameras_around(1)[0], seconds=2)
    (track,) = adaptation.read_tracks([path], CaptureOptions(), no_progress)
    assert track.context.focal == np.inf


def test_a_person_at_the_side_of_a_video_is_seen_by_a_camera_that_looks_at_them(monkeypatch):
    def centred_track(radians):
        turn = Rotation.from_euler("z", radians)
        keypoints = project_keypoints(TRUTH @ turn.as_matrix().T, TIMES, place=turn.apply([0, 4, 0]))
        monkeypatch.setattr(adaptation, "_read_keypoints", lambda *_: [(keypoints, CAMERA)])
        (track,) = adaptation.read_tracks([], CaptureOptions(), no_progress)
        assert track.context.focal == CAMERA.matrix[0, 0]
        return track.targets - track.targets.mean(axis=1, keepdims=True)

    np.testing.assert_allclose(centred_track(0.4), centred_track(0), atol=2)


POSES = TRUTH @ CAMERA.rotation.T


def track_with_offsets(context):
    """An orthographic view of `POSES` at 200 pixels a metre, with BlazePose's offsets."""
    joints = BODY.indices(joint if joint in BODY.joints else "head" for joint in INPUT_SKELETON.joints)
    points = 200 * (POSES[..., :2] + keypoint_offsets(POSES))[:, joints] @ [1, 1j]
    targets = points[:, INPUT_SKELETON.indices(LIMB_JOINTS)]
    return adaptation.UnlabelledTrack(points, np.ones(points.shape), targets, context)


def test_blazeposes_reprojection_targets_are_the_joint_centres_and_its_inputs_are_unchanged():
    exact_lifter = SimpleNamespace(predict_track=lambda *_: POSES)
    blazepose, other = track_with_offsets(TrackContext(True)), track_with_offsets(TrackContext(False))
    corrected = blazepose.without_offsets(exact_lifter)
    np.testing.assert_allclose(corrected.targets, 200 * POSES[:, BODY.indices(LIMB_JOINTS), :2] @ [1, 1j], atol=0.01)
    assert corrected.points is blazepose.points and other.without_offsets(exact_lifter) is other


@pytest.mark.parametrize("context", [False, True])
def test_each_window_has_its_tracks_context_and_targets_that_are_mirrored_with_it(context):
    tracks = [track_with_offsets(TrackContext(True)), track_with_offsets(TrackContext(False, 1000))]
    recipe = quick_recipe("shipped", context=context)
    batch = adaptation.UnlabelledSampler(tracks, replace(recipe, targets=1))(np.random.default_rng(0))
    features = batch["features"][:, recipe.behind]
    assert features.shape[1] == FEATURE_COUNT + CONTEXT_COUNT * context
    for x, targets in zip(features[:, INPUT_SKELETON.indices(LIMB_JOINTS)], batch["points"][:, 0, :, 0], strict=True):
        assert np.corrcoef(x, targets)[0, 1] > 0.9999
    if context:
        blazepose, perspective = features[:, FEATURE_COUNT:].T
        assert 0 < blazepose.mean() < 1 and np.array_equal(perspective > 0, blazepose == 0)
