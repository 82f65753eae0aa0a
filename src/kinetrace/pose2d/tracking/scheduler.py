"""Chooses where in a video to search for new people next, within a small budget for each frame."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np

from kinetrace.media.frame import Frame
from kinetrace.pose2d.config import PoseConfig
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.prominence import STILL_WEIGHT
from kinetrace.pose2d.roi import Roi, tile_image
from kinetrace.pose2d.tracking.background_flow import Keyframe
from kinetrace.pose2d.tracking.camera_motion import Thumbnailer

_LOST_TILE_SCALE, _MOTION_TILE_SCALE = 1.2, 1.3  # a detector tile's side over that of the ROI that it surrounds
_MOTION_ROI_MARGIN = 1.45  # an ROI's side over the longer side of a moving region
_CLOSING_KERNEL = np.ones((9, 5), np.uint8)  # tall, to join the moving parts of a standing person
_MIN_REGION_WIDTH_PX = 3  # of the thumbnail
_RETRY_DISCOUNT = 3  # each attempt at a place divides its priority by this


class DetectionScheduler:
    """Searches where a track was lost, where something moves, and slowly everywhere."""

    def __init__(self, size: tuple[int, int], config: PoseConfig, thumbnailer: Thumbnailer | None = None) -> None:
        self._config, self._camera_config = config.scheduler, config.camera_motion
        self._thumbnailer = thumbnailer or Thumbnailer(size)
        scales = (*config.search.tile_scales, config.search.fine_tile_scale)
        self._sweep = self._endless_sweep([tiles for scale in scales if (tiles := tile_image(size, scale))])
        self._sweep_budget = self._motion_budget = 0.0
        self._attempts: list[tuple[float, Roi]] = []  # with their times
        self._lost: list[tuple[Roi, int]] = []  # with the attempts that are left

    def report_lost(self, roi: Roi) -> None:
        if self._config.lost_attempts:
            self._lost.append((roi._replace(angle=0.0), self._config.lost_attempts))

    def plan(
        self,
        frames: Sequence[Frame],
        known: Sequence[Pose],
        camera_moves: bool = False,
        poses_in: Callable[[int], Sequence[Pose]] = lambda _: (),
        min_prominence: float = 0,
    ) -> tuple[list[Roi], list[Roi]]:
        """Returns detector tiles and ROIs for the pose model in the last frame, where `known` people are tracked.

        `poses_in` returns the tracked people in an earlier frame, by its number. Nobody is looked for who could not
        reach `min_prominence`, which is in pixels of height for someone who moves.
        """
        config, now = self._config, frames[-1].time
        self._earn(frames, len(known), sweeps=min_prominence < STILL_WEIGHT * frames[-1].size[1])
        tiles = [roi.adjust(_LOST_TILE_SCALE) for roi, _ in self._lost]
        guesses = [roi for roi, _ in self._lost]
        # Someone who is lost in mid-picture has mostly moved on, so one more moving region is searched for them.
        seeking = any(0 < roi.x < frames[-1].size[0] and 0 < roi.y < frames[-1].size[1] for roi in guesses)
        self._lost = [(roi, attempts - 1) for roi, attempts in self._lost if attempts > 1]

        earlier = min(frames[:-1] or frames, key=lambda frame: abs(now - frame.time - config.motion_interval_s))
        # The image also changes where a tracked person has just been.
        moving = self._moving_rois(earlier, frames[-1], [*known, *poses_in(earlier.index)], camera_moves)
        if moving is None:
            self._sweep_budget, self._motion_budget = self._sweep_budget + self._motion_budget, 0
        self._attempts = [(time, roi) for time, roi in self._attempts if now - time < config.attempt_memory_s]
        small_side = min((pose.roi.side for pose in known), default=0) / 2
        max_attempts = config.max_motion_attempts * config.budget_scale
        moving = [roi for roi in moving or [] if roi.side >= config.min_moving_share * min_prominence]
        # Large regions come first, but a tree in the wind must not hide everything else.
        for roi in sorted(moving, key=lambda roi: -roi.side / _RETRY_DISCOUNT ** self._attempts_at(roi)):
            cost = config.small_motion_cost if roi.side < small_side else config.motion_cost
            if seeking and roi.side >= small_side and not self._attempts_at(roi):
                cost, seeking = 0, False
            if self._motion_budget >= cost and self._attempts_at(roi) < max_attempts:
                self._motion_budget -= cost
                self._attempts.append((now, roi))
                tiles.append(roi.adjust(_MOTION_TILE_SCALE))
                guesses.append(roi)

        tiles += itertools.islice(self._sweep, int(self._sweep_budget))
        self._sweep_budget %= 1
        return tiles, guesses

    def _earn(self, frames: Sequence[Frame], people: int, sweeps: bool) -> None:
        """Adds these frames' share to both budgets. More people cost more to track, so they afford more searching."""
        config = self._config
        earned = config.budget_scale * len(frames) * max(1, people / 2)
        max_saved = max(config.max_saved_tiles, config.max_saved_tiles_per_person * people) * config.budget_scale
        self._sweep_budget += earned * config.sweep_tiles_per_frame * sweeps
        self._motion_budget = min(self._motion_budget + earned * config.motion_tiles_per_frame, max_saved)

    def _attempts_at(self, roi: Roi) -> int:
        return sum(roi.distance(tried) < self._config.same_place_distance * roi.side for _, tried in self._attempts)

    def _endless_sweep(self, tiles_by_scale: list[list[Roi]]) -> Iterator[Roi]:
        """The scales take turns, so large tiles come round more often."""
        cycles = [itertools.cycle(tiles) for tiles in tiles_by_scale]
        turns = [
            cycle for cycle, weight in zip(cycles, self._config.sweep_weights, strict=False) for _ in range(weight)
        ]
        return map(next, itertools.cycle(turns))

    def _moving_rois(self, earlier: Frame, last: Frame, known: Sequence[Pose], camera_moves: bool) -> list[Roi] | None:
        """Returns upright ROIs around what just changed, apart from known people; None if nearly everything did."""
        config, thumbnailer = self._config, self._thumbnailer
        before, after, mask = thumbnailer.shrink(earlier), thumbnailer.shrink(last), thumbnailer.mask_background(known)
        difference = cv2.absdiff(before, after)
        if camera_moves:
            keyframe = Keyframe(after, mask, self._camera_config)
            if fit := keyframe.fit(keyframe.follow(before, mask), mask):
                # The smaller difference also leaves out captions and bars, which do not move with the background.
                difference = np.minimum(difference, cv2.absdiff(keyframe.align(before, fit.motion), after))
                mask *= keyframe.align(np.ones_like(before), fit.motion, cv2.BORDER_CONSTANT)
        changed = (difference > config.motion_threshold) * mask
        if changed.mean() > config.max_moving_fraction:
            return None
        regions = cv2.morphologyEx(changed, cv2.MORPH_CLOSE, _CLOSING_KERNEL)
        boxes = cv2.connectedComponentsWithStats(regions)[2][1:, :4] / thumbnailer.scale
        return [
            Roi(x + width / 2, y + height / 2, _MOTION_ROI_MARGIN * max(width, height))
            for x, y, width, height in boxes.tolist()
            if max(width, height) >= config.min_person_size * max(last.size)
            and min(width, height) * thumbnailer.scale >= _MIN_REGION_WIDTH_PX
        ]
