"""With no detector named, BlazePose finds and follows people, and a top-down model then reads each of their frames."""

import itertools
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from contextlib import closing

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import Progress, usable_cores
from kinetrace.media.reel import Excerpt
from kinetrace.media.source import read_ahead
from kinetrace.pose2d.families.top_down import Aim, TopDown
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.steady import steadied
from kinetrace.pose2d.tracklet import keypoints_of


def read_again(
    source: Excerpt, people: Sequence[Keypoints], model: TopDown, pool: Executor, progress: Progress
) -> list[Keypoints]:
    """The same rows, with the model's own joints."""
    people = [steadied(keypoints) for keypoints in people]
    rows: dict[int, list[tuple[int, int]]] = {}
    for person, keypoints in enumerate(people):
        for row, index in enumerate(keypoints.frames.tolist()):
            rows.setdefault(index, []).append((person, row))
    found: list[dict[int, Pose]] = [{} for _ in people]
    times: dict[int, float] = {}
    under_way: deque[tuple[list[tuple[int, Aim]], Future[list[Pose]]]] = deque()

    def gather(leave: int) -> None:
        while len(under_way) > leave:
            batch, poses = under_way.popleft()
            for (person, aim), pose in zip(batch, poses.result(), strict=True):
                found[person][aim.frame.index], times[aim.frame.index] = pose, aim.frame.time
            progress("Reading", len(times), len(rows))

    last = max(rows, default=-1)
    with closing(read_ahead(source.frames(), 4)) as frames:
        aims = (
            (n, Aim.at(frame, people[n].points[row], people[n].skeleton))
            for frame in itertools.takewhile(lambda frame: frame.index <= last, frames)
            for n, row in rows.get(frame.index, [])
        )
        while batch := list(itertools.islice(aims, min(model.network.batch, 16))):
            under_way.append((batch, pool.submit(model.read, [aim for _, aim in batch])))
            gather(leave=usable_cores() + 1)
        gather(leave=0)
    return [keypoints_of(poses, times) for poses in found]
