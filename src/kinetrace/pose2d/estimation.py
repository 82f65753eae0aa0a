"""The 2D stage as a whole: frames in, each person's keypoints out."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from kinetrace.core import geometry
from kinetrace.core.capture import Recording
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import Progress, no_progress, usable_cores
from kinetrace.media.chunks import ChunkedVideo, ChunkRange
from kinetrace.media.frame import Frame, single_threaded_opencv
from kinetrace.media.source import FrameSource
from kinetrace.pose2d import still
from kinetrace.pose2d.blazepose.backend import BlazePoseBackend
from kinetrace.pose2d.chunk_reader import ChunkCache, PartReader
from kinetrace.pose2d.families.full_image import FullImageModel
from kinetrace.pose2d.loader import NamedModelBackend, PoseBackend
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.tracking.chunks import join_chunks
from kinetrace.pose2d.tracking.tracklet import keypoints_from_poses


def estimate_keypoints(
    source: FrameSource,
    networks: PoseBackend,
    progress: Progress = no_progress,
    part_s: float | None = None,
    shelf: ChunkCache | None = None,
) -> Recording:
    """A long video is read in parts, of `part_s` seconds if that is given. Those on the `shelf` are not read again."""
    with _workers() as pool:
        if source.kind == "photo":
            (frame,) = source.frames()
            people = tuple(_keypoints(frame, pose) for pose in still.people_in(frame, networks, pool))
            recording = Recording(np.array([frame.index]), np.array([frame.time]), people, size=source.size)
        else:
            reader = PartReader(ChunkedVideo(source, part_s), networks, {} if shelf is None else shelf, pool, progress)
            parts = [part for span in reader.reel.ranges for part in reader.parts_of(span)]
            recording = join_chunks(
                parts,
                source,
                vouched=isinstance(networks.finder, FullImageModel) and isinstance(networks, NamedModelBackend),
            )
            progress("Tracking", len(recording.frames), len(recording.frames))
    return replace(recording, notes=tuple(dict.fromkeys((*source.notes, *recording.notes, *networks.notes))))


def cache_chunk(reel: ChunkedVideo, span: ChunkRange, networks: PoseBackend, shelf: ChunkCache) -> None:
    """Puts its parts on the shelf, for `estimate_keypoints` to find."""
    with _workers() as pool:
        list(PartReader(reel, networks, shelf, pool, no_progress).parts_of(span))


def boxes_in(frame: Frame, networks: PoseBackend, least_score: float = 0.05) -> np.ndarray:
    """(N, 5) left, top, right, bottom and score of each person in a photo, best first.

    They are the detector's, or with none, drawn around each person's joints.
    """
    finder = networks.finder
    if finder is None or isinstance(finder, BlazePoseBackend):
        with _workers() as pool:
            poses = [pose for pose in still.people_in(frame, networks, pool) if pose.visibility.any()]
        rows = np.array(
            [[*geometry.box_around_keypoints(pose.points[pose.visibility > 0]), pose.score] for pose in poses]
        )
    else:
        rows = finder.detect(frame, least_score)[:, :5]
    rows = rows.reshape(-1, 5).clip(0, [*frame.size, *frame.size, 1])
    return rows[np.argsort(-rows[:, 4], kind="stable")]


def keypoints_in(frame: Frame, networks: PoseBackend, given: np.ndarray) -> list[Keypoints | None]:
    """One row of keypoints for each of (N, 4) boxes in a photo, or (N, 5) with scores; None where no one is seen."""
    given = np.asarray(given, float)
    scored = np.column_stack([given, np.ones(len(given))])[:, :5]
    with _workers() as pool:
        return [_keypoints(frame, pose) if pose else None for pose in still.in_boxes(frame, scored, networks, pool)]


@contextmanager
def _workers() -> Iterator[Executor]:
    pool = ThreadPoolExecutor(usable_cores(), "pose")
    with single_threaded_opencv():
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def _keypoints(frame: Frame, pose: Pose) -> Keypoints:
    return keypoints_from_poses({frame.index: pose}, {frame.index: frame.time})
