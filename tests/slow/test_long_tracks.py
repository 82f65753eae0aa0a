"""The memory that a long recording takes after it has been tracked."""

import tracemalloc

import numpy as np
from support.bodies import CAMERA, project_keypoints, walking_poses

from kinetrace.core.capture import Recording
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


def test_the_arrays_of_an_hour_at_60_frames_a_second_would_take_about_a_gigabyte(monkeypatch):
    # Blocks and chunks are as small relative to these tracks as the real ones are relative to an hour.
    monkeypatch.setattr("kinetrace.lift.lifter._BLOCK_ROWS", 500)
    monkeypatch.setattr("kinetrace.lift.lifter._BLOCK_CONTEXT_S", 0)
    monkeypatch.setenv("KINETRACE_CORES", "1")
    peak_memory(60)
    assert 0 < (peak_memory(4096) - peak_memory(2048)) / 2048 * HOUR_FRAMES < 1.15e9
