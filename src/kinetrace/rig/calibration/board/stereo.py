"""Where one camera stands and when it started, relative to another that saw the board with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.geometry import nearest_rotation
from kinetrace.rig.calibration.board.adjustment import MOST_JITTER_S, BoardCamera, BoardFit, adjust_cameras
from kinetrace.rig.calibration.board.poses import BoardPoses
from kinetrace.rig.calibration.board.spec import CornerGrid

BY_REST = "a resting board"
_MOST_POSES, _POSES_ALONE = 40, 15
_FEWEST_MOVES, _TIMED_WITHIN_S = 8, 0.025  # what it takes for the board's motion to fix an offset
_SAME_OFFSET_S, _REST_S = 0.2, 2.0
_AGREES, _AGREEING = 4.0, 0.85  # standard deviations, and the share of instants that must be within them
_BENT = 0.04  # of the picture's long side: a shift of the lens's centre that only hides a disagreement
_OTHER_PLACE = 0.05  # of the distance to the board
_RIVAL = 1.5  # times the best error, within which another answer is as good
_DISAGREE = "never agree on where the board is"


@dataclass(frozen=True, eq=False)
class StereoPair:
    """`second` is in the first camera's axes and on its clock. `basis` says what put the two in step."""

    second: BoardCamera
    basis: str


def calibrate_pair(
    first: BoardCamera, second: BoardCamera, grid: CornerGrid, heard: float | None, moved: Sequence[float]
) -> StereoPair | str:
    """The link, or why there is none. Each member is alone at the origin.

    `heard` is the offset by sound, and `moved` the likely ones by the board's motion.
    """

    def fits_at(offset: float) -> list[BoardFit]:
        shifted = replace(second, offset=offset)
        return _fits(first, shifted, grid, shared_instants(first, shifted))

    def agreeing(fits: list[BoardFit]) -> list[BoardFit]:
        return [one for one in fits if agrees(one, [first, second])]

    if not first.track.timed:
        photos = fits_at(0.0)
        return _best(agreeing(photos), "their order") if agreeing(photos) else _DISAGREE
    by_sound = [] if heard is None else fits_at(heard)
    if agreeing(by_sound):
        return _best(agreeing(by_sound), "sound")
    together = [] if any(abs(offset) < _SAME_OFFSET_S for offset in moved) else [0.0]
    by_motion = {offset: fits_at(offset) for offset in [*moved, *together]}
    timed = [one for fits in by_motion.values() for one in agreeing(fits) if _is_timed(one)]
    if timed:
        return _best(timed, "the board's motion")
    # Cameras that both watched the board move, and saw different things, may also have seen different rests.
    watched = [one for offset, fits in by_motion.items() if abs(offset) < _SAME_OFFSET_S for one in fits]
    if by_sound or any(_shared(one).sum() >= _FEWEST_MOVES and not agreeing([one]) for one in watched):
        return _DISAGREE
    by_rest = agreeing(_fits(first, second, grid, shared_rests(first, second)))
    if by_rest:
        return _best(by_rest, BY_REST)
    return "see too little of the board together" if watched else "never see the board at the same time"


def shared_instants(first: BoardCamera, second: BoardCamera) -> np.ndarray:
    """Times on the rig's clock at which both see the board, in varied places."""
    times = first.track.times + first.offset
    return times[first.track.varied(np.flatnonzero(first.track.seen & second.sees(times)), _MOST_POSES)]


def shared_rests(first: BoardCamera, second: BoardCamera) -> np.ndarray:
    """A time on the rig's clock in each long rest of the board that both see."""
    ours, theirs = (np.reshape(member.track.rests(_REST_S), (-1, 2)) + member.offset for member in (first, second))
    starts, ends = np.maximum.outer(ours[:, 0], theirs[:, 0]), np.minimum.outer(ours[:, 1], theirs[:, 1])
    return ((starts + ends) / 2)[ends - starts >= _REST_S]


