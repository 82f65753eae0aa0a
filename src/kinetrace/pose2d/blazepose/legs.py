"""BlazePose on video that shows only the legs, as gait is often filmed.

The detector needs a face, so ROIs are tried along the top of the image instead. The landmark network reads legs well,
but doubts that they are a person and loses their scale. So it is shown a plain upper body above the image, and its ROI
is sized by the shanks.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from kinetrace.core.skeleton import BLAZEPOSE, both_sides
from kinetrace.media.frame import Frame
from kinetrace.pose2d.blazepose.networks import BlazePoseLandmarker
from kinetrace.pose2d.blazepose.search import TileSearcher
from kinetrace.pose2d.config import PoseConfig
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.roi import Roi

_HIPS, _KNEES, _ANKLES = (BLAZEPOSE.indices(both_sides(joint)) for joint in ("hip", "knee", "ankle"))
_IS_LEG = np.isin(BLAZEPOSE.joints, both_sides("hip", "knee", "ankle", "heel", "toe"))
_SIDE_PER_SHANK = 5.6  # an ROI's side over the length of a shank, which is also that of a thigh
_INFERRED_HIP_VISIBILITY = 0.4  # of a hip above the image: enough to be filled, and not to count as measured
_MAX_HIP_DEPTH = 0.2  # ROI sides below the top of the image; any lower, and the shoulders would be in view
_MIN_SHANK = 0.08  # of the image's height; anything smaller at its top edge is background
# The drawn upper body, in ROI sides, with heights above the hips.
_TRUNK_WIDTH, _TRUNK_HEIGHT, _HEAD_HEIGHT = 0.125, 0.18, 0.295
_BACKGROUND_GREY, _SKIN_RGB, _HAIR_RGB, _LIPS_RGB = 127, (200, 150, 120), (40, 30, 20), (130, 50, 50)
_SEARCH_SIDES = (2.4, 1.6, 1.05, 0.7)  # of the ROIs that are tried, in image heights
_SEARCH_SPACING = 0.15  # ROI sides
_SCORE_ALLOWANCE = 0.05  # a pose's score is lower by about this much when only the legs count towards it


class LegLandmarker(BlazePoseLandmarker):
    """Estimates the legs of someone upright, with another landmarker's networks. The upper body is never visible."""

    _core_joints = _KNEES

    def __init__(self, whole_body: BlazePoseLandmarker) -> None:
        self._networks, self.network = whole_body._networks, whole_body.network

    def estimate(self, frame: Frame, roi: Roi, flipped: bool = False, like: Sequence[Pose] = ()) -> Pose:
        pose = super().estimate(frame, roi._replace(angle=0.0), flipped, like)
        points, visibility, peaks = pose.points.copy(), pose.visibility * _IS_LEG, pose.peaks.copy()
        shank = max(float(np.linalg.norm(points[_KNEES] - points[_ANKLES], axis=1).max()), 1.0)
        # Above the image, the thighs show the direction of the hips, and only the shanks their distance.
        thighs = points[_HIPS] - points[_KNEES]
        if points[_HIPS, 1].mean() < 0:
            points[_HIPS] = points[_KNEES] + thighs * shank / max(np.linalg.norm(thighs, axis=1).max(), 1.0)
        inferred = [hip for hip, knee in zip(_HIPS, _KNEES, strict=True) if points[hip, 1] < 0 < visibility[knee]]
        visibility[inferred], peaks[inferred] = _INFERRED_HIP_VISIBILITY, peaks[_KNEES].mean()
        x, y = points[_HIPS].mean(axis=0).tolist()
        next_roi = Roi(x, y, _SIDE_PER_SHANK * shank)
        presence = pose.presence * (next_roi.y < _MAX_HIP_DEPTH * next_roi.side and shank > _MIN_SHANK * frame.size[1])
        return replace(pose, points=points, visibility=visibility, peaks=peaks, presence=presence, roi=next_roi)

    def _crop(self, frame: Frame, to_image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        crop, (width, side) = frame.crop(to_image, size), size
        top = int(np.clip(-to_image[1, 2] / to_image[1, 1], 0, side - 1))  # the first row that is in the image
        if top:
            above, x, hips = crop[:top], width // 2, side // 2
            above[:] = _BACKGROUND_GREY
            shoulders, head = (x, hips - round(_TRUNK_HEIGHT * side)), (x, hips - round(_HEAD_HEIGHT * side))
            cv2.line(above, (x, max(hips, top)), shoulders, crop[top, x].tolist(), round(_TRUNK_WIDTH * side))
            _draw_face(above, *head)
        return crop


def _draw_face(crop: np.ndarray, x: int, y: int) -> None:
    """In a crop of 256 pixels. With a blank head, the network often takes a front view for a back view."""
    cv2.circle(crop, (x, y), 12, _SKIN_RGB, cv2.FILLED)
    cv2.ellipse(crop, (x, y - 4), (12, 9), 0, 180, 360, _HAIR_RGB, cv2.FILLED)
    for eye in (x - 5, x + 5):
        cv2.ellipse(crop, (eye, y), (2, 1), 0, 0, 360, _HAIR_RGB, cv2.FILLED)
    cv2.line(crop, (x - 3, y + 7), (x + 3, y + 7), _LIPS_RGB)


class LegSearcher(TileSearcher):
    """A `PersonSearch` for a `LegLandmarker`, with the hips of every ROI at the top of the image."""

    def find_everyone(self, frame: Frame, min_detection_score: float, dense: bool) -> list[Pose]:
        width, height = frame.size
        guesses = [
            Roi(x, 0.0, scale * height)
            for scale in _SEARCH_SIDES
            for x in np.linspace(0, width, round(width / (_SEARCH_SPACING * scale * height)) + 3)[1:-1].tolist()
        ]
        return super().find(frame, (), guesses)

    def find(
        self,
        frame: Frame,
        tiles: Sequence[Roi],
        guesses: Sequence[Roi] = (),
        known: Sequence[Pose] = (),
        min_detection_score: float | None = None,
    ) -> list[Pose]:
        """Takes the bottom of each tile and guess as the place where someone's feet may be."""
        floors = [(roi.x, min(roi.y + roi.side / 3, frame.size[1])) for roi in (*guesses, *tiles)]
        return super().find(frame, (), [Roi(x, 0.0, max(_SEARCH_SIDES[0] * y, 1.0)) for x, y in floors], known)


def config_for_legs(config: PoseConfig) -> PoseConfig:
    """Returns the thresholds for poses of which only the legs are visible."""

    def lowered(section: object, *names: str) -> dict[str, float]:
        return {name: getattr(section, name) - _SCORE_ALLOWANCE for name in names}

    return config.override(
        search=lowered(config.search, "explaining_score"),
        follower=lowered(config.follower, "poor_score", "doubtful_score", "clear_score") | {"retry_rois": ()},
        flow={"score_breakpoints": tuple(score - _SCORE_ALLOWANCE for score in config.flow.score_breakpoints)},
        subjects={"count": None},
        roi_tracker=lowered(config.roi_tracker, "start_score"),
        linking=lowered(config.linking, "trim_score", "convincing_score") | {"max_outside_fraction": 1.0},
    )
