"""Jumps in a row as a set of repetitions."""

from bisect import bisect
from collections.abc import Sequence

import numpy as np

from kinetrace.analysis.measures import Jump
from kinetrace.analysis.sets import Member

_FEWEST_HOPS, _LONGEST_HOP_REST_S, _CROUCH_S = 3, 3.0, 0.4


def with_jumps(sets: list[list[Member]], jumps: Sequence[Jump]) -> list[list[Member]]:
    """Hops change the pose too little to be found by it, so jumps that follow each other outside any set make one."""
    members = [member.times for members in sets for member in members]
    starts = [start for start, _, _ in members]
    series: list[list[Jump]] = [[]]
    for jump in jumps:
        before = bisect(starts, top := (jump.takeoff_s + jump.landing_s) / 2)
        counted = before > 0 and top < members[before - 1][2]
        if series[-1] and (counted or not _follows(series[-1][-1], jump, starts)):
            series.append([])
        series[-1] += [] if counted else [jump]
    hops = []
    for run in (run for run in series if len(run) >= _FEWEST_HOPS):
        after = bisect(starts, run[0].takeoff_s)
        earliest, latest = members[after - 1][2] if after else -np.inf, starts[after] if after < len(starts) else np.inf
        hops.append([Member(tuple(times), False) for times in _crouch_to_crouch(run).clip(earliest, latest).tolist()])
    return sorted(sets + hops, key=lambda members: members[0].times)


def _follows(last: Jump, jump: Jump, other_starts: list[float]) -> bool:
    unbroken = bisect(other_starts, last.takeoff_s) == bisect(other_starts, jump.takeoff_s)
    return unbroken and jump.takeoff_s - last.landing_s < _LONGEST_HOP_REST_S


def _crouch_to_crouch(jumps: list[Jump]) -> np.ndarray:
    """(C, 3) the seconds of each jump's start, top and end."""
    takeoffs, landings = np.array([(jump.takeoff_s, jump.landing_s) for jump in jumps]).T
    crouches = np.pad(np.minimum((takeoffs[1:] - landings[:-1]) / 2, _CROUCH_S), 1, mode="edge")
    return np.column_stack([takeoffs - crouches[:-1], (takeoffs + landings) / 2, landings + crouches[1:]])
