"""Finds the people in one frame who are not tracked yet. A detector proposes, and the landmark network confirms."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.geometry import box_around_keypoints, box_width_height, iou
from kinetrace.media.frame import Frame
from kinetrace.pose2d.blazepose.networks import BlazePoseDetector, BlazePoseLandmarker, RoiProposal
from kinetrace.pose2d.config import PoseConfig, SearchConfig
from kinetrace.pose2d.interfaces import Detector
from kinetrace.pose2d.matching import merge_duplicates, pose_similarity
from kinetrace.pose2d.pose import Pose, fuse_poses
from kinetrace.pose2d.roi import Roi, tile_image

_BOX_ROI_MARGIN = 1.3
_MAX_FACES_IN_BOX = 2
# Where the hips lie below a box's top, and the ROI's side, in box heights: for a box that ends at the thighs, and for
# one of the head and shoulders.
_PARTIAL_BODIES = ((0.85, 2.2), (1.4, 3.6))


@dataclass(frozen=True)
class TileSearcher:
    """A `PersonSearch` that runs BlazePose's own detector on tiles of the image."""

    detector: BlazePoseDetector
    landmarker: BlazePoseLandmarker
    pool: Executor
    config: PoseConfig

    def find_everyone(self, frame: Frame, min_detection_score: float, dense: bool) -> list[Pose]:
        """Searches the whole frame; if `dense`, more finely when the first results suggest a wide view or a crowd."""
        config, duplicates = self.config.search, self.config.duplicates
        (whole,) = tile_image(frame.size, 1)
        tiles = [tile for scale in config.tile_scales for tile in tile_image(frame.size, scale)]
        found = self.find(frame, tiles, (), (), min_detection_score)
        # The detector misses a close-up, someone who is not upright, and a hidden face. A subject is in the centre.
        other_tiles = [whole.adjust(scale) for scale in config.padded_tile_scales]
        other_tiles += [whole.adjust(rotation=rotation) for rotation in config.rotated_tiles_rad]
        guesses = [whole.adjust(config.centre_roi_scale, rotation) for rotation in config.centre_rois_rad]
        for more_tiles, rois in (([], guesses[:1]), (other_tiles, []), ([], guesses[1:])):
            filled = any(pose.score >= config.centre_filled_score and _fills_centre(pose.roi, whole) for pose in found)
            # Where there are several people, the other tiles may show one more.
            if filled and not (more_tiles and sum(pose.score >= config.plausible_score for pose in found) > 1):
                continue
            known = [pose for pose in found if pose.score >= config.explaining_score]
            found = merge_duplicates(found + self.find(frame, more_tiles, rois, known, min_detection_score), duplicates)
        people = [pose for pose in found if pose.score >= config.plausible_score]
        if people and not dense:
            return found
        if min((pose.roi.side for pose in people), default=0) < config.tile_scales[-1] * whole.side:
            found += self.find(frame, tile_image(frame.size, config.fine_tile_scale), (), people, min_detection_score)
            people = [pose for pose in found if pose.score >= config.plausible_score]
        if len(people) >= config.min_crowd_size:
            found += self.find(frame, (), _crowd_grid(frame.size, people, config), people)
        return merge_duplicates(found, duplicates)

    def find(
        self,
        frame: Frame,
        tiles: Sequence[Roi],
        guesses: Sequence[Roi] = (),
        known: Sequence[Pose] = (),
        min_detection_score: float | None = None,
    ) -> list[Pose]:
        """Returns new people, best first and however low they score, from detections in `tiles` and from `guesses`."""
        config = self.config.search
        min_score = config.min_detection_score if min_detection_score is None else min_detection_score
        by_tile = self.pool.map(lambda tile: self.detector.propose(frame, tile, min_score), tiles)
        proposals = sorted((proposal for tile in by_tile for proposal in tile), key=lambda proposal: -proposal.score)
        proposals += [RoiProposal(0.0, None, roi) for roi in guesses]
        found: list[Pose] = []
        latest, confirmed = list(known), list(known)
        while proposals := [p for p in proposals if not any(_explains(pose, p, config) for pose in latest)]:
            batch, proposals = _next_batch(proposals, config)
            poses = list(filter(None, self.pool.map(lambda p: self.converge(frame, p.roi, confirmed), batch)))
            found, latest = found + poses, [pose for pose in poses if pose.score >= config.explaining_score]
            confirmed.extend(latest)
        return merge_duplicates(found, self.config.duplicates, known)

    def converge(self, frame: Frame, roi: Roi, known: Sequence[Pose] = ()) -> Pose | None:
        """Crops again around each estimate until the ROI frames it. Returns None for nobody, or for someone `known`."""
        config, poses = self.config.search, list[Pose]()
        for attempt, min_score in enumerate(config.convergence_min_scores):
            pose = self.landmarker.estimate(frame, roi, flipped=attempt % 2 == 1)
            if pose.score < min_score:
                break
            if any(pose_similarity(pose, other) >= config.known_similarity for other in known):
                return None
            if not attempt and pose.score >= config.accept_score and roi.mismatch(pose.roi) < config.accept_mismatch:
                return pose
            poses.append(pose)
            if attempt and roi.mismatch(pose.roi) < 1:
                break
            roi = pose.roi
        return fuse_poses(poses[1:]) if len(poses) > 1 else None

    def estimate_in_box(self, masked: Frame, box: np.ndarray) -> Pose | None:
        """Returns the person in a bounding box, given the frame from `mask_outside`.

        BlazePose needs an ROI centred on the hips, and a box does not say where those are. So several ROIs are tried,
        and the poses that fill the box count most.
        """
        poses = []
        for roi in self._initial_rois(masked, box):
            if pose := self.converge(masked, roi):
                poses.append(pose)
                if pose.score * pose_box_iou(pose, box) >= self.config.box_search.accept_quality:
                    break
        return fuse_in_box(poses, box) if poses else None

    def mask_outside(self, frame: Frame, box: np.ndarray) -> Frame:
        """Greys out all but the box, or the network would move to a neighbour who is easier to see."""
        margin = self.config.box_search.visible_margin * box_width_height(box).max()
        return frame.keep_region(box[:2] - margin, box[2:4] + margin)

    def is_large_enough(self, box: np.ndarray) -> bool:
        return bool(box_width_height(box).max() >= self.config.box_search.min_box_px)

    def _initial_rois(self, frame: Frame, box: np.ndarray) -> Iterator[Roi]:
        whole, (width, height) = Roi.around_box(box, _BOX_ROI_MARGIN), box_width_height(box).tolist()
        yield whole
        proposals = self.detector.propose(frame, whole, self.config.box_search.min_face_score)
        yield from [p.roi for p in proposals if (box[:2] < p.face).all() and (p.face < box[2:4]).all()][
            :_MAX_FACES_IN_BOX
        ]
        yield from (Roi(whole.x, float(box[1]) + hips * height, side * height) for hips, side in _PARTIAL_BODIES)
        yield from (whole.adjust(rotation=turns * math.pi) for turns in ((0.5, -0.5) if width > height else (1,)))


