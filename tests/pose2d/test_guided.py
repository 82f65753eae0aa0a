"""Pose estimation in ROIs that are projected from 3D."""

import numpy as np

import kinetrace
from kinetrace.core.options import no_progress
from kinetrace.media.decode.video import Video
from kinetrace.pipeline.networks import load_pose_backend
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pose2d.guided import ExpectedKeypoints, reestimate_keypoints


def test_a_projected_roi_recovers_a_missed_person_and_invents_nobody(walking_clip):
    capture, video = kinetrace.capture(walking_clip), Video(walking_clip)
    view, truth = capture.views[0], capture.people[0].keypoints
    assert len(list(video.frames())) == len(truth.frames)
    missed = ExpectedKeypoints(truth.take((truth.frames < 8) | (truth.frames >= 20)), truth.points)
    nobody = ExpectedKeypoints(truth.take(slice(0)), truth.points * 0.4 + 10)
    result = reestimate_keypoints(
        video, load_pose_backend(CaptureOptions(), no_progress), view.frames, view.times, [missed, nobody]
    )
    assert list(result) == [0] and result[0].frames.tolist() == truth.frames.tolist()
    assert np.nanmedian(np.linalg.norm(result[0].points - truth.points, axis=-1)[8:20]) < 0.025 * truth.extents.mean()
