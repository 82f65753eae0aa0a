"""The 2D stage as a whole: frames in, each person's keypoints out."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

import cv2
import numpy as np

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import Progress, no_progress, usable_cores
from kinetrace.core.recording import Recording
from kinetrace.media.frame import Frame
from kinetrace.media.source import Source
from kinetrace.pose2d import boxes, still, stretches
from kinetrace.pose2d.brought import AnyNetworks, Brought
from kinetrace.pose2d.camera_watch import CameraWatch
from kinetrace.pose2d.identity import identify
from kinetrace.pose2d.in_boxes import searcher_of
from kinetrace.pose2d.networks import Networks
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.rereading import read_again
from kinetrace.pose2d.thumbnails import Thumbnails
from kinetrace.pose2d.tracker import Tracker
from kinetrace.pose2d.tracklet import Tracklet

_WATCH_EVERY_S = 0.4


def estimate(source: Source, networks: AnyNetworks, progress: Progress = no_progress) -> Recording:
    with _workers() as pool:
        if source.kind == "photo":
            (frame,) = source.frames()
            people = tuple(_keypoints(frame, pose) for pose in still.people_in(frame, networks, pool))
            recording = Recording(np.array([frame.index]), np.array([frame.time]), people, size=source.size)
        else:
            recording = _tracked(source, networks, pool, progress)
    return replace(recording, notes=tuple(dict.fromkeys((*source.notes, *networks.notes))))


def boxes_in(frame: Frame, networks: AnyNetworks, least_score: float = 0.05) -> np.ndarray:
    """(N, 5) left, top, right, bottom and score of each person in a photo, best first.

    They are the detector's, or with none, drawn around each person's joints.
    """
    finder = networks.finder
    if finder is None or isinstance(finder, Networks):
        with _workers() as pool:
            poses = [pose for pose in still.people_in(frame, networks, pool) if pose.visibility.any()]
        rows = np.array([[*boxes.around(pose.points[pose.visibility > 0]), pose.score] for pose in poses])
    else:
        rows = finder.find(frame, least_score)[:, :5]
    rows = rows.reshape(-1, 5).clip(0, [*frame.size, *frame.size, 1])
    return rows[np.argsort(-rows[:, 4], kind="stable")]


def keypoints_in(frame: Frame, networks: AnyNetworks, given: np.ndarray) -> list[Keypoints | None]:
    """One row of keypoints for each of (N, 4) boxes in a photo, or (N, 5) with scores; None where no one is seen."""
    given = np.asarray(given, float)
    scored = np.column_stack([given, np.ones(len(given))])[:, :5]
    with _workers() as pool:
        return [_keypoints(frame, pose) if pose else None for pose in still.in_boxes(frame, scored, networks, pool)]


@contextmanager
def _workers() -> Iterator[Executor]:
    pool = ThreadPoolExecutor(usable_cores(), "pose")
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # every core already has work, and its threads would double the cost of a crop
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(opencv_threads)


def _keypoints(frame: Frame, pose: Pose) -> Keypoints:
    return Tracklet.of({frame.index: pose}, {frame.index: frame.time}).keypoints


def _tracked(source: Source, networks: AnyNetworks, pool: Executor, progress: Progress) -> Recording:
    if isinstance(networks, Networks):
        tracker = Tracker(source, searcher_of(networks, pool), networks)
        tracklets, times, camera = tracker.run(progress), tracker.times, tracker.camera
        vouched = False
    elif isinstance(networks.finder, Networks) and networks.reader:
        found = _tracked(source, networks.finder, pool, progress)
        return replace(found, keypoints=tuple(read_again(source, found.keypoints, networks.reader, pool, progress)))
    else:
        tracklets, times, camera = _by_boxes(source, networks, pool, progress)
        vouched = networks.finder is not None
    people = identify(tracklets, max(times.values()) - min(times.values()), vouched)
    timeline = np.array(list(times)), np.array(list(times.values()))
    return Recording(*timeline, tuple(people), size=source.size, camera_moves_at=camera.moves_at)


def _by_boxes(
    source: Source, networks: Brought, pool: Executor, progress: Progress
) -> tuple[list[Tracklet], dict[int, float], CameraWatch]:
    linker, camera = stretches.Linker(), CameraWatch(Thumbnails(source.size))
    times, watched = dict[int, float](), -np.inf
    with closing(stretches.sightings(source, networks, pool)) as sightings:
        for seen in sightings:
            linker.add(seen)
            times[seen.frame.index] = seen.frame.time
            if seen.frame.time >= watched + _WATCH_EVERY_S:
                camera.see(seen.frame, seen.poses)
                watched = seen.frame.time
            progress("Tracking", len(times), source.expected_frames)
    progress("Tracking", len(times), len(times))
    return [Tracklet.of(poses, times) for poses in linker.sure_tracks()], times, camera
