"""Google's BlazePose: a detector that aims a crop, and a landmark network that reads it."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinetrace.core.geometry import boxes_from_centres, iou
from kinetrace.core.keypoints import JointHeatmaps
from kinetrace.core.skeleton import BLAZEPOSE, TORSO_JOINTS, Skeleton
from kinetrace.media.frame import Frame
from kinetrace.models.pruning import LANDMARK_OUTPUTS
from kinetrace.models.runtimes.openvino_cpu import OpenVinoNetwork
from kinetrace.pose2d import appearance
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.roi import SIDE_PER_REACH, Roi

_DETECTOR_PIXELS, _CROP_PIXELS, _HEATMAP_CELLS = 224, 256, 64
# Beside someone slim, a crop is empty. The network finds the middle by the distance to the edges, and reads this
# width as well as the whole; any less, and it fails. It only guesses worse at joints that it cannot see.
_NARROW_PIXELS, _NARROW_BORDER_PX, _ROOM_TO_MOVE = 192, 4, 10
_PLAIN = 0.65  # the score at which few joints are guessed
_JOINTS, _AIMED = len(BLAZEPOSE), len(BLAZEPOSE) + 2  # two aiming points follow the joints
_UNMIRROR = np.array(BLAZEPOSE.mirror)
_CORE, _LEAST_DEPTH = BLAZEPOSE.indices(("nose", *TORSO_JOINTS)), 0.035
_STRIDE = _CROP_PIXELS // _HEATMAP_CELLS
_SEEK, _CENTROID = np.arange(-7, 8), np.arange(-3, 4)  # cells
_SEEK_PRIOR = np.exp(-(_SEEK**2 + _SEEK[:, None] ** 2) / (2 * 6.0**2)).astype(np.float32).ravel()
_FAINTEST_PEAK = 0.2
_CHANNELS = np.arange(_AIMED)[:, None, None]


class RoiProposal(NamedTuple):
    """`face` is (2,) pixels, or None for a blind guess."""

    score: float
    face: np.ndarray | None
    region: Roi


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


class BlazePoseDetector:
    """Sees 224 pixels, so it finds only people who are large in the tile it is given."""

    def __init__(self, path: Path) -> None:
        self.network = OpenVinoNetwork(path, ("Identity", "Identity_1"), pixel_range=(-1, 1))

    def detect(self, frame: Frame, tile: Roi, least_score: float) -> list[RoiProposal]:
        to_picture = tile.to_image(_DETECTOR_PIXELS)
        boxes, logits = self.network(frame.crop(to_picture, (_DETECTOR_PIXELS,) * 2, black_border=True)[None])
        scores = _sigmoid(logits[0, :, 0])
        rows = np.flatnonzero(scores >= least_score)
        rows = rows[np.argsort(-scores[rows], kind="stable")]
        # Each row is the face's centre and size, then four points, of which the first two aim the crop.
        points, sizes = boxes[0, rows].reshape(-1, 6, 2)[:, [0, 2, 3]] + _anchors()[rows, None], boxes[0, rows, 2:4]
        scores, found = scores[rows], []
        while len(scores):
            faces = boxes_from_centres(points[:, 0], sizes)
            same = iou(faces[0], faces) > 0.3
            same[0] = True
            mean = np.average(points[same], axis=0, weights=scores[same])
            face, hips, crown = mean @ to_picture[:, :2].T + to_picture[:, 2]
            found.append(RoiProposal(float(scores[0]), face, Roi.from_alignment_points(hips, crown)))
            points, sizes, scores = points[~same], sizes[~same], scores[~same]
        return found


@functools.cache
def _anchors() -> np.ndarray:
    """(2254, 2) centres in the detector's pixels."""
    grids = [(np.indices((n, n))[::-1].reshape(2, -1).T + 0.5).repeat(k, 0) / n for n, k in ((28, 2), (14, 2), (7, 6))]
    return np.concatenate(grids) * _DETECTOR_PIXELS


