"""Finds the people in one frame who are not known yet."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from kinetrace.media.frame import Frame
from kinetrace.pose2d.blazepose import Detection, Detector, Landmarker
from kinetrace.pose2d.pose import Pose, fuse
from kinetrace.pose2d.region import Region

QUARTER_TURNS = (0.0, math.pi, math.pi / 2, -math.pi / 2)
SAME_PERSON = 0.4  # likeness
_SURE = 0.65  # the score above which a second start would find nothing better
_SMALLEST_TILE = 120  # pixels; smaller ones would show the detector only blur
_TILE_OVERLAP = 0.35
_STARTS_AT_ONCE = 4  # fixed, so that the result does not depend on the number of cores


def tiles_of(size: tuple[int, int], shares: Sequence[float]) -> list[list[Region]]:
    """For each share of the picture's long side, overlapping squares of that side which cover the picture."""
    levels = []
    for side in (share * max(size) for share in shares):
        if side >= min(_SMALLEST_TILE, max(size)):
            across, down = (_tile_centres(length, side) for length in size)
            levels.append([Region(x, y, side) for y in down for x in across])
    return levels


def _tile_centres(length: int, side: float) -> list[float]:
    count = 1 + math.ceil((length - side) / (side * (1 - _TILE_OVERLAP)) - 0.15)
    return [length / 2] if count <= 1 else np.linspace(side / 2, length - side / 2, count).tolist()


@dataclass(frozen=True)
class Searcher:
    """The detector proposes, and the landmark network decides."""

    detector: Detector
    landmarker: Landmarker
    pool: Executor

    def find(
        self,
        frame: Frame,
        tiles: Sequence[Region],
        guesses: Sequence[Region] = (),
        known: Sequence[Pose] = (),
        least_detection: float = 0.5,
    ) -> list[Pose]:
        """New people, best first and however doubtful, from the detector on `tiles` and from blind `guesses`."""
        hits = self.pool.map(lambda tile: self.detector.detect(frame, tile, least_detection), tiles)
        starts = sorted((hit for in_tile in hits for hit in in_tile), key=lambda hit: -hit.score)
        starts += [Detection(0.0, None, region) for region in guesses]
        found: list[Pose] = []
        while starts := _unexplained(starts, [*known, *(pose for pose in found if pose.score >= _SURE)]):
            now, starts = _far_apart(starts)
            found += [pose for pose in self.pool.map(lambda s: self._settle(frame, s.region), now) if pose]
        return distinct(found, known)

    def _settle(self, frame: Frame, region: Region) -> Pose | None:
        """Crops again around each answer until the crop frames it."""
        poses: list[Pose] = []
        for attempt in range(4):
            pose = self.landmarker.estimate(frame, region, mirrored=attempt % 2 == 1)
            if pose.score < (0.02, 0.1, 0.2, 0.2)[attempt]:
                break
            poses.append(pose)
            if attempt and region.mismatch(pose.region) < 1:
                break
            region = pose.region
        return fuse(poses[1:]) if len(poses) > 1 else None


def distinct(poses: Sequence[Pose], known: Sequence[Pose] = ()) -> list[Pose]:
    """One pose for each person who is not already known, best first: the estimates of each are fused."""
    groups = [[pose] for pose in known]
    for pose in sorted(poses, key=lambda pose: -pose.score):
        group = next((group for group in groups if group[0].likeness(pose) >= SAME_PERSON), None)
        if group is not None:
            group.append(pose)
        elif not any(pose.is_ghost_of(group[0]) for group in groups):
            groups.append([pose])
    return [fuse(group) for group in groups[len(known) :]]


def _unexplained(starts: list[Detection], people: list[Pose]) -> list[Detection]:
    """The starts that would not merely lead to one of these people again."""

    def leads_to(start: Detection, person: Pose) -> bool:
        theirs = person.region
        if start.face is None:
            return theirs.mismatch(start.region._replace(angle=theirs.angle)) < 2.5
        if abs(math.remainder(start.region.angle - theirs.angle, math.tau)) > 1.5:
            return bool(person.covers(np.array([start.face, start.region[:2]])).any())
        alike_in_size = 0.4 < start.region.side / theirs.side < 2.5
        return alike_in_size and math.dist(start.face, person.points[0]) < 0.04 * theirs.side

    return [start for start in starts if not any(leads_to(start, person) for person in people)]


def _far_apart(starts: list[Detection]) -> tuple[list[Detection], list[Detection]]:
    """A few starts to try together, and the rest less those that would repeat one of the few."""
    now: list[Detection] = []
    later = []
    for start in starts:
        nearest = min((chosen.region.mismatch(start.region) for chosen in now), default=math.inf)
        if nearest > 3 and len(now) < _STARTS_AT_ONCE:
            now.append(start)
        elif nearest > 1:
            later.append(start)
    return now, later
