"""Everyone in a photo. With no next frame to refine on, each person gets several passes."""

from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from kinetrace.core.geometry import iou
from kinetrace.media.frame import Frame
from kinetrace.pose2d.blazepose.backend import BlazePoseBackend
from kinetrace.pose2d.blazepose.box_search import alone, fit, fused_in, in_box, readable, searcher_of
from kinetrace.pose2d.blazepose.search import distinct
from kinetrace.pose2d.families.top_down import TopDownModel
from kinetrace.pose2d.loader import NamedModelBackend, PoseBackend
from kinetrace.pose2d.pose import Pose, fuse_poses
from kinetrace.pose2d.roi import BoxRoi
from kinetrace.pose2d.tracking.box_tracker import SURE_BOX, FrameDetections, found_in, sighted

LEAST_DETECTION = 0.3
_WORTH_POLISHING, LEAST_SCORE, _GOOD = 0.25, 0.45, 0.72
_BOX_COUNTS = 0.2  # the power to which a box's score and fit enter a pose's score
_LEAST_IN_A_BOX = 0.3  # score: a detector has already said that there is someone
_FAINTEST_BOX = 0.2  # score; BlazePose will tell if there is no one
_SAME_BOX = 0.3  # intersection over union
# Scale, turn and mirroring of each further crop. A good pose stops after the first two.
_VARIANTS = (
    (1, 0, False),
    (1, 0, True),
    (0.87, 0.25, False),
    (0.87, -0.25, True),
    (1.15, -0.25, False),
    (1.15, 0.25, True),
)


def people_in(frame: Frame, networks: PoseBackend, pool: Executor) -> list[Pose]:
    """Best first."""
    if isinstance(networks, NamedModelBackend):
        return _by_another_model(frame, networks, pool)
    if networks.finder:
        boxed = [box for box in networks.finder.detect(frame, _FAINTEST_BOX) if readable(box)]
        poses = in_boxes(frame, np.array(boxed), networks, pool)
        return [pose for pose in distinct(list(filter(None, poses))) if pose.score >= _LEAST_IN_A_BOX]
    found = searcher_of(networks, pool).find_everyone(frame, LEAST_DETECTION)
    likely = [pose for pose in found if pose.score >= _WORTH_POLISHING]
    polished = list(pool.map(lambda pose: fuse_poses(_polished(frame, pose, networks)), likely))
    return [pose for pose in distinct(polished) if pose.score >= LEAST_SCORE]


def in_boxes(frame: Frame, given: np.ndarray, networks: PoseBackend, pool: Executor) -> list[Pose | None]:
    """The person in each of (N, 5) scored boxes, if one is seen."""
    if isinstance(networks, BlazePoseBackend):
        searcher = searcher_of(networks, pool)

        def read(box: np.ndarray) -> Pose | None:
            if (pose := in_box(searcher, view := alone(frame, box), box)) is None:
                return None
            if pose.score >= _WORTH_POLISHING:
                pose = fused_in(box, _polished(view, pose, networks))
            return replace(pose, presence=pose.presence * (box[4] * fit(pose, box)) ** _BOX_COUNTS)

        return list(pool.map(read, given))
    if networks.reader:
        return list(_read_together([BoxRoi(frame, box) for box in given], networks.reader, pool))
    seen = sighted(frame, networks)
    shares = (iou(box, seen.boxes) for box in given)
    return [seen.poses[share.argmax()] if share.max(initial=0) >= _SAME_BOX else None for share in shares]


def _by_another_model(frame: Frame, networks: NamedModelBackend, pool: Executor) -> list[Pose]:
    if networks.reader is None:
        seen = sighted(frame, networks)
    else:
        if isinstance(networks.finder, BlazePoseBackend):
            found = people_in(frame, networks.finder, pool)
            aims = [BoxRoi.around_keypoints(frame, pose.points, pose.skeleton, pose.score) for pose in found]
        else:
            aims = [BoxRoi(frame, box) for box in found_in(frame, networks)]
        seen = FrameDetections(frame, np.array([aim.box for aim in aims]), _read_together(aims, networks.reader, pool))
    _, boxes, poses = seen.once_each()
    least_box = SURE_BOX if networks.finder else np.inf
    return [
        pose for box, pose in zip(boxes, poses, strict=True) if pose.score >= _LEAST_IN_A_BOX or box[4] >= least_box
    ]


def _read_together(aims: list[BoxRoi], model: TopDownModel, pool: Executor) -> list[Pose]:
    size = model.network.batch
    batches = pool.map(model.estimate, [aims[at : at + size] for at in range(0, len(aims), size)])
    return [pose for batch in batches for pose in batch]


def _polished(frame: Frame, pose: Pose, networks: BlazePoseBackend) -> list[Pose]:
    """Further estimates, and then this one."""
    poses: list[Pose] = []
    for scale, turn, mirrored in _VARIANTS:
        if len(poses) == 2 and min(p.score for p in poses) >= _GOOD and not networks.effort.thorough:
            break
        aim = max(poses or [pose], key=lambda p: p.score)
        region = (aim if aim.score > 0.8 * pose.score else pose).roi
        poses.append(
            networks.refinement_model.estimate(frame, region.adjust(scale, turn), mirrored, [aim] * (not turn))
        )
    return [*poses, pose]
