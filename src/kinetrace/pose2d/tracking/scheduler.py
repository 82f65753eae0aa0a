"""Chooses where in a video to look for people next, within a small budget for each frame."""

import itertools
import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from kinetrace.media.frame import Frame
from kinetrace.pose2d.blazepose.search import FINE_SHARE, TILE_SHARES, tile_image
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.roi import Roi
from kinetrace.pose2d.tracking.thumbnails import Thumbnailer

_SWEEP_TILES, _MOVING_TILES = 0.025, 0.1  # a frame
_PRICE, _SMALL_PRICE = (
    2,
    6,
)  # of a look, in tiles; what is far smaller than the people is mostly a ball, a leaf or a club
_EMPTY_VIEW_BONUS = 4  # with no one to follow, the cores are free
_CHANGE_LEVELS = 12  # of 255
_SMALLEST_PERSON = 0.035  # of the long side
_RETRIES, _MEMORY_S = 3, 4.0  # looks at one place, and how long they are remembered


class DetectionScheduler:
    """Looks where something moves, where someone was lost, and slowly everywhere."""

    def __init__(self, size: tuple[int, int], share: float) -> None:
        self._share = share
        self._levels = [level for share in (*TILE_SHARES, FINE_SHARE) if (level := tile_image(size, share))]
        self._thumbnails = Thumbnailer(size)
        self._sweep = self._endless_sweep()
        self._sweep_credit = self._moving_credit = 0.0
        self._tried: list[tuple[float, Roi]] = []
        self._lost: list[tuple[Roi, int]] = []

    def note_lost(self, region: Roi) -> None:
        self._lost.append((region._replace(angle=0.0), _RETRIES))

    def plan(self, frames: Sequence[Frame], known: Sequence[Pose]) -> tuple[list[Roi], list[Roi]]:
        """Detector tiles and blind guesses for the last of these frames, in which `known` people are followed."""
        # Slow video earns as if it had 15 frames a second, so that people are found as soon in it.
        earned = self._share * max(len(frames), 15 * min(frames[-1].time - frames[0].time, len(frames)))
        earned *= max(1, len(known) / 2) if known else _EMPTY_VIEW_BONUS
        self._sweep_credit += earned * _SWEEP_TILES
        self._moving_credit = min(self._moving_credit + earned * _MOVING_TILES, max(12, 4 * len(known)) * self._share)

        tiles = [region.adjust(1.2) for region, _ in self._lost]
        guesses = [region for region, _ in self._lost]
        self._lost = [(region, left - 1) for region, left in self._lost if left > 1]
        moving = self._moving_regions(frames, known)
        if moving is None:
            self._sweep_credit, self._moving_credit = self._sweep_credit + self._moving_credit, 0
        self._tried = [(time, region) for time, region in self._tried if frames[-1].time - time < _MEMORY_S]
        small = min((pose.roi.side for pose in known), default=0) / 2
        # Large things first, but a tree in the wind must not hide everything else.
        for region in sorted(moving or [], key=lambda region: -region.side / 3 ** self._tries_at(region)):
            price = _SMALL_PRICE if region.side < small else _PRICE
            if self._moving_credit >= price and self._tries_at(region) < _RETRIES * self._share:
                self._moving_credit -= price
                self._tried.append((frames[-1].time, region))
                tiles.append(region.adjust(1.3))
                guesses.append(region)
        tiles += itertools.islice(self._sweep, int(self._sweep_credit))
        self._sweep_credit %= 1
        return tiles, guesses

    def _tries_at(self, region: Roi) -> int:
        return sum(math.dist(region[:2], tried[:2]) < 0.3 * region.side for _, tried in self._tried)

    def _endless_sweep(self) -> Iterator[Roi]:
        """The levels take turns, so large tiles come round more often; each round turns them another way."""
        turns = (0.0, math.pi, 0.0, math.pi / 2, 0.0, -math.pi / 2)[::-1]
        rounds = [itertools.cycle([t.adjust(turn=turn) for turn in turns for t in level]) for level in self._levels]
        return map(
            next,
            itertools.cycle(
                [tiles for tiles, weight in zip(rounds, (1, 2, 3, 2), strict=False) for _ in range(weight)]
            ),
        )

    def _moving_regions(self, frames: Sequence[Frame], known: Sequence[Pose]) -> list[Roi] | None:
        """Upright crops around what changed in the last moment, apart from known people. None if the camera moved."""
        last = frames[-1]
        earlier = min(frames[:-1] or frames, key=lambda frame: abs(last.time - frame.time - 0.15))
        differs = cv2.absdiff(self._thumbnails.of(earlier), self._thumbnails.of(last)) > _CHANGE_LEVELS
        changed, scale = differs * (1 - self._thumbnails.covered_by(known)), self._thumbnails.scale
        if changed.mean() > 0.15:
            return None
        joined = cv2.morphologyEx(changed, cv2.MORPH_CLOSE, np.ones((9, 5), np.uint8))
        boxes = cv2.connectedComponentsWithStats(joined)[2][1:, :4] / scale
        return [
            Roi(x + width / 2, y + height / 2, 1.45 * max(width, height))
            for x, y, width, height in boxes.tolist()
            if max(width, height) >= _SMALLEST_PERSON * max(last.size) and min(width, height) * scale >= 3
        ]
