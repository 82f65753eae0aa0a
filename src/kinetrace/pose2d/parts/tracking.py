"""Follows each hand and face through a video, from crop to crop, and searches near the body when one is lost."""

import itertools
import math
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import Progress, no_progress
from kinetrace.core.parts.skeletons import FACE, HANDS
from kinetrace.core.parts.values import PartKeypoints
from kinetrace.core.skeleton import SIDES, Skeleton
from kinetrace.media.frame import Frame
from kinetrace.media.source import FrameSource, read_ahead
from kinetrace.pose2d.backend import inference_pool
from kinetrace.pose2d.parts.flow import PartFlowConfig, interpolate_estimates
from kinetrace.pose2d.parts.networks import FaceNetworks, HandNetworks, PartEstimate, PartNetworks
from kinetrace.pose2d.parts.regions import ExpectedPart, expect_face, expect_hand
from kinetrace.pose2d.roi import Roi

STAGE = "Hands and face"


@dataclass(frozen=True)
class PartConfig:
    """The thresholds of `track_parts`. A part's size is the length of a hand or the height of a face.

    Attributes:
        min_hand_px, min_face_px: a part of a smaller size is not looked for.
        min_anchor_confidence: of the body's wrist or face keypoints.
        min_detection, min_presence: the least scores of the detector and of the landmark network.
        min_handedness: the least probability that a hand is of the side of the arm that it was found on.
        min_shape_handedness: the same for its 3D shape to be kept. A left hand that is inverted in depth looks like a
            right one, so a network that is unsure of the side is unsure which way the palm faces.
        min_guess_presence: from which the rough crop that the body suggests is worth placing again.
        crop_side, search_side: the sides of the first crop for the landmark network and for the detector, in sizes.
        search_waits_s: the waits after the first, the second and any further failed search.
        max_offset: in sizes, from the part's wrist or middle to where the body has it.
        roi_range: the least and greatest side of a part's own ROI, in sizes.
        max_mismatch: of the crop and the part's own ROI, in the units of `Roi.mismatch`, before it is cropped again.
        min_anchor_shift: in sizes. The crop follows the body's wrist or face if that moves by more than its noise.
        keyframe_interval_s, max_keyframe_travel: the networks always run after this time, and once the body's wrist or
            face has moved this many sizes.
        min_interval_s: between estimates that are this close, as at a high frame rate, keypoints are interpolated.
        max_age_s: the longest time after which a part is still followed from its last crop.
        same_part: in ROI sides, the mean distance under which two sets of keypoints are of one hand or face.
        block_frames: the number of frames that each thread follows a part through at a time.
    """

    min_hand_px: float = 32.0
    min_face_px: float = 28.0
    min_anchor_confidence: float = 0.3
    min_detection: float = 0.4
    min_presence: float = 0.5
    min_handedness: float = 0.4
    min_shape_handedness: float = 0.75
    min_guess_presence: float = 0.2
    crop_side: float = 1.5
    search_side: float = 2.8
    search_waits_s: tuple[float, ...] = (0.08, 0.16, 0.3)
    max_offset: float = 0.6
    roi_range: tuple[float, float] = (0.5, 2.8)
    max_mismatch: float = 1.5
    min_anchor_shift: float = 0.1
    keyframe_interval_s: float = 0.19
    min_interval_s: float = 0.041
    max_keyframe_travel: float = 0.3
    max_age_s: float = 0.35
    same_part: float = 0.08
    block_frames: int = 12
    flow: PartFlowConfig = field(default_factory=PartFlowConfig)


@dataclass(frozen=True, eq=False)
class FoundParts:
    """One person in one view. `too_small` names those of "hands" and "face" that never had enough pixels."""

    hands: PartKeypoints
    face: PartKeypoints
    too_small: tuple[str, ...] = ()


