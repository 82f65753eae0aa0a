"""Synchronisation of simulated views."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.bodies import walking_poses
from support.rigs import STATURE, cameras_around, wandering

from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.pipeline.networks import load_lifter
from kinetrace.rig.sync.audio import AudioOffset
from kinetrace.rig.sync.clocks import apply_alignment, synchronise
from kinetrace.rig.sync.lifted_tracks import lift_tracks
from kinetrace.rig.sync.pairwise import match_track
from kinetrace.rig.view import CameraView

CAMERAS = cameras_around(4)


def test_audio_resolves_a_repeating_stride_to_half_a_frame():
    rng, frames = np.random.default_rng(0), np.arange(120)
    times, views = frames / 30, []
    for camera, start in zip(CAMERAS[:2], (0, 1.41), strict=True):
        track = virtual_cameras.simulate_keypoints(
            walking_poses(times + start) + np.array([0, 0, 0.9]),
            times,
            camera,
            1.7,
            rng,
            virtual_cameras.KeypointNoise(),
        )
        views.append(CameraView("view", camera, frames, times, (track,)))
    synced = apply_alignment(
        synchronise(views, [AudioOffset(0.0, 1.0), AudioOffset(1.414, 0.9)], load_lifter(None), posed=True)
    )
    assert synced.views[1].offset == pytest.approx(1.41, abs=0.5 / 30)
    assert synced.quality[1] == {"sync_confidence": 0.9, "sync_by_sound": 1.0} and not synced.notes


@pytest.mark.parametrize(("sway", "later", "matched"), [(0.02, 3, True), (0, 60, True), (0.02, 60, False)])
def test_a_similar_trial_is_rejected_by_its_date_but_a_wrong_date_alone_is_accepted(sway, later, matched):
    rng, frames = np.random.default_rng(0), np.arange(120)
    times, tracks = frames / 30, []
    for n, start in enumerate((0, later)):
        motion = wandering(times + n * sway * np.sin(2 * times))
        track = virtual_cameras.simulate_keypoints(
            motion, times, CAMERAS[n], STATURE, rng, virtual_cameras.KeypointNoise(0.004, 0.004)
        )
        view = CameraView("view", CAMERAS[n], frames, times, (track,), recorded=(start, start + 4))
        tracks += lift_tracks(view, load_lifter(None))
    assert bool(match_track(tracks[0], tracks[1:], False, None)) == matched


@pytest.mark.parametrize(("moved", "kept"), [("after", (0, 2.97)), ("before", (3, 4.97)), ("never", (0, 4.97))])
def test_a_camera_that_moves_is_used_only_while_its_extrinsics_are_valid(moved, kept):
    rng, frames = np.random.default_rng(0), np.arange(150)
    turn, times = Rotation.from_euler("x", 1, degrees=True).as_matrix(), frames / 30
    tipped = replace(CAMERAS[1], rotation=turn @ CAMERAS[1].rotation, translation=turn @ CAMERAS[1].translation)
    first, steady, wrong = (
        virtual_cameras.simulate_keypoints(
            wandering(times), times, camera, STATURE, rng, virtual_cameras.KeypointNoise(0.004, 0.004)
        )
        for camera in (*CAMERAS[:2], tipped)
    )
    rows = {"after": times >= 3, "before": times < 3, "never": times < 0}[moved]
    second = replace(steady, points=np.where(rows[:, None, None], wrong.points, steady.points))
    views = [
        CameraView("a", CAMERAS[0], frames, times, (first,)),
        CameraView("b", CAMERAS[1], frames, times, (second,), 0, 3.0),
    ]
    result = apply_alignment(synchronise(views, [None] * 2, load_lifter(None), posed=True))
    assert result.views[1].tracks[0].times[[0, -1]] == pytest.approx(kept, abs=0.01)
    assert "b seems to move at about 3.0 s" in result.notes[-1]
