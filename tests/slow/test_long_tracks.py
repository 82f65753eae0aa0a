"""Long recordings after they have been tracked: their memory, and their fit in windows."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from support.bodies import CAMERA, project_keypoints, walking_poses
from support.movements import exercise_motion

import kinetrace
from kinetrace.analysis.kinematics.derive import derive_kinematics
from kinetrace.core.capture import Recording
from kinetrace.core.geometry import rotation_from_quaternion
from kinetrace.core.kinematics import forward_kinematics
from kinetrace.core.skeleton import BODY
from kinetrace.pipeline import networks, single_view
from kinetrace.pipeline.options import CaptureOptions

HOUR_FRAMES = 3600 * 60


def peak_memory(frames):
    times, lifter = np.arange(frames) / 60, networks.load_lifter(None)
    recording = Recording(np.arange(frames), times, (project_keypoints(walking_poses(times), times),))
    tracemalloc.start()
    try:
        single_view.people_from_keypoints(recording, CAMERA, True, lifter, CaptureOptions())
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_the_arrays_of_an_hour_at_60_frames_a_second_would_take_well_under_a_gigabyte(monkeypatch):
    # Blocks and chunks are as small relative to these tracks as the real ones are relative to an hour.
    monkeypatch.setattr("kinetrace.lift.lifter._BLOCK_ROWS", 500)
    monkeypatch.setattr("kinetrace.lift.lifter._BLOCK_CONTEXT_S", 0)
    monkeypatch.setattr("kinetrace.core.time_series.WINDOW_ROWS", 520)
    monkeypatch.setattr("kinetrace.core.time_series._WINDOW_CONTEXT_S", 0.5)
    monkeypatch.setenv("KINETRACE_CORES", "1")
    peak_memory(60)
    assert 0 < (peak_memory(4096) - peak_memory(2048)) / 2048 * HOUR_FRAMES < 0.7e9


@pytest.mark.parametrize("movement", ["walking", "standing"])
def test_a_track_that_is_fitted_in_windows_has_no_seams(movement, monkeypatch, tmp_path):
    """The feet of someone who stands stay pinned across each seam. One seam is in a gap."""
    frames = np.r_[:800, 1200:1600]
    times, pulse = frames / 30, np.sin(frames / 15) ** 2
    poses = walking_poses(times) if movement == "walking" else exercise_motion(times, left_curl=pulse).positions
    track = replace(project_keypoints(poses, times), frames=frames)
    track = replace(track, points=track.points + np.random.default_rng(0).normal(0, 1, track.points.shape))
    recording = Recording(np.arange(1600), np.arange(1600) / 30, (track,), size=CAMERA.size)
    (whole,) = kinetrace.capture(recording).people
    expected = derive_kinematics(whole)
    monkeypatch.setattr("kinetrace.core.time_series.WINDOW_ROWS", 400)
    monkeypatch.setattr("kinetrace.core.time_series._EXCERPTS", 4)
    if movement == "walking":  # Excerpts give a slightly different ground plane, which changes where feet are pinned.
        monkeypatch.setattr("kinetrace.body.monocular.reconstruction.spread_excerpts", lambda _: slice(None))
    (person,) = (capture := kinetrace.capture(recording)).people

    motion = person.motion
    assert motion.positions.dtype == motion.rotations.dtype == person.angles.sd.dtype == np.float32
    assert motion.frames.tolist() == frames.tolist()
    assert np.nanmax(np.abs(np.diff(motion.positions - whole.motion.positions, axis=0))[:799]) < 0.002
    assert np.nanmean(np.abs(person.angles.degrees - whole.angles.degrees)) < 0.1
    np.testing.assert_allclose(person.angles.sd, whole.angles.sd, atol=0.3)
    rigid = forward_kinematics(BODY, motion.offsets, rotation_from_quaternion(motion.rotations))
    assert np.nanmax(np.abs(motion.positions - motion.positions[:, :1] - rigid)) < 1e-4
    assert (motion.rotations[1:] * motion.rotations[:-1]).sum(axis=-1).min() >= 0
    kinematics = derive_kinematics(person)
    for ours, theirs in ((kinematics.velocities, expected.velocities), (kinematics.segments, expected.segments)):
        assert list(ours.columns()) == list(theirs.columns())
    name = "left_elbow_flexion_deg_s"
    np.testing.assert_allclose(kinematics.velocities[name], expected.velocities[name], atol=3)
    capture.export(tmp_path, "csv,report,trc,mot,c3d,bvh,glb,fbx,scene")
    np.testing.assert_array_equal(kinetrace.load(tmp_path).people[0].motion.positions, motion.positions)
