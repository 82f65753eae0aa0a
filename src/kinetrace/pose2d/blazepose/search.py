"""Finds the people in one frame who are not known yet."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from kinetrace.media.frame import Frame
from kinetrace.pose2d.blazepose.networks import BlazePoseDetector, BlazePoseLandmarker, RoiProposal
from kinetrace.pose2d.pose import Pose, fuse_poses
from kinetrace.pose2d.roi import Roi

TILE_SHARES, FINE_SHARE = (1, 1 / 2, 1 / 3.5), 1 / 6
_QUARTER_TURNS = (0.0, math.pi, math.pi / 2, -math.pi / 2)
SAME_PERSON, _PLAINLY_SAME = 0.4, 0.6  # likeness
_SURE = 0.65  # the score above which a second start would find nothing better
_SMALLEST_TILE = 120  # pixels; smaller ones would show the detector only blur
_TILE_OVERLAP = 0.35
_MOST_GUESSES = 300
_CROWD = 2
_PLAUSIBLE, _FOUND = 0.45, 0.6  # scores
_STARTS_AT_ONCE = 4  # fixed, so that the result does not depend on the number of cores


def tile_image(size: tuple[int, int], share: float) -> list[Roi]:
    """Overlapping squares that cover the picture, each this share of its long side; none if that is too small."""
    side = share * max(size)
    if side < min(_SMALLEST_TILE, max(size)):
        return []
    across, down = (_tile_centres(length, side) for length in size)
    return [Roi(x, y, side) for y in down for x in across]


def _crowd_guesses(size: tuple[int, int], people: list[Pose]) -> list[Roi]:
    """A lattice of crops like these people's. The detector needs a face, and in a crowd many are turned away."""
    side = float(np.median([pose.roi.side for pose in people]))
    spacing = max(side, math.sqrt(size[0] * size[1] / (0.3 * 0.45 * _MOST_GUESSES)))
    across, down = (
        np.arange(share / 2, length / spacing, share) * spacing for length, share in zip(size, (0.3, 0.45), strict=True)
    )
    return [Roi(x, y, side) for y in down.tolist() for x in across.tolist()]


def _fills_middle(region: Roi, whole: Roi) -> bool:
    return region.side > whole.side / 2 and math.dist(region[:2], whole[:2]) < whole.side / 4


def _tile_centres(length: int, side: float) -> list[float]:
    count = 1 + math.ceil((length - side) / (side * (1 - _TILE_OVERLAP)) - 0.15)
    return [length / 2] if count <= 1 else np.linspace(side / 2, length - side / 2, count).tolist()


@dataclass(frozen=True)
class TileSearcher:
    """The detector proposes, and the landmark network decides."""

    detector: BlazePoseDetector
    landmarker: BlazePoseLandmarker
    pool: Executor

    def find_everyone(self, frame: Frame, least_detection: float = 0.5, crowds: bool = True) -> list[Pose]:
        """Searches the whole frame; with `crowds`, more closely if what turns up points to a wide view or a crowd."""
        (whole,) = tile_image(frame.size, 1)
        tiles = [tile for share in TILE_SHARES for tile in tile_image(frame.size, share)]
        tiles += [whole.adjust(1.5), *(whole.adjust(turn=turn) for turn in _QUARTER_TURNS[1:])]
        found = self.find(frame, tiles, (), (), least_detection)
        if not any(pose.score >= _FOUND and _fills_middle(pose.roi, whole) for pose in found):
            # A picture of one person with no face in view still has them in its middle.
            found = distinct(found + self.find(frame, (), [whole.adjust(1.2, turn) for turn in _QUARTER_TURNS]))
        people = [pose for pose in found if pose.score >= _PLAUSIBLE]
        if people and not crowds:
            return found
        if min((pose.roi.side for pose in people), default=0) < TILE_SHARES[-1] * whole.side:
            found += self.find(frame, tile_image(frame.size, FINE_SHARE), (), people, least_detection)
            people = [pose for pose in found if pose.score >= _PLAUSIBLE]
        if len(people) >= _CROWD:
            found += self.find(frame, (), _crowd_guesses(frame.size, people), people)
        return distinct(found)

    def find(
        self,
        frame: Frame,
        tiles: Sequence[Roi],
        guesses: Sequence[Roi] = (),
        known: Sequence[Pose] = (),
        least_detection: float = 0.5,
    ) -> list[Pose]:
        """New people, best first and however doubtful, from the detector on `tiles` and from blind `guesses`."""
        hits = self.pool.map(lambda tile: self.detector.detect(frame, tile, least_detection), tiles)
        starts = sorted((hit for in_tile in hits for hit in in_tile), key=lambda hit: -hit.score)
        starts += [RoiProposal(0.0, None, region) for region in guesses]
        found: list[Pose] = []
        latest = list(known)
        while starts := _unexplained(starts, latest):
            now, starts = _far_apart(starts)
            settled = list(filter(None, self.pool.map(lambda start: self.settle(frame, start.region, known), now)))
            found, latest = found + settled, [pose for pose in settled if pose.score >= _SURE]
        return distinct(found, known)

    def settle(self, frame: Frame, region: Roi, known: Sequence[Pose] = ()) -> Pose | None:
        """Crops again around each answer until the crop frames it. None if that is no one, or someone `known`."""
        poses: list[Pose] = []
        for attempt in range(4):
            pose = self.landmarker.estimate(frame, region, mirrored=attempt % 2 == 1)
            if pose.score < (0.02, 0.1, 0.2, 0.2)[attempt]:
                break
            if any(pose.likeness(other) >= _PLAINLY_SAME for other in known):
                return None
            poses.append(pose)
            if attempt and region.mismatch(pose.roi) < 1:
                break
            region = pose.roi
        return fuse_poses(poses[1:]) if len(poses) > 1 else None


def distinct(poses: Sequence[Pose], known: Sequence[Pose] = ()) -> list[Pose]:
    """One pose for each person who is not already known, best first: the estimates of each are fused."""
    groups = [[pose] for pose in known]
    for pose in sorted(poses, key=lambda pose: -pose.score):
        group = next((group for group in groups if group[0].likeness(pose) >= SAME_PERSON), None)
        if group is not None:
            group.append(pose)
        elif not any(pose.is_ghost_of(group[0]) for group in groups):
            groups.append([pose])
    return [fuse_poses(group) for group in groups[len(known) :]]


def _unexplained(starts: list[RoiProposal], people: Sequence[Pose]) -> list[RoiProposal]:
    """The starts that would not merely lead to one of these people again."""

    def leads_to(start: RoiProposal, person: Pose) -> bool:
        theirs = person.roi
        if start.face is None:
            return theirs.mismatch(start.region._replace(angle=theirs.angle)) < 2.5
        if abs(math.remainder(start.region.angle - theirs.angle, math.tau)) > 1.5:
            return bool(person.covers(np.array([start.face, start.region[:2]])).any())
        alike_in_size = 0.4 < start.region.side / theirs.side < 2.5
        return alike_in_size and math.dist(start.face, person.points[0]) < 0.04 * theirs.side

    return [start for start in starts if not any(leads_to(start, person) for person in people)]


def _far_apart(starts: list[RoiProposal]) -> tuple[list[RoiProposal], list[RoiProposal]]:
    """A few starts to try together, and the rest less those that would repeat one of the few."""
    now: list[RoiProposal] = []
    later = []
    for start in starts:
        nearest = min((chosen.region.mismatch(start.region) for chosen in now), default=math.inf)
        if nearest > 3 and len(now) < _STARTS_AT_ONCE:
            now.append(start)
        elif nearest > 1:
            later.append(start)
    return now, later
