"""The single-shot detector (SSD) that MediaPipe's person, palm and face detectors all are."""

from typing import NamedTuple

import numpy as np

from kinetrace.core.geometry import boxes_from_centres, iou
from kinetrace.media.frame import Frame
from kinetrace.models.runtimes.openvino_cpu import OpenVinoNetwork
from kinetrace.pose2d.roi import Roi

_NMS_IOU = 0.3


class SsdDetection(NamedTuple):
    """A box's (2,) centre and longer side, and the (K, 2) points that the network regresses with it, in pixels."""

    score: float
    centre: np.ndarray
    side: float
    points: np.ndarray


class SsdDetector:
    """`grids` has, for each layer, the number of cells along a side and the number of anchors in a cell."""

    def __init__(self, network: OpenVinoNetwork, input_px: int, grids: tuple[tuple[int, int], ...]) -> None:
        self._network, self._input_px = network, input_px
        centres = [(np.indices((n, n))[::-1].reshape(2, -1).T + 0.5).repeat(k, 0) / n for n, k in grids]
        self._anchors = np.concatenate(centres) * input_px

    def detect(self, frame: Frame, tile: Roi, min_score: float) -> list[SsdDetection]:
        """Returns the detections in the tile, best first, after weighted NMS."""
        to_image = tile.to_image(self._input_px)
        boxes, logits = self._network(frame.crop(to_image, (self._input_px,) * 2, black_border=True)[None])
        scores = sigmoid(logits[0, :, 0])
        rows = np.flatnonzero(scores >= min_score)
        rows = rows[np.argsort(-scores[rows], kind="stable")]
        # Each row is the box's centre and size, and then its points.
        pairs, scores, detections = boxes.reshape(len(self._anchors), -1, 2)[rows], scores[rows], []
        points, sizes = np.delete(pairs, 1, axis=1) + self._anchors[rows, None], pairs[:, 1]
        while len(scores):
            candidates = boxes_from_centres(points[:, 0], sizes)
            same = iou(candidates[0], candidates) > _NMS_IOU
            same[0] = True
            mean = np.average(points[same], axis=0, weights=scores[same]) @ to_image[:, :2].T + to_image[:, 2]
            side = float(np.average(sizes[same], axis=0, weights=scores[same]).max()) * tile.side / self._input_px
            detections.append(SsdDetection(float(scores[0]), mean[0], side, mean[1:]))
            points, sizes, scores = points[~same], sizes[~same], scores[~same]
        return detections


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)
