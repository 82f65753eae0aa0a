"""Tracking by detection, on toy networks."""

import numpy as np
import pytest
from support.toy_networks import walkers

from kinetrace.core.options import NetworkOptions
from kinetrace.media.source import open_source
from kinetrace.pose2d import loader
from kinetrace.pose2d.config import BoxTrackerConfig
from kinetrace.pose2d.estimation import estimate_keypoints
from kinetrace.pose2d.tracking.box_tracker import match_boxes


@pytest.mark.parametrize(("quality", "max_detections"), [("fast", 14), ("best", 28)])
def test_people_are_tracked_with_few_detections(clip, files, quality, max_detections, monkeypatch):
    backend, detected_frames = loader.load_backend(NetworkOptions(quality, **files, flip_test=False)), []
    detect = backend.box_detector.detect
    monkeypatch.setattr(
        backend.box_detector,
        "detect",
        lambda frame, min_score: detected_frames.append(frame.index) or detect(frame, min_score),
    )
    people = estimate_keypoints(open_source(clip, fps=30), backend).keypoints
    assert [person.frames.tolist() for person in people] == [list(range(28)), list(range(11, 28))]
    for n, person in enumerate(people):
        errors = np.abs(person.points - [walkers(index)[n] for index in person.frames])
        assert np.median(errors) < 0.3
        assert errors.max() < 3
    assert len(detected_frames) == len(set(detected_frames)) <= max_detections


def test_tracking_in_chunks_gives_the_same_people(clip, files):
    backend = loader.load_backend(NetworkOptions("fast", str(files["model"]), str(files["detector"])))
    people = estimate_keypoints(open_source(clip, fps=30), backend, chunk_s=0.25).keypoints
    assert [person.frames.tolist() for person in people] == [list(range(28)), list(range(11, 28))]


def test_only_unambiguous_boxes_are_matched():
    first = np.array([[0, 0, 40, 100], [200, 0, 240, 100], [210, 0, 250, 100], [400, 0, 440, 100]])
    second = np.array([[205, 0, 245, 100], [5, 0, 45, 100], [480, 0, 520, 100]])
    assert match_boxes(first, second, 0.2, BoxTrackerConfig()) == [(0, 1)]