class BlazePoseLandmarker:
    """Reads the pose of the person in the middle of a region."""

    def __init__(self, path: Path) -> None:
        widths = (_CROP_PIXELS, _NARROW_PIXELS)
        self._networks = {
            width: OpenVinoNetwork(path, LANDMARK_OUTPUTS, (0, 1), pruned_width=width) for width in widths
        }
        self.network = self._networks[_CROP_PIXELS]

    def estimate(self, frame: Frame, region: Roi, mirrored: bool = False, like: Sequence[Pose] = ()) -> Pose:
        """It takes a quarter less time if the poses that this one will be `like` are slim and plain to see."""
        for width in (_NARROW_PIXELS, _CROP_PIXELS) if like and all(map(_suits_narrow, like)) else (_CROP_PIXELS,):
            to_picture = region.to_image(_CROP_PIXELS, mirrored)
            to_picture[:, 2] += to_picture[:, 0] * (_CROP_PIXELS - width) / 2
            crop = frame.crop(to_picture, (width, _CROP_PIXELS))
            with self._networks[width].run(crop[None]) as (regressed, flag, heatmaps):
                landmarks, presence = regressed.reshape(-1, 5)[:_AIMED].copy(), flag.item()
                in_crop, peaks = refine_on_heatmaps(landmarks[:, :2] * (width / _CROP_PIXELS, 1), heatmaps[0])
            if np.abs(in_crop[:_JOINTS, 0] - width / 2).max() < width / 2 - _NARROW_BORDER_PX:
                break
        points = in_crop @ to_picture[:, :2].T + to_picture[:, 2]
        depth = np.minimum(points, frame.size - points).min(axis=1)  # into the picture
        inside = depth >= 0
        # Once someone has walked out, the network goes on finding them in the smear of the picture's edge.
        presence *= bool(depth[_CORE].max() > _LEAST_DEPTH * region.side)
        visibility = _sigmoid(landmarks[:, 3]) * inside
        joints = _UNMIRROR if mirrored else slice(_JOINTS)
        aimed = Roi.from_alignment_points(points[_JOINTS], points[_JOINTS + 1])
        # The aiming points follow the crop that they were read from, and alone would let its size drift.
        reach = math.sqrt(((points[:_JOINTS] - points[_JOINTS]) ** 2).sum(axis=1).max())
        aimed = aimed._replace(side=max(math.sqrt(aimed.side * SIDE_PER_REACH * reach), 1.0))
        return Pose(
            points[joints].astype(np.float32),
            visibility[joints],
            peaks[joints],
            presence,
            aimed,
            appearance.sample_colours(crop, in_crop[joints]),
        )

    def read_at(self, frame: Frame, points: np.ndarray, skeleton: Skeleton) -> Pose:
        """Aimed by where someone's (J, 2) joints are thought to be."""
        return self.estimate(frame, Roi.around_keypoints(points, skeleton))

    def maps_at(self, frame: Frame, points: np.ndarray, skeleton: Skeleton) -> JointHeatmaps:
        region = Roi.around_keypoints(points, skeleton)
        crop = frame.crop(region.to_image(_CROP_PIXELS), (_CROP_PIXELS,) * 2)
        with self.network.run(crop[None]) as (_, _, logits):
            values = _sigmoid(np.ascontiguousarray(logits[0, :, :, :_JOINTS].transpose(2, 0, 1)))
        # A cell stands for its top left corner, not its middle: that is where the regressed points lie.
        return JointHeatmaps(BLAZEPOSE, values, region.to_image(_HEATMAP_CELLS))


def _suits_narrow(pose: Pose) -> bool:
    x, y, side, angle = pose.roi
    aside = np.abs((pose.points - (x, y)) @ (math.cos(angle), math.sin(angle))).max() / side * _CROP_PIXELS
    return pose.score > _PLAIN and aside < _NARROW_PIXELS / 2 - _ROOM_TO_MOVE


def refine_on_heatmaps(points: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Moves (35, 2) regressed crop pixels to the best heatmap peak near each; also returns the (35,) peaks' heights.

    MediaPipe takes the centroid of the cells around the regressed point. Seeking the peak first is worth
    1.5 points of PCK@0.2 on LSP.
    """
    start = np.floor(points / _STRIDE).astype(int)
    around = _heat_around(start, _SEEK, logits).reshape(_AIMED, -1)
    row, column = np.divmod((around * _SEEK_PRIOR).argmax(axis=1), len(_SEEK))
    top = start + np.column_stack([_SEEK[column], _SEEK[row]])
    heat = _heat_around(top, _CENTROID, logits)
    peaks, weights = heat.max(axis=(1, 2)), heat * heat + 1e-12
    shift = np.column_stack([weights.sum(axis=1) @ _CENTROID, weights.sum(axis=2) @ _CENTROID])
    centroids = (top + shift / weights.sum(axis=(1, 2))[:, None]) * _STRIDE
    usable = (peaks >= _FAINTEST_PEAK) & ((start >= 0) & (start < logits.shape[1::-1])).all(axis=1)
    return np.where(usable[:, None], centroids, points), peaks


def _heat_around(cells: np.ndarray, offsets: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """(35, N, N) of each joint's map about its (35, 2) cell, at N offsets each way; 0 off the map."""
    near = cells[..., None] + offsets
    inside = (near >= 0) & (near < np.array(logits.shape[1::-1])[:, None])
    near *= inside
    flat = (near[:, 1, :, None] * logits.shape[1] + near[:, 0, None, :]) * logits.shape[2] + _CHANNELS
    return _sigmoid(logits.take(flat)) * (inside[:, 1, :, None] & inside[:, 0, None, :])