@dataclass(frozen=True)
class BoxSearcher(TileSearcher):
    """A `PersonSearch` in which another detector's bounding boxes replace the tiles."""

    box_detector: Detector

    def find_everyone(self, frame: Frame, min_detection_score: float, dense: bool) -> list[Pose]:
        return self.find(frame, (), (), (), min_detection_score)

    def find(
        self,
        frame: Frame,
        tiles: Sequence[Roi],
        guesses: Sequence[Roi] = (),
        known: Sequence[Pose] = (),
        min_detection_score: float | None = None,
    ) -> list[Pose]:
        min_score = self.config.search.min_detection_score if min_detection_score is None else min_detection_score
        known_iou = self.config.box_search.known_iou
        boxes = [box for box in self.box_detector.detect(frame, min_score) if self.is_large_enough(box)]
        boxes = [box for box in boxes if all(pose_box_iou(pose, box) < known_iou for pose in known)]
        results = self.pool.map(lambda box: self.estimate_in_box(self.mask_outside(frame, box), box), boxes)
        poses = list(filter(None, results))
        poses += super().find(frame, (), guesses, [*known, *poses])
        return merge_duplicates(poses, self.config.duplicates, known)


def pose_box_iou(pose: Pose, box: np.ndarray) -> float:
    """Returns the IoU of a box with the box around the pose's visible keypoints."""
    visible = pose.points[np.minimum(pose.visibility, 2 * pose.peaks) > 0.5]
    return float(iou(box_around_keypoints(visible), box)) if len(visible) > 1 else 0.0