class _PartFollower:
    """Tracks one hand or face. `found` holds its estimates by the row of the body's keypoints."""

    def __init__(self, networks: PartNetworks, expected: ExpectedPart, min_px: float, config: PartConfig) -> None:
        self.networks, self.expected, self.config = networks, expected, config
        self.found: dict[int, PartEstimate] = {}
        large, placed = expected.sizes >= min_px, np.isfinite(expected.anchors).all(axis=1)
        self.rows = {int(expected.frames[row]): row for row in np.flatnonzero(large & placed).tolist()}
        self.too_small = bool(placed.any() and not self.rows)
        self._next_search_s, self._failures = -math.inf, 0
        self._frames: dict[int, Frame] = {}  # by row, from the last keyframe on

    def follow(self, block: Sequence[Frame]) -> None:
        """Runs the networks on keyframes, and between two of them only where optical flow cannot take their place."""
        frames = {self.rows[frame.index]: frame for frame in block if frame.index in self.rows}
        for row, frame in frames.items():
            previous, self._frames[row] = min(self._frames, default=None), frame
            if previous is None or row == max(frames) or self._is_keyframe(row, previous):
                if previous is not None:
                    self._continue(row, previous)
                if row not in self.found:
                    self._search(frame, row)
                self._fill_between(list(self._frames))
                self._frames = {row: frame}

    def confidence(self, estimate: PartEstimate) -> float:
        """That the estimate is of this very part."""
        return estimate.score * self._side_probability(estimate)

    def _is_keyframe(self, row: int, previous: int) -> bool:
        expected, config = self.expected, self.config
        if previous not in self.found:
            return bool(expected.times[row] >= self._next_search_s)
        travel = math.dist(expected.anchors[row], expected.anchors[previous]) / expected.sizes[row]
        elapsed = expected.times[row] - expected.times[previous]
        return bool(elapsed >= config.keyframe_interval_s or travel > config.max_keyframe_travel)

    def _fill_between(self, rows: list[int]) -> None:
        """Fills the rows between the first and the last, on which the networks have run, by halving the span."""
        if len(rows) < 3:
            return
        before, after, middle = self.found.get(rows[0]), self.found.get(rows[-1]), len(rows) // 2
        times = self.expected.times[rows]
        fractions = ((times - times[0]) / (times[-1] - times[0])).tolist()
        if times[-1] - times[0] <= self.config.min_interval_s:
            if before and after:
                self.found |= {rows[n]: before.interpolate(after, fractions[n]) for n in range(1, len(rows) - 1)}
            return
        if before and after:
            frames, size = [self._frames[row] for row in rows], self.expected.sizes[rows[-1]]
            if estimates := interpolate_estimates(frames, before, after, size, self.config.flow):
                self.found |= dict(zip(rows[1:-1], estimates, strict=True))
                return
            self._estimate(frames[middle], rows[middle], before.roi.interpolate(after.roi, fractions[middle]))
        elif before or after:
            self._continue(rows[middle], rows[0] if before else rows[-1])
        else:
            return
        self._fill_between(rows[: middle + 1])
        self._fill_between(rows[middle:])

    def _continue(self, row: int, known: int) -> None:
        """Looks for the part in the crop of another row, moved along with the body."""
        expected = self.expected
        if known in self.found and abs(expected.times[row] - expected.times[known]) <= self.config.max_age_s:
            shift = expected.anchors[row] - expected.anchors[known]
            moved = math.hypot(*shift) > self.config.min_anchor_shift * expected.sizes[row]
            self._estimate(self._frames[row], row, self.found[known].shift(shift * moved).roi)

    def _search(self, frame: Frame, row: int) -> None:
        """Tries the crop that the body suggests, and every other time also the detector, which costs more."""
        expected, config = self.expected, self.config
        if expected.times[row] < self._next_search_s:
            return
        (x, y), size, angle = expected.centres[row].tolist(), float(expected.sizes[row]), float(expected.angles[row])
        found = self._estimate(frame, row, Roi(x, y, config.crop_side * size, angle), config.min_guess_presence)
        if not found and self._failures % 2 == 0:
            tile = Roi(x, y, config.search_side * size, angle)
            if detections := self.networks.detector.detect(frame, tile, config.min_detection):
                nearest = min(detections, key=lambda detection: math.dist(detection.centre, (x, y)))
                found = self._estimate(frame, row, self.networks.roi_of(nearest, tile), config.min_presence)
        if not found:
            waits = config.search_waits_s
            self._next_search_s = expected.times[row] + waits[min(self._failures, len(waits) - 1)]
        self._failures = 0 if found else self._failures + 1

    def _estimate(self, frame: Frame, row: int, roi: Roi, confirm_from: float | None = None) -> bool:
        """Stores the estimate from this crop if it is plausible. Returns whether it was.

        A search gives `confirm_from`, the presence from which the estimate is repeated in the part's own ROI.
        """
        config, estimate = self.config, self.networks.estimate(frame, roi)
        if confirm_from is None:
            repeat = estimate.score >= config.min_presence and roi.mismatch(estimate.roi) > config.max_mismatch
        else:
            repeat = estimate.score >= confirm_from
        if repeat and self._side_probability(estimate) >= config.min_handedness / 2:
            estimate = self.networks.estimate(frame, estimate.roi)
        size, (low, high) = self.expected.sizes[row], config.roi_range
        if is_plausible := (
            estimate.score >= config.min_presence
            and self._side_probability(estimate) >= config.min_handedness
            and self.expected.offsets(estimate.points, row) <= config.max_offset
            and low * size <= estimate.roi.side <= high * size
        ):
            has_shape = not self.expected.side or self._side_probability(estimate) >= config.min_shape_handedness
            self.found[row] = estimate if has_shape else estimate._replace(shape=estimate.shape * np.nan)
        return bool(is_plausible)

    def _side_probability(self, estimate: PartEstimate) -> float:
        return 1 - estimate.left if self.expected.side == "right" else estimate.left


