"""A rig of cameras, from the track of a board in each."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress, no_progress
from kinetrace.core.time_series import frame_period
from kinetrace.rig.calibration.board.adjustment import BoardCamera, BoardFit, adjust_cameras, coverage
from kinetrace.rig.calibration.board.intrinsics import MOST_POSES, calibrate_intrinsics, distortion_folds
from kinetrace.rig.calibration.board.spec import CornerGrid
from kinetrace.rig.calibration.board.stereo import (
    BY_REST,
    StereoPair,
    agrees,
    calibrate_pair,
    shared_instants,
    shared_rests,
)
from kinetrace.rig.calibration.board.timing import BoardTrajectory, likely_offsets
from kinetrace.rig.calibration.board.track import BoardTrack
from kinetrace.rig.calibration.board.world import upright

_FEWEST_POSES = 3
_FOCAL_KNOWN, _FOCAL_UNKNOWN = 0.01, 0.04  # standard deviations, as shares
_WELL_COVERED = 0.6
_UNEVEN_S = 0.015
_ON_THE_FLOOR_S = 1.0
_SHOW_IT = "Move it slowly to all parts of the picture, near enough to fill a third of it, tilting it by 30 degrees."


@dataclass(frozen=True, eq=False)
class BoardCalibration:
    """Attributes:
    cameras: in metres, Z up. One camera alone has its lens only, and a pose of zeros.
    offsets: (C,) seconds to add to each view's times for the first one's.
    errors_px: (C,) the median distance of a corner from where the calibration puts it.
    errors_mm: (C,) the same, at the board.
    """

    cameras: list[Camera]
    offsets: np.ndarray
    errors_px: np.ndarray
    errors_mm: np.ndarray
    notes: list[str]


def calibrate_cameras(
    tracks: Sequence[BoardTrack], grid: CornerGrid, heard: Sequence[float | None], progress: Progress = no_progress
) -> BoardCalibration:
    """`heard` are the views' offsets by sound, where it tells."""
    alone: list[BoardCamera] = []
    for track in tracks:
        progress("Fitting lenses", len(alone), len(tracks))
        _require_poses(track)
        alone.append(calibrate_intrinsics(track, grid))
    members, links = _joined(alone, grid, heard, progress)
    progress("Adjusting the cameras", 0, 1)
    instants, rests = _instants(members, links)
    result = adjust_cameras(members, grid, instants, free_clocks=BY_REST not in links.values())
    if result is None or (links and not agrees(result, alone)):
        raise InputError(
            f"{_listed(tracks)}: the cameras do not agree on where the board is. Keep every camera still, with zoom "
            "and stabilisation off, and move a stiff board slowly. For slow motion, give --fps."
        )
    cameras, notes = [member.camera for member in result.members], _lens_notes(result)
    errors_mm = [_error_mm(result, view) for view in range(len(tracks))]
    if links:
        cameras, where = upright(cameras, result.poses, np.isin(result.instants, rests))
        notes = [*_timing_notes(result, set(links.values())), where, *notes]
    offsets = np.array([member.offset for member in result.members])
    return BoardCalibration(cameras, offsets, np.nanmedian(result.errors, axis=0), np.array(errors_mm), notes)


def _require_poses(track: BoardTrack) -> None:
    count = len(track.stretches(np.flatnonzero(track.seen)))
    if count < _FEWEST_POSES:
        fix = "Give a folder of photos for each camera." if len(track.times) == 1 else _SHOW_IT
        raise InputError(
            f"{track.path}: the board is seen in only {count} position{'s' * (count > 1)}, "
            f"too few to measure a lens. {fix}"
        )


def _joined(
    alone: list[BoardCamera], grid: CornerGrid, heard: Sequence[float | None], progress: Progress
) -> tuple[list[BoardCamera], dict[tuple[int, int], str]]:
    """All members in the first one's axes and on its clock, joined by their best pairs; and what timed each pair."""
    routes = [BoardTrajectory(member, grid) for member in alone] if len(alone) > 1 and alone[0].track.timed else []
    pairs = list(itertools.permutations(range(len(alone)), 2))
    likely = {(a, b): likely_offsets(routes[a], routes[b]) if routes else [] for a, b in pairs}
    pairs.sort(key=lambda pair: -max((evidence for _, evidence in likely[pair]), default=0))
    placed, links, reasons = {0: alone[0]}, {}, {}
    while pair := next(((a, b) for a, b in pairs if a in placed and b not in placed), None):
        progress("Placing the cameras", len(placed), len(alone))
        pairs.remove(pair)
        (a, b), ours, theirs = pair, heard[pair[0]], heard[pair[1]]
        by_sound = None if ours is None or theirs is None else theirs - ours
        found = calibrate_pair(alone[a], alone[b], grid, by_sound, [offset for offset, _ in likely[pair]])
        if isinstance(found, StereoPair):
            placed[b], links[pair] = _chained(placed[a], found.second), found.basis
        else:
            reasons[pair] = found
    if len(placed) < len(alone):
        (a, b), reason = next(item for item in reasons.items() if item[0][1] not in placed)
        fix = (
            "Film one take with all cameras still, moving and turning the board slowly for ten seconds where each two "
            "neighbours both see its front. A clap at the start puts them in step."
            if routes
            else "Folders need photos of the same instants, in the same order. For lenses, give one folder at a time."
        )
        lost = [member.track for view, member in enumerate(alone) if view not in placed]
        raise InputError(
            f"{_listed(lost)} cannot be placed: {alone[b].track.name} and {alone[a].track.name} {reason}. {fix}"
        )
    return [placed[view] for view in range(len(alone))], links