def fuse_in_box(poses: Sequence[Pose], box: np.ndarray) -> Pose:
    """Fuses estimates of one person, with more weight on those that fill the box."""
    weighted = [replace(pose, presence=pose.presence * math.sqrt(pose_box_iou(pose, box))) for pose in poses]
    best = max(range(len(poses)), key=lambda index: weighted[index].score)
    return replace(fuse_poses(weighted), presence=poses[best].presence)


def _fills_centre(roi: Roi, whole: Roi) -> bool:
    return roi.side > whole.side / 2 and roi.distance(whole) < whole.side / 4


def _crowd_grid(size: tuple[int, int], people: list[Pose], config: SearchConfig) -> list[Roi]:
    """Returns a grid of ROIs of these people's size. The detector needs a face, and in a crowd many are turned away."""
    side, (across, down) = float(np.median([pose.roi.side for pose in people])), config.grid_spacing
    unit = max(side, math.sqrt(size[0] * size[1] / (across * down * config.max_grid_rois)))
    columns, rows = (
        np.arange(step / 2, length / unit, step) * unit for length, step in zip(size, config.grid_spacing, strict=True)
    )
    return [Roi(x, y, side) for y in rows.tolist() for x in columns.tolist()]


def _explains(pose: Pose, proposal: RoiProposal, config: SearchConfig) -> bool:
    """Returns whether the proposal would only lead to this person again."""
    if proposal.face is None:
        return pose.roi.mismatch(proposal.roi._replace(angle=pose.roi.angle)) < config.explained_mismatch
    if proposal.roi.angle_between(pose.roi) > config.explained_rotation_rad:
        return bool(pose.covers(np.array([proposal.face, proposal.roi[:2]])).any())
    min_ratio, max_ratio = config.explained_size_ratio
    similar_size = min_ratio < proposal.roi.side / pose.roi.side < max_ratio
    return similar_size and math.dist(proposal.face, pose.points[0]) < config.explained_face_distance * pose.roi.side


def _next_batch(proposals: list[RoiProposal], config: SearchConfig) -> tuple[list[RoiProposal], list[RoiProposal]]:
    """Returns a few distant proposals to try in parallel, and the rest without those that repeat one of the few."""
    batch: list[RoiProposal] = []
    remaining = []
    for proposal in proposals:
        nearest = min((chosen.roi.mismatch(proposal.roi) for chosen in batch), default=math.inf)
        distant = nearest > config.parallel_mismatch and not any(_share_face(c, proposal, config) for c in batch)
        if distant and len(batch) < config.parallel_proposals:
            batch.append(proposal)
        elif nearest > config.repeated_mismatch:
            remaining.append(proposal)
    return batch, remaining


def _share_face(first: RoiProposal, second: RoiProposal, config: SearchConfig) -> bool:
    """Tiles of different scales find one face with quite different ROIs. The first may make the others unnecessary."""
    if first.face is None or second.face is None:
        return False
    return math.dist(first.face, second.face) < config.parallel_face_distance * first.roi.side
