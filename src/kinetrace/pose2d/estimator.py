"""The 2D stage as a whole: frames in, each person's keypoints out."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import Progress, no_progress, usable_cores
from kinetrace.core.recording import Recording
from kinetrace.media.frame import Frame
from kinetrace.media.reel import Reel, Span
from kinetrace.media.source import Source
from kinetrace.media.threads import one_opencv_thread
from kinetrace.pose2d import boxes, still
from kinetrace.pose2d.brought import AnyNetworks, Brought
from kinetrace.pose2d.families.whole import WholePicture
from kinetrace.pose2d.networks import Networks
from kinetrace.pose2d.part_reader import PartReader, Shelf
from kinetrace.pose2d.parts import joined
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.tracklet import keypoints_of


def estimate(
    source: Source,
    networks: AnyNetworks,
    progress: Progress = no_progress,
    part_s: float | None = None,
    shelf: Shelf | None = None,
) -> Recording:
    """A long video is read in parts, of `part_s` seconds if that is given. Those on the `shelf` are not read again."""
    with _workers() as pool:
        if source.kind == "photo":
            (frame,) = source.frames()
            people = tuple(_keypoints(frame, pose) for pose in still.people_in(frame, networks, pool))
            recording = Recording(np.array([frame.index]), np.array([frame.time]), people, size=source.size)
        else:
            reader = PartReader(Reel(source, part_s), networks, {} if shelf is None else shelf, pool, progress)
            parts = [part for span in reader.reel.spans for part in reader.parts_of(span)]
            recording = joined(
                parts, source, vouched=isinstance(networks.finder, WholePicture) and isinstance(networks, Brought)
            )
            progress("Tracking", len(recording.frames), len(recording.frames))
    return replace(recording, notes=tuple(dict.fromkeys((*source.notes, *recording.notes, *networks.notes))))


def read_span(reel: Reel, span: Span, networks: AnyNetworks, shelf: Shelf) -> None:
    """Puts its parts on the shelf, for `estimate` to find."""
    with _workers() as pool:
        list(PartReader(reel, networks, shelf, pool, no_progress).parts_of(span))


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
    with one_opencv_thread():
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def _keypoints(frame: Frame, pose: Pose) -> Keypoints:
    return keypoints_of({frame.index: pose}, {frame.index: frame.time})