def _chained(first: BoardCamera, second: BoardCamera) -> BoardCamera:
    """`second`, which is relative to `first`, in the axes and on the clock that `first` is in."""
    camera = second.camera.with_world_frame(first.camera.rotation, first.camera.translation)
    return replace(second, camera=camera, offset=first.offset + second.offset)


def _instants(members: list[BoardCamera], links: dict[tuple[int, int], str]) -> tuple[np.ndarray, np.ndarray]:
    """The rests, the sightings that join the cameras and those that show each lens, no frame twice; and the rests."""
    clocks, anchors = np.zeros(len(members), int), [np.empty(0)]
    for (a, b), basis in links.items():
        clocks[b] = b if basis == BY_REST else clocks[a]
        anchors += [shared_rests(members[a], members[b])] if basis == BY_REST else []
    rests = np.array([sum(rest) / 2 + m.offset for m in members for rest in m.track.rests(_ON_THE_FLOOR_S)])
    shared = (shared_instants(members[a], members[b]) for a, b in links)
    wanted = np.concatenate([rests, *shared, *(member.varied_instants(MOST_POSES) for member in members)])
    # Cameras whose clocks are not tied together share only the board at rest.
    sees = np.stack([member.sees(wanted) for member in members], axis=1)
    in_step = np.array([len(set(clocks[row])) == 1 for row in sees])
    apart = 0.6 * min(frame_period(member.track.times) for member in members)
    kept: list[float] = []
    for instant in np.concatenate([*anchors, wanted[in_step]]).tolist():
        if all(abs(instant - other) > apart for other in kept):
            kept.append(instant)
    return np.sort(kept), np.concatenate([*anchors, rests])


def _error_mm(result: BoardFit, view: int) -> float:
    camera = result.members[view].camera
    distances = np.linalg.norm(result.poses.centres - camera.centre, axis=1)
    return float(1000 * np.nanmedian(result.errors[:, view] * distances) / camera.matrix[0, 0])


def _lens_notes(result: BoardFit) -> list[str]:
    notes, central = [], []
    for member, doubt in zip(result.members, result.doubts["focal"], strict=True):
        name, path = member.track.name, member.track.path
        if doubt > _FOCAL_UNKNOWN:
            raise InputError(f"{path}: the board is too small or too square-on to show the focal length. {_SHOW_IT}")
        if doubt > _FOCAL_KNOWN:
            notes.append(f"{name}: the focal length is known only to {2 * doubt:.0%}. Tilt the board more.")
        if distortion_folds(member.camera):
            notes.append(f"{name}: the lens's model fails in the corners of the picture, which cannot be used.")
        elif coverage(member.track) < _WELL_COVERED:
            central.append(name)
    if central:
        notes.append(
            f"The board stayed near the middle of {', '.join(central)}, so distortion at the edges is a guess."
        )
    return notes


def _timing_notes(result: BoardFit, bases: set[str]) -> list[str]:
    if not result.members[0].track.timed:
        return ["Photos in the same place in each folder are taken as one instant."]
    if BY_REST in bases:
        return [
            "Neither sound nor motion puts all the videos in step. A board that lay still at the same time in each "
            "is taken to be in the same place."
        ]
    starts = ", ".join(f"{member.track.name} {member.offset:+.3f} s" for member in result.members[1:])
    notes = [f"By {' and '.join(sorted(bases))}, the videos start after the first: {starts}."]
    if (worst := max(member.jitter for member in result.members)) > _UNEVEN_S:
        uneven = [member for member in result.members if member.jitter > 0.7 * worst]
        suspects = result.members if len(result.members) == 2 else uneven  # of two, it may be either
        notes.append(
            f"The frames of {' or '.join(member.track.name for member in suspects)} are unevenly spaced in time, by "
            f"about {1000 * worst:.0f} ms. That adds to the error in fast movements."
        )
    return notes


def _listed(tracks: Sequence[BoardTrack]) -> str:
    return ", ".join(str(track.path) for track in tracks)
