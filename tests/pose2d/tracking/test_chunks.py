"""Joining the chunks of a video."""

from dataclasses import replace

import numpy as np
import pytest
from support.bodies import project_keypoints, walking_poses
from support.media.videos import numbered, write_video

from kinetrace.media.source import open_source
from kinetrace.pose2d import estimation
from kinetrace.pose2d.config import PoseConfig
from kinetrace.pose2d.tracking.camera_motion import BackgroundSample
from kinetrace.pose2d.tracking.chunks import ChunkResult, join_chunks
from kinetrace.pose2d.tracking.linking import link_tracklets
from kinetrace.pose2d.tracking.tracklet import Tracklet

CONFIG = PoseConfig()


def make_tracklet(keypoints, rows, first_frame):
    """Some rows of a person, numbered from `first_frame`. Everyone has the same appearance."""
    piece = keypoints.take(rows)
    rois = np.column_stack([piece.points.mean(axis=1), piece.extents])
    piece = replace(piece, frames=piece.frames - piece.frames[0] + first_frame)
    return Tracklet(piece, rois, np.ones((len(rois), 7, 4)))


def test_people_dressed_alike_keep_their_ids_across_a_boundary_where_both_score_low(tmp_path):
    times = np.arange(60) / 30
    scores = np.where(abs(np.arange(60) - 30) < 6, 0.35, 0.9)
    pair = [replace(project_keypoints(walking_poses(times), times, place=(x, 5, 0)), scores=scores) for x in (0, 0.4)]
    before = ChunkResult(0, times[:30], tuple(make_tracklet(person, slice(30), 0) for person in pair))
    # Three frames did not decode, so the second chunk numbers its frames from 33.
    after = ChunkResult(33, times[30:], tuple(make_tracklet(person, slice(30, 60), 33) for person in pair[::-1]))
    source = open_source(write_video(tmp_path / "a.mp4", numbered(60)))
    recording, tracklets = join_chunks([before, ChunkResult(), after], source, CONFIG)
    people = [person.keypoints for person in link_tracklets(tracklets, 2, CONFIG.linking)]
    assert recording.frames.tolist() == list(range(60))
    for found, true in zip(sorted(people, key=lambda person: person.points[0, 0, 0]), pair, strict=True):
        np.testing.assert_allclose(found.points, true.points, atol=1)


@pytest.mark.parametrize(("shift", "moves_at"), [(0, None), (9, 1.0)])
def test_a_camera_that_is_knocked_between_two_chunks_is_detected(tmp_path, shift, moves_at):
    wall = np.random.default_rng(0).integers(0, 255, (27, 48), np.uint8).repeat(5, 0).repeat(5, 1)
    samples = [BackgroundSample(n * 1.0, np.roll(wall, n * shift, 1), np.ones_like(wall)) for n in range(2)]
    chunks = [ChunkResult(n, np.array([sample.time]), background=(sample,) * 2) for n, sample in enumerate(samples)]
    recording, _ = join_chunks(chunks, open_source(write_video(tmp_path / "a.mp4", numbered(2))), CONFIG)
    assert recording.camera_moves_at == moves_at


def test_a_chunk_ends_early_after_enough_poses(walking_clip, blazepose):
    (whole,) = estimation.estimate_keypoints(open_source(walking_clip), blazepose).keypoints
    backend, cache = blazepose.with_config(blazepose.config.override(chunks={"max_poses": 10})), {}
    (chunked,) = estimation.estimate_keypoints(open_source(walking_clip), backend, cache=cache).keypoints
    assert list(cache) == [0, 13, 26]
    assert chunked.frames.tolist() == list(range(30))
    assert np.nanmedian(np.linalg.norm(chunked.points - whole.points, axis=-1)) < 2
