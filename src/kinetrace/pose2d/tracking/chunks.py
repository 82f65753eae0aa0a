"""Puts the chunks of a video, which are tracked independently, back on one timeline."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import numpy as np

from kinetrace.core.camera import BackgroundMotion
from kinetrace.core.capture import Recording
from kinetrace.media.source import FrameSource
from kinetrace.pose2d.config import CameraMotionConfig, LinkingConfig, PoseConfig
from kinetrace.pose2d.matching import match_unambiguous
from kinetrace.pose2d.tracking.background_tracker import link_samples
from kinetrace.pose2d.tracking.camera_motion import BackgroundSample, CameraMotionDetector
from kinetrace.pose2d.tracking.cuts import FrameChanges, find_cuts
from kinetrace.pose2d.tracking.tracklet import Tracklet


@dataclass(frozen=True, eq=False)
class ChunkResult:
    """What was found in consecutive frames.

    Attributes:
        first_frame: the number that the tracklets give to its first frame.
        media_times: (T,) seconds on the file's clock of its frames, of which there may be none.
        ends_early: whether it ends before its range does.
        background: its first two samples and, with `background_motion`, its last frame.
        background_motion: None unless the camera moved within it.
        changes: from each frame to the next, which show the cuts.
    """

    first_frame: int = 0
    media_times: np.ndarray = field(default_factory=lambda: np.zeros(0))
    tracklets: tuple[Tracklet, ...] = ()
    background: tuple[BackgroundSample, ...] = ()
    camera_moves_at: float | None = None
    notes: tuple[str, ...] = ()
    ends_early: bool = False
    background_motion: BackgroundMotion | None = None
    changes: FrameChanges | None = None


def join_chunks(
    chunks: Sequence[ChunkResult], source: FrameSource, config: PoseConfig
) -> tuple[Recording, list[Tracklet]]:
    """Returns the whole video's timeline, as a recording with nobody in it yet, and all its tracklets.

    Frames are numbered anew, since no chunk knows how many frames before it would decode.
    """
    chunks = [chunk for chunk in chunks if len(chunk.media_times)]
    starts = np.cumsum([0, *(len(chunk.media_times) for chunk in chunks)]).tolist()
    frames = chunks[0].first_frame + np.arange(starts[-1])
    times = source.real_times(frames, np.concatenate([chunk.media_times for chunk in chunks]))
    by_chunk = [
        [tracklet.renumber(frames[start:], times[start:], chunk.first_frame) for tracklet in chunk.tracklets]
        for chunk, start in zip(chunks, starts, strict=False)
    ]
    notes = tuple(note for chunk in chunks for note in chunk.notes)
    tracklets = _stitch(by_chunk, frames[starts[1:-1]].tolist(), config.linking)
    changes = [chunk.changes for chunk in chunks if chunk.changes]
    cuts = find_cuts(changes, frames, times, tracklets, config.cuts) if changes else ()
    moves_at = _first_camera_motion(chunks, times[np.isin(frames, cuts)], source.size, config.camera_motion)
    moved = moves_at is not None or any(chunk.background_motion for chunk in chunks)
    motion = _join_backgrounds(chunks, config.camera_motion) if moved and config.camera_motion.stabilise else None
    recording = Recording(
        frames, times, size=source.size, notes=notes, camera_moves_at=moves_at, background_motion=motion, cuts=cuts
    )
    return recording, tracklets


def _stitch(by_chunk: list[list[Tracklet]], boundaries: list[int], config: LinkingConfig) -> list[Tracklet]:
    """Joins the tracklets that clearly continue across a boundary. The doubtful ones are left to `link_tracklets`."""
    chains = {tracklet: [tracklet] for tracklets in by_chunk for tracklet in tracklets}  # by their last tracklet
    for (before, after), boundary in zip(pairwise(by_chunk), boundaries, strict=True):
        ending = [tracklet for tracklet in before if tracklet.keypoints.frames[-1] == boundary - 1]
        starting = [tracklet for tracklet in after if tracklet.keypoints.frames[0] == boundary]
        distances = np.array([[earlier.distance_to(-1, later, 0) for later in starting] for earlier in ending])
        distances = distances.reshape(len(ending), len(starting))
        for row, column in match_unambiguous(distances, config.stitch_distance, config.stitch_rival_ratio):
            chains[starting[column]] = [*chains.pop(ending[row]), starting[column]]
    return [Tracklet.join(chain) for chain in chains.values()]


def _first_camera_motion(
    chunks: Sequence[ChunkResult], cut_times: np.ndarray, size: tuple[int, int], config: CameraMotionConfig
) -> float | None:
    """A slow drift, or a bump just before a boundary, shows only from one chunk to another."""
    across_chunks = CameraMotionDetector(size, config)
    samples = [sample for chunk in chunks for sample in chunk.background if len(chunks) > 1]
    for _, in_one_shot in groupby(samples, lambda sample: np.searchsorted(cut_times, sample.time, "right")):
        across_chunks.start_shot()
        for sample in in_one_shot:
            across_chunks.add_sample(sample)
    times = (across_chunks.moves_at, *(chunk.camera_moves_at for chunk in chunks))
    return min((time for time in times if time is not None), default=None)


def _join_backgrounds(chunks: Sequence[ChunkResult], config: CameraMotionConfig) -> BackgroundMotion:
    """Each chunk's first frame is measured against the end of the chunk before."""
    parts = []
    for before, chunk in pairwise([ChunkResult(), *chunks]):
        motion = chunk.background_motion or BackgroundMotion.still(len(chunk.media_times))
        if before.background and chunk.background:
            parts.append(link_samples(before.background[-1], chunk.background[0], config))
            motion = motion.take(slice(1, None))
        parts.append(motion)
    return BackgroundMotion.join(parts)
