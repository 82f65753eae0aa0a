"""Everyone in a photo. With no next frame to refine on, each person gets several passes."""

from kinetrace.media.frame import Frame
from kinetrace.pose2d.blazepose import Landmarker
from kinetrace.pose2d.pose import Pose, fuse
from kinetrace.pose2d.region import Region
from kinetrace.pose2d.search import QUARTER_TURNS, Searcher, distinct, tiles_of

TILE_SHARES = (1, 1 / 2, 1 / 3.5)
LEAST_DETECTION = 0.3
_WORTH_POLISHING, LEAST_SCORE, _GOOD = 0.25, 0.4, 0.72
# Scale, turn and mirroring of each further crop. A good pose stops after the first two.
_VARIANTS = ((1, 0, False), (1, 0, True), (0.87, 0.25, False), (0.87, -0.25, True), (1.15, -0.25, False))
_VARIANTS += ((1.15, 0.25, True),)


def people_in(frame: Frame, searcher: Searcher, polisher: Landmarker) -> list[Pose]:
    width, height = frame.size
    whole = Region(width / 2, height / 2, max(frame.size))
    tiles = [tile for level in tiles_of(frame.size, TILE_SHARES) for tile in level]
    tiles += [whole.varied(1.5), *(whole.varied(turn=turn) for turn in QUARTER_TURNS[1:])]
    # The detector looks for a face; a picture of one person with none in view still has them in its middle.
    guesses = [whole.varied(1.2, turn) for turn in QUARTER_TURNS]
    found = searcher.find(frame, tiles, guesses, least_detection=LEAST_DETECTION)
    likely = [pose for pose in found if pose.score >= _WORTH_POLISHING]
    polished = list(searcher.pool.map(lambda pose: _polish(frame, pose, polisher), likely))
    return [pose for pose in distinct(polished) if pose.score >= LEAST_SCORE]


def _polish(frame: Frame, pose: Pose, polisher: Landmarker) -> Pose:
    poses: list[Pose] = []
    for scale, turn, mirrored in _VARIANTS:
        if len(poses) == 2 and min(p.score for p in poses) >= _GOOD:
            break
        aim = max(poses or [pose], key=lambda p: p.score)
        region = (aim if aim.score > 0.8 * pose.score else pose).region
        poses.append(polisher.estimate(frame, region.varied(scale, turn), mirrored))
    return fuse([*poses, pose])
