"""BlazePose's two networks: a face detector that proposes an ROI, and a landmark network for the pose in it."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinetrace.core.keypoints import JointHeatmaps
from kinetrace.core.skeleton import BLAZEPOSE, TORSO_JOINTS, Skeleton
from kinetrace.media.black_bars import edge_distance, find_picture
from kinetrace.media.frame import Frame
from kinetrace.models.pruning import LANDMARK_OUTPUTS
from kinetrace.models.runtimes.openvino_cpu import OpenVinoNetwork
from kinetrace.pose2d import appearance
from kinetrace.pose2d.blazepose.ssd import SsdDetector, sigmoid
from kinetrace.pose2d.pose import ConfidenceScale, Pose
from kinetrace.pose2d.roi import SIDE_PER_RADIUS, Roi

_DETECTOR_PX, _CROP_PX, _HEATMAP_CELLS = 224, 256, 64
# Beside a slim person the crop is empty. The network locates the centre by its distance to the edges, and does as well
# at this width as at the full one; any narrower and it fails. Only its guesses at occluded keypoints get worse.
_NARROW_CROP_PX = 192
_NARROW_BORDER_PX = 4  # a keypoint this close to the narrow crop's edge sends the frame to the full crop
_NARROW_CLEARANCE_PX = 10  # room for the person to move
_NARROW_MIN_SCORE = 0.55  # from which few keypoints are guessed
_JOINT_COUNT, _POINT_COUNT = len(BLAZEPOSE), len(BLAZEPOSE) + 2  # two alignment points follow the joints
_MIRROR_JOINTS = np.array(BLAZEPOSE.mirror)
_MIN_EDGE_DISTANCE = 0.035  # ROI sides: at least one core joint must be this far inside the image
_STRIDE_PX = _CROP_PX // _HEATMAP_CELLS
_PEAK_WINDOW, _CENTROID_WINDOW = np.arange(-7, 8), np.arange(-3, 4)  # cells
# Each window's (N * N, 2) x and y, row by row.
_PEAK_OFFSETS, _CENTROID_OFFSETS = (
    np.dstack(np.meshgrid(w, w)).reshape(-1, 2) for w in (_PEAK_WINDOW, _CENTROID_WINDOW)
)
_PEAK_PRIOR = np.exp(-(_PEAK_OFFSETS**2).sum(axis=1) / (2 * 6.0**2)).astype(np.float32)
_CENTROID_MOMENTS = np.insert(_CENTROID_OFFSETS, 2, 1, axis=1).astype(np.float32)
_MIN_PEAK = 0.2
_CHANNELS = np.arange(_POINT_COUNT)[:, None, None]


class RoiProposal(NamedTuple):
    """A place to try the landmark network. `face` is (2,) pixels, or None if no detection is behind it."""

    score: float
    face: np.ndarray | None
    roi: Roi


class BlazePoseDetector:
    """Its input is 224 pixels wide, so it finds only people who are large in the tile that it is given."""

    def __init__(self, path: Path) -> None:
        self.network = OpenVinoNetwork(path, ("Identity", "Identity_1"), pixel_range=(-1, 1))
        self._detector = SsdDetector(self.network, _DETECTOR_PX, ((28, 2), (14, 2), (7, 6)))

    def propose(self, frame: Frame, tile: Roi, min_score: float) -> list[RoiProposal]:
        """Returns an ROI for each face in the tile, best first. A face's first two points are the alignment points."""
        return [
            RoiProposal(face.score, face.centre, Roi.from_alignment_points(*face.points[:2]))
            for face in self._detector.detect(frame, tile, min_score)
        ]


