"""BlazePose in a detector's boxes. It wants a crop centred on the hips, and a box does not say where those are."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core import geometry
from kinetrace.core.geometry import box_width_height
from kinetrace.media.frame import Frame
from kinetrace.pose2d.blazepose.backend import BlazePoseBackend
from kinetrace.pose2d.blazepose.search import TileSearcher, distinct
from kinetrace.pose2d.families.full_image import FullImageModel
from kinetrace.pose2d.pose import Pose, fuse_poses
from kinetrace.pose2d.roi import Roi

_SMALLEST_BOX = 32  # pixels along the longer side
_SURROUND = 0.08  # of that side, left in view around the box
_GOOD_ENOUGH = 0.55  # score times fit, at which no other start is tried
_TAKEN = 0.5  # the fit at which a box is of someone known


@dataclass(frozen=True)
class BoxSearcher(TileSearcher):
    """The detector's boxes take the place of tiles."""

    finder: FullImageModel

    def find_everyone(self, frame: Frame, least_detection: float = 0.5, crowds: bool = True) -> list[Pose]:
        return self.find(frame, (), (), (), least_detection)

    def find(
        self,
        frame: Frame,
        tiles: Sequence[Roi],
        guesses: Sequence[Roi] = (),
        known: Sequence[Pose] = (),
        least_detection: float = 0.5,
    ) -> list[Pose]:
        found = self.finder.detect(frame, least_detection)
        new = [box for box in found if readable(box) and all(fit(pose, box) < _TAKEN for pose in known)]
        poses = [pose for pose in self.pool.map(lambda box: in_box(self, alone(frame, box), box), new) if pose]
        return distinct(poses + super().find(frame, (), guesses, [*known, *poses]), known)


def searcher_of(networks: BlazePoseBackend, pool: Executor) -> TileSearcher:
    parts = networks.detector, networks.search_model, pool
    return BoxSearcher(*parts, networks.finder) if networks.finder else TileSearcher(*parts)


def in_box(searcher: TileSearcher, frame: Frame, box: np.ndarray) -> Pose | None:
    """From several starts, of which those that fill the box count most. `frame` should show it `alone`."""
    poses = []
    for region in _starts(searcher, frame, box):
        if pose := searcher.settle(frame, region):
            poses.append(pose)
            if pose.score * fit(pose, box) >= _GOOD_ENOUGH:
                break
    return fused_in(box, poses) if poses else None


def fused_in(box: np.ndarray, poses: Sequence[Pose]) -> Pose:
    weighed = [replace(pose, presence=pose.presence * math.sqrt(fit(pose, box))) for pose in poses]
    best = max(range(len(poses)), key=lambda n: weighed[n].score)
    return replace(fuse_poses(weighed), presence=poses[best].presence)


def alone(frame: Frame, box: np.ndarray) -> Frame:
    """Grey but for the box, or the network would slide to a neighbour who is plainer to see."""
    reach = _SURROUND * box_width_height(box).max()
    return frame.keep_region(box[:2] - reach, box[2:4] + reach)


def _starts(searcher: TileSearcher, frame: Frame, box: np.ndarray) -> Iterator[Roi]:
    left, top, right, bottom = box[:4].tolist()
    x, y, width, height = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
    whole = Roi(x, y, 1.3 * max(width, height))
    yield whole
    hits = searcher.detector.detect(frame, whole, 0.3)
    yield from [hit.region for hit in hits if (box[:2] < hit.face).all() and (hit.face < box[2:4]).all()][:2]
    yield Roi(x, top + 0.85 * height, 2.2 * height)  # down to the thighs
    yield Roi(x, top + 1.4 * height, 3.6 * height)  # head and shoulders
    yield from (whole.adjust(turn=t * math.pi) for t in ((0.5, -0.5) if width > height else (1,)))


def readable(box: np.ndarray) -> bool:
    return bool(box_width_height(box).max() >= _SMALLEST_BOX)


def fit(pose: Pose, box: np.ndarray) -> float:
    """0 to 1: how well the joints that are seen fill the box."""
    seen = pose.points[np.minimum(pose.visibility, 2 * pose.peaks) > 0.5]
    return float(geometry.iou(geometry.box_around_keypoints(seen), box)) if len(seen) > 1 else 0.0
