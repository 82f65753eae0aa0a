"""Everyone in a photo. With no next frame to refine on, each person gets several passes."""

from kinetrace.media.frame import Frame
from kinetrace.pose2d.networks import Networks
from kinetrace.pose2d.pose import Pose, fuse
from kinetrace.pose2d.search import Searcher, distinct

LEAST_DETECTION = 0.3
_WORTH_POLISHING, LEAST_SCORE, _GOOD = 0.25, 0.45, 0.72
# Scale, turn and mirroring of each further crop. A good pose stops after the first two.
_VARIANTS = (
    (1, 0, False),
    (1, 0, True),
    (0.87, 0.25, False),
    (0.87, -0.25, True),
    (1.15, -0.25, False),
    (1.15, 0.25, True),
)


def people_in(frame: Frame, searcher: Searcher, networks: Networks) -> list[Pose]:
    found = searcher.find_everyone(frame, LEAST_DETECTION)
    likely = [pose for pose in found if pose.score >= _WORTH_POLISHING]
    polished = list(searcher.pool.map(lambda pose: _polish(frame, pose, networks), likely))
    return [pose for pose in distinct(polished) if pose.score >= LEAST_SCORE]


def _polish(frame: Frame, pose: Pose, networks: Networks) -> Pose:
    poses: list[Pose] = []
    for scale, turn, mirrored in _VARIANTS:
        if len(poses) == 2 and min(p.score for p in poses) >= _GOOD and not networks.effort.thorough:
            break
        aim = max(poses or [pose], key=lambda p: p.score)
        region = (aim if aim.score > 0.8 * pose.score else pose).region
        poses.append(networks.referee.estimate(frame, region.varied(scale, turn), mirrored))
    return fuse([*poses, pose])