class BlazePoseLandmarker:
    """A `RoiPoseEstimator`: it estimates the pose of the person in the centre of an ROI."""

    skeleton = BLAZEPOSE
    confidence_scale = ConfidenceScale(calibrated=True)
    _core_joints = BLAZEPOSE.indices(("nose", *TORSO_JOINTS))

    def __init__(self, path: Path) -> None:
        self._networks = {
            width: OpenVinoNetwork(path, LANDMARK_OUTPUTS, (0, 1), pruned_width=width)
            for width in (_CROP_PX, _NARROW_CROP_PX)
        }
        self.network = self._networks[_CROP_PX]

    def estimate(self, frame: Frame, roi: Roi, flipped: bool = False, like: Sequence[Pose] = ()) -> Pose:
        """It takes a quarter less time if the poses that this one will be `like` are slim and clearly visible."""
        frame, corners = find_picture(frame)
        for width in (_NARROW_CROP_PX, _CROP_PX) if allows_narrow_crop(like) else (_CROP_PX,):
            to_image = roi.to_image(_CROP_PX, flipped)
            to_image[:, 2] += to_image[:, 0] * (_CROP_PX - width) / 2
            crop = self._crop(frame, to_image, (width, _CROP_PX))
            with self._networks[width].run(crop[None]) as (regressed, flag, heatmaps):
                landmarks, presence = regressed.reshape(-1, 5)[:_POINT_COUNT].copy(), flag.item()
                crop_points, peaks = refine_on_heatmaps(landmarks[:, :2] * (width / _CROP_PX, 1), heatmaps[0])
            if np.abs(crop_points[:_JOINT_COUNT, 0] - width / 2).max() < width / 2 - _NARROW_BORDER_PX:
                break
        points = crop_points @ to_image[:, :2].T + to_image[:, 2]
        inside = edge_distance(points, corners)
        # Once someone has walked out, the network goes on finding them in the replicated border of the image.
        presence *= bool(inside[self._core_joints].max() > _MIN_EDGE_DISTANCE * roi.side)
        visibility = sigmoid(landmarks[:, 3]) * (inside >= 0)
        joints = _MIRROR_JOINTS if flipped else slice(_JOINT_COUNT)
        next_roi = Roi.from_alignment_points(points[_JOINT_COUNT], points[_JOINT_COUNT + 1])
        # The alignment points are biased towards the crop that they came from, and alone would let its size drift.
        radius = math.sqrt(((points[:_JOINT_COUNT] - points[_JOINT_COUNT]) ** 2).sum(axis=1).max())
        next_roi = next_roi._replace(side=max(math.sqrt(next_roi.side * SIDE_PER_RADIUS * radius), 1.0))
        return Pose(
            points[joints].astype(np.float32),
            visibility[joints],
            peaks[joints],
            presence,
            next_roi,
            appearance.sample_colours(crop, crop_points[joints]),
            self.skeleton,
            self.confidence_scale,
        )

    def _crop(self, frame: Frame, to_image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        return frame.crop(to_image, size)

    def estimate_at(self, frame: Frame, points: np.ndarray, skeleton: Skeleton) -> Pose:
        return self.estimate(frame, Roi.around_keypoints(points, skeleton))

    def heatmaps_at(self, frame: Frame, points: np.ndarray, skeleton: Skeleton) -> JointHeatmaps:
        roi = Roi.around_keypoints(points, skeleton)
        crop = frame.crop(roi.to_image(_CROP_PX), (_CROP_PX,) * 2)
        with self.network.run(crop[None]) as (_, _, logits):
            values = sigmoid(np.ascontiguousarray(logits[0, :, :, :_JOINT_COUNT].transpose(2, 0, 1)))
        # A cell stands for its top left corner, not its centre, because that is where the regressed points lie.
        return JointHeatmaps(BLAZEPOSE, values, roi.to_image(_HEATMAP_CELLS))


def allows_narrow_crop(like: Sequence[Pose]) -> bool:
    """Returns whether a pose that resembles these is worth trying in the narrow crop first."""
    return bool(like) and all(map(_fits_narrow_crop, like))


def _fits_narrow_crop(pose: Pose) -> bool:
    x, y, side, angle = pose.roi
    half_width_px = np.abs((pose.points - (x, y)) @ (math.cos(angle), math.sin(angle))).max() / side * _CROP_PX
    return pose.score > _NARROW_MIN_SCORE and half_width_px < _NARROW_CROP_PX / 2 - _NARROW_CLEARANCE_PX


def refine_on_heatmaps(points: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Moves (35, 2) regressed crop pixels to the best heatmap peak near each. Also returns the (35,) peak heights.

    MediaPipe takes the centroid of the cells around the regressed point. Finding the peak first is worth 1.5 points
    of PCK@0.2 on LSP.
    """
    start_cells = (points // _STRIDE_PX).astype(int)
    window = _heatmap_patches(start_cells, _PEAK_WINDOW, logits)
    peak_cells = start_cells + _PEAK_OFFSETS[(window * _PEAK_PRIOR).argmax(axis=1)]
    patches = _heatmap_patches(peak_cells, _CENTROID_WINDOW, logits)
    peaks, moments = patches.max(axis=1), (patches * patches + 1e-12) @ _CENTROID_MOMENTS
    centroids = (peak_cells + moments[:, :2] / moments[:, 2:]) * _STRIDE_PX
    usable = (peaks >= _MIN_PEAK) & ((start_cells >= 0) & (start_cells < logits.shape[1::-1])).all(axis=1)
    return np.where(usable[:, None], centroids, points), peaks


def _heatmap_patches(cells: np.ndarray, offsets: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Returns (35, N * N) of each point's heatmap around its (35, 2) cell, at N offsets per axis; 0 off the map."""
    indices = cells[..., None] + offsets
    inside = (indices >= 0) & (indices < np.array(logits.shape[1::-1])[:, None])
    indices *= inside
    flat = (indices[:, 1, :, None] * logits.shape[1] + indices[:, 0, None, :]) * logits.shape[2] + _CHANNELS
    return (sigmoid(logits.take(flat)) * (inside[:, 1, :, None] & inside[:, 0, None, :])).reshape(_POINT_COUNT, -1)
