"""Converts a capture to an xarray dataset, laid out as the poses of the `movement` library are."""

import importlib.metadata
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from kinetrace.core import extras
from kinetrace.core.capture import CaptureData, View
from kinetrace.core.motion import State
from kinetrace.core.skeleton import BLAZEPOSE, BODY
from kinetrace.core.time_series import JointSeries, frame_period
from kinetrace.formats.keypoints.detections import keypoint_triples

if TYPE_CHECKING:
    from xarray import Dataset

_CONFIDENCE_OF_STATE = np.array([{State.MEASURED: 1.0, State.FILLED: 0.5}.get(state, 0.0) for state in State])
_FIRST_SINGULAR_VERSION = (0, 17)  # of movement, which until then had the dimensions "keypoints" and "individuals"


def to_dataset(capture: CaptureData, view_index: int | None) -> "Dataset":
    """The 3D joints and the angles, or one view's keypoints, in every frame. They are NaN where a person is absent."""
    xarray = extras.import_module("xarray", "notebook", "A labelled dataset")
    view, people, (keypoint, individual) = capture.views[view_index or 0], capture.people, _dimension_names()
    coordinates: dict[str, object] = {"time": view.times + view.clock_offset, "frame": ("time", view.frames.copy())}
    variables, per_joint = {}, ("time", keypoint, individual)
    if view_index is None:
        motions, joints = [person.motion for person in people], BODY.joints
        position = _stack(view, motions, [motion.positions for motion in motions], (len(joints), 3))
        states = _stack(view, motions, [motion.states for motion in motions], (len(joints),))
        states = np.nan_to_num(states).astype(np.uint8)
        confidence = _CONFIDENCE_OF_STATE[states]
        variables["state"] = per_joint, states, {"flag_values": [0, 1, 2], "flag_meanings": "unseen filled measured"}
        if names := next((person.angles.names for person in people if person.angles), None):
            coordinates["angle"] = list(names)
            for name, field in (("joint_angle", "degrees"), ("joint_angle_sd", "sd")):
                values = _stack(view, motions, [getattr(p.angles, field, None) for p in people], (len(names),))
                variables[name] = ("time", "angle", individual), values, {"units": "degree"}
    else:
        tracks = [person.views[view_index] for person in people]
        joints = next((track.skeleton for track in tracks if len(track.frames)), BLAZEPOSE).joints
        triples = _stack(view, tracks, [keypoint_triples(track, joints) for track in tracks], (len(joints), 3))
        position, confidence = triples[:, :, :2], np.nan_to_num(triples[:, :, 2])
    unit = {"units": "m" if view_index is None else "px"}
    poses = {"position": (("time", "space", keypoint, individual), position.swapaxes(1, 2), unit)}
    coordinates |= {"space": list("xyz"[: position.shape[2]]), keypoint: list(joints)}
    coordinates[individual] = [f"person{person.id}" for person in people]
    attributes = {"source_software": "kinetrace", "ds_type": "poses", "time_unit": "seconds"}
    rate = {"fps": round(1 / frame_period(view.times), 6)}
    return xarray.Dataset(poses | {"confidence": (per_joint, confidence)} | variables, coordinates, attributes | rate)


def _stack(
    view: View, series: Sequence[JointSeries], values: Sequence[np.ndarray | None], shape: tuple[int, ...]
) -> np.ndarray:
    """(T, *shape, P) each person's rows, placed among all of the view's frames."""
    stacked = np.full((len(view.frames), *shape, len(series)), np.nan)
    for column, (rows, own) in enumerate(zip(series, values, strict=True)):
        if own is not None:
            stacked[np.searchsorted(view.frames, rows.frames), ..., column] = own
    return stacked


def _dimension_names() -> tuple[str, str]:
    """Those of the installed movement. Its releases for Python 3.11 all have the older names."""
    for installed in importlib.metadata.distributions(name="movement"):
        if tuple(map(int, re.findall(r"\d+", installed.version)[:2])) < _FIRST_SINGULAR_VERSION:
            return "keypoints", "individuals"
    return "keypoint", "individual"