def track_parts(
    source: FrameSource,
    bodies: Sequence[Keypoints],
    hands: HandNetworks | None,
    face: FaceNetworks | None,
    config: PartConfig,
    progress: Progress = no_progress,
) -> list[FoundParts]:
    """Returns the hands and the face of each body in one view. Without their networks, those parts are left empty."""
    least = config.min_anchor_confidence
    hands_of = [
        [_PartFollower(hands, expect_hand(body, side, least), config.min_hand_px, config) for side in SIDES]
        if hands
        else []
        for body in bodies
    ]
    face_of = [
        [_PartFollower(face, expect_face(body, least), config.min_face_px, config)] if face else [] for body in bodies
    ]
    kinds = [list(itertools.chain(*kind)) for kind in (hands_of, face_of)]
    if wanted := {index for kind in kinds for follower in kind for index in follower.rows}:
        last, done = max(wanted), 0
        with inference_pool() as pool, closing(read_ahead(source.frames(), config.block_frames)) as decoded:
            frames = (f for f in itertools.takewhile(lambda frame: frame.index <= last, decoded) if f.index in wanted)
            while block := list(itertools.islice(frames, config.block_frames)):
                present = [[one for one in kind if any(frame.index in one.rows for frame in block)] for kind in kinds]
                list(pool.map(_PartFollower.follow, itertools.chain(*present), itertools.repeat(block)))
                for followers, frame in itertools.product(present, block):
                    _drop_duplicates(followers, frame.index, config)
                progress(STAGE, done := done + len(block), len(wanted))
    return [
        FoundParts(
            _to_keypoints(HANDS, own_hands, source.size),
            _to_keypoints(FACE, own_face, source.size),
            tuple(name for name, own in (("hands", own_hands), ("face", own_face)) if _is_too_small(own)),
        )
        for own_hands, own_face in zip(hands_of, face_of, strict=True)
    ]


def _is_too_small(followers: list[_PartFollower]) -> bool:
    return any(one.too_small for one in followers) and not any(one.rows for one in followers)


def _drop_duplicates(followers: Iterable[_PartFollower], frame: int, config: PartConfig) -> None:
    """Where hands touch, two followers may find the same one. The more confident keeps it."""
    found = [(one, one.found[one.rows[frame]]) for one in followers if one.rows.get(frame) in one.found]
    kept: list[PartEstimate] = []
    for follower, estimate in sorted(found, key=lambda pair: -pair[0].confidence(pair[1])):
        limit = config.same_part * estimate.roi.side
        if any(np.linalg.norm(estimate.points - other.points, axis=1).mean() < limit for other in kept):
            del follower.found[follower.rows[frame]]
        else:
            kept.append(estimate)


def _to_keypoints(skeleton: Skeleton, followers: list[_PartFollower], size: tuple[int, int]) -> PartKeypoints:
    """Puts the estimates of one person's two hands, or of their face, side by side."""
    if not (rows := sorted({row for follower in followers for row in follower.found})):
        return PartKeypoints.empty(skeleton)
    layout = len(rows), len(followers), len(skeleton) // len(followers)
    points, shapes = np.full((*layout, 2), np.nan, np.float32), np.full((*layout, 3), np.nan, np.float32)
    confidence = np.zeros(layout, np.float32)
    for (index, row), (column, follower) in itertools.product(enumerate(rows), enumerate(followers)):
        if estimate := follower.found.get(row):
            points[index, column], shapes[index, column], confidence[index, column] = estimate[:3]
    inside = ((points >= 0) & (points <= size)).all(axis=-1)
    points[~inside], confidence[~inside] = np.nan, 0
    expected = followers[0].expected
    return PartKeypoints(
        skeleton,
        expected.frames[rows],
        expected.times[rows],
        points.reshape(len(rows), -1, 2),
        confidence.reshape(len(rows), -1),
        confidence.max(axis=(1, 2)),
        shapes=shapes.reshape(len(rows), -1, 3),
    )
