"""With no detector named, BlazePose finds and follows people, and a top-down model then reads each of their frames."""

import itertools
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from contextlib import closing

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import Progress, usable_cores
from kinetrace.media.chunks import Chunk
from kinetrace.media.source import read_ahead
from kinetrace.pose2d.families.top_down import TopDownModel
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.roi import BoxRoi
from kinetrace.pose2d.tracking.jitter import remove_jitter
from kinetrace.pose2d.tracking.tracklet import keypoints_from_poses


def read_again(
    source: Chunk, people: Sequence[Keypoints], model: TopDownModel, pool: Executor, progress: Progress
) -> list[Keypoints]:
    """The same rows, with the model's own joints."""
    people = [remove_jitter(keypoints) for keypoints in people]
    rows: dict[int, list[tuple[int, int]]] = {}
    for person, keypoints in enumerate(people):
        for row, index in enumerate(keypoints.frames.tolist()):
            rows.setdefault(index, []).append((person, row))
    found: list[dict[int, Pose]] = [{} for _ in people]
    times: dict[int, float] = {}
    under_way: deque[tuple[list[tuple[int, BoxRoi]], Future[list[Pose]]]] = deque()

    def gather(leave: int) -> None:
        while len(under_way) > leave:
            batch, poses = under_way.popleft()
            for (person, aim), pose in zip(batch, poses.result(), strict=True):
                found[person][aim.frame.index], times[aim.frame.index] = pose, aim.frame.time
            progress("Reading", len(times), len(rows))

    last = max(rows, default=-1)
    with closing(read_ahead(source.frames(), 4)) as frames:
        aims = (
            (n, BoxRoi.around_keypoints(frame, people[n].points[row], people[n].skeleton))
            for frame in itertools.takewhile(lambda frame: frame.index <= last, frames)
            for n, row in rows.get(frame.index, [])
        )
        while batch := list(itertools.islice(aims, min(model.network.batch, 16))):
            under_way.append((batch, pool.submit(model.estimate, [aim for _, aim in batch])))
            gather(leave=usable_cores() + 1)
        gather(leave=0)
    return [keypoints_from_poses(poses, times) for poses in found]