def agrees(result: BoardFit, alone: Sequence[BoardCamera]) -> bool:
    """Whether each camera sees one board with the others about as well as by itself, and through the same lens."""
    off = ((result.misfits > _AGREES) | (np.abs(result.slips) > 2 * MOST_JITTER_S)).any(axis=1)
    for view, (before, after) in enumerate(zip(alone, result.members, strict=True)):
        shared = _shared(result) & ~np.isnan(result.errors[:, view])
        bent = np.linalg.norm((after.camera.matrix - before.camera.matrix)[:2, 2]) > _BENT * max(after.camera.size)
        if bent or not shared.any() or 1 - off[shared].mean() < _AGREEING:
            return False
    return True


def _best(fits: list[BoardFit], basis: str) -> StereoPair | str:
    best, *others = sorted(fits, key=_error)
    if any(_rivals(best, other) for other in others):
        return "see the board in a way that fits more than one placing of them"
    return StereoPair(best.members[1], basis)


def _fits(first: BoardCamera, second: BoardCamera, grid: CornerGrid, shared: np.ndarray) -> list[BoardFit]:
    # Each camera's own sightings hold its lens, which would otherwise bend to make a wrong offset fit.
    alone = [member.varied_instants(_POSES_ALONE) for member in (first, second)]
    instants = np.concatenate([shared, alone[0][~second.sees(alone[0])], alone[1][~first.sees(alone[1])]])
    starts = _placings(first, second, grid, shared)
    fits = (
        adjust_cameras([first, start], grid, instants, free_clocks=len(shared) >= _FEWEST_MOVES) for start in starts
    )
    return [one for one in fits if one is not None and _shared(one).any()]


def _placings(first: BoardCamera, second: BoardCamera, grid: CornerGrid, instants: np.ndarray) -> list[BoardCamera]:
    """The second camera where most instants put it; also where a board turned round would, if that does as well."""
    ours, theirs = (BoardPoses.seen_by(m.camera, grid, m.track.at(instants - m.offset)[0]) for m in (first, second))
    both = ours.known & theirs.known
    if not both.any():
        return []
    ours, theirs = ours.take(both), theirs.take(both)
    spins = nearest_rotation(grid.points[grid.orderings].swapaxes(1, 2) @ grid.points + np.diag([0, 0, 1]))
    rotations = theirs.rotations @ spins[:, None] @ ours.rotations.swapaxes(1, 2)  # (S, N, 3, 3)
    shifts = theirs.centres - np.einsum("snij,nj->sni", rotations, ours.centres)
    moved = np.einsum("snij,mj->snmi", rotations, ours.centres) + shifts[:, :, None]
    turned = np.linalg.norm(rotations[:, :, None, None] - rotations, axis=(-1, -2)).min(axis=2)
    costs = np.median(np.linalg.norm(moved - theirs.centres, axis=-1) / grid.radius + turned, axis=-1)
    best = int(costs.min(axis=0).argmin())
    cameras = (
        replace(second.camera, rotation=rotations[spin, best], translation=shifts[spin, best])
        for spin in np.flatnonzero(costs[:, best] < 2 * costs.min() + 0.2)
    )
    return [replace(second, camera=camera) for camera in cameras]


def _shared(result: BoardFit) -> np.ndarray:
    return (~np.isnan(result.errors)).sum(axis=1) > 1


def _error(result: BoardFit) -> float:
    return float(np.median(result.errors[_shared(result)].max(axis=1)))


def _is_timed(result: BoardFit) -> bool:
    return bool(_shared(result).sum() >= _FEWEST_MOVES and result.doubts["delay"][1] < _TIMED_WITHIN_S)


def _rivals(best: BoardFit, other: BoardFit) -> bool:
    here, there = best.members[1].camera.centre, other.members[1].camera.centre
    distance = np.median(np.linalg.norm(best.poses.centres - here, axis=1))
    as_good = _error(other) < _RIVAL * max(_error(best), *(member.noise for member in best.members))
    return bool(as_good and np.linalg.norm(here - there) > _OTHER_PLACE * distance)
