"""Finds which calibrated camera filmed each view, from a moving person, since phones' file names do not say."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from kinetrace.core.camera import Camera
from kinetrace.core.errors import InputError
from kinetrace.rig.sync.config import DEFAULT_SYNC, SyncConfig
from kinetrace.rig.sync.epipolar import EpipolarPair
from kinetrace.rig.sync.lifted_tracks import LiftedTrack
from kinetrace.rig.sync.motion_correlation import MotionCorrelation
from kinetrace.rig.sync.pairwise import TrackMatch, contradicts_extrinsics

_FORBIDDEN_COST = 1e3
_AMBIGUITY_MARGIN = 0.25  # an assignment whose extra cost is under this fraction of the best one's error is as good


class _CameraAssignment(NamedTuple):
    """A camera name for each view. `error` is the part of `cost` that comes from views which fit the `anchor` view."""

    cost: float
    error: float
    anchor: int
    names: list[str]


def assign_cameras(
    matches: Mapping[int, TrackMatch], candidates: Sequence[Mapping[str, Camera]], config: SyncConfig = DEFAULT_SYNC
) -> list[str] | None:
    """The name of each view's camera, chosen from the view's `candidates` by the epipolar error.

    `matches` are keyed by view, and their tracks must still have their lens distortion. Views with no match get the
    remaining cameras. Returns None if no two views fit any cameras, or if the rig is so symmetric that several
    assignments fit, one of which is the calibration's own order.

    Raises:
        InputError: several assignments fit, and the calibration's order is not among them.
    """
    names = list(dict.fromkeys(name for cameras in candidates for name in cameras))
    allowed = np.array([[name in cameras for name in names] for cameras in candidates])
    misfit_cost = 2 * config.max_error_calibrated  # all wrong cameras cost the same
    assignments: list[_CameraAssignment] = []

    @functools.cache
    def with_camera(view: int, name: str) -> LiftedTrack:
        camera, track = candidates[view][name], matches[view].track
        return replace(track, camera=camera, pixels=camera.undistort(track.pixels))

    for anchor in list(matches)[:2]:  # two anchors, since one camera may have moved since the calibration
        offsets = {view: match.offset - matches[anchor].offset for view, match in matches.items() if view != anchor}
        rotations = {
            view: peak.rotation
            for view, offset in offsets.items()
            if (peak := MotionCorrelation(matches[anchor].track, matches[view].track).at(offset))
        }
        for anchor_name, anchor_camera in candidates[anchor].items():
            costs = np.where(allowed, misfit_cost, _FORBIDDEN_COST)
            costs[anchor], costs[:, names.index(anchor_name)] = _FORBIDDEN_COST, _FORBIDDEN_COST
            costs[anchor, names.index(anchor_name)] = misfit_cost
            for view, (column, name) in itertools.product(rotations, enumerate(names)):
                if costs[view, column] == misfit_cost and not contradicts_extrinsics(
                    rotations[view], anchor_camera, candidates[view][name], config
                ):
                    pair = EpipolarPair(with_camera(anchor, anchor_name), with_camera(view, name), True, offsets[view])
                    costs[view, column] = min(pair.error(offsets[view]), misfit_cost)
            views, optimal = linear_sum_assignment(costs)
            # Swapping two adjacent cameras costs almost nothing, so the calibration's own order is always tried too.
            for columns in (optimal, views) if len(names) == len(candidates) else (optimal,):
                chosen = costs[views, columns]
                complete = len(columns) == len(candidates) and chosen.max() < _FORBIDDEN_COST
                if complete and chosen.min() < config.max_error_calibrated:
                    error = chosen[chosen < misfit_cost].sum()
                    assignments.append(_CameraAssignment(chosen.sum(), error, anchor, [names[n] for n in columns]))
    return _choose_unambiguous(assignments, candidates) if assignments else None


def _choose_unambiguous(
    assignments: list[_CameraAssignment], candidates: Sequence[Mapping[str, Camera]]
) -> list[str] | None:
    best = min(assignments)
    max_cost = best.cost + _AMBIGUITY_MARGIN * best.error
    tied = [other.names for other in assignments if other.anchor == best.anchor and other.cost <= max_cost]
    alternative = next((names for names in tied if names != best.names), None)
    if alternative is None:
        return best.names
    # Each view's candidates are in the calibration's order.
    if any(all([n for n in names if n in cameras] == list(cameras) for cameras in candidates) for names in tied):
        return None
    raise InputError(
        f"The calibration's cameras are placed so symmetrically that the views could be {', '.join(best.names)} or "
        f"{', '.join(alternative)}. Put the camera's name in each view's file name, or give all the views in the "
        "calibration's order."
    )
