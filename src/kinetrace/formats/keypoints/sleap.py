"""Reads SLEAP's analysis HDF5 files, and its `.slp` projects through sleap-io."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core import extras, limits
from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.formats import hdf5
from kinetrace.formats.frame_numbers import fill_frame_range, frame_times
from kinetrace.formats.joint_names import KEYPOINT_JOINTS, match_joint_names
from kinetrace.formats.keypoints.detections import ImportedPoses, build_recording

_AXES = ("frame", "track", "node", "xy")
# SLEAP transposes its arrays for MATLAB, unless told not to. sleap-io names the axes in an attribute.
_TRANSPOSED_AXES, _PLAIN_AXES = ("track", "xy", "node", "frame"), ("frame", "node", "xy", "track")


def read_analysis(path: Path, file: Any, fps: float | None) -> Recording:
    """Reads an open analysis file, which has a row for every frame of one video."""
    default = _TRANSPOSED_AXES if file.attrs.get("transpose", True) else _PLAIN_AXES
    axes = json.loads(file["tracks"].attrs["dims"]) if "dims" in file["tracks"].attrs else list(default)
    points = hdf5.read_dataset(path, file["tracks"]).transpose([axes.index(axis) for axis in _AXES])
    nodes = hdf5.read_names(path, file["node_names"])
    if points.shape[2:] != (len(nodes), 2):
        raise InputError(f"{path}: its tracks are not the x and y of its {len(nodes)} nodes. Give a 2D analysis file.")
    frames, tracks = np.nonzero(np.isfinite(points).any(axis=(2, 3)))
    triples = np.dstack([points[frames, tracks], np.ones((len(frames), len(nodes)))])
    if "point_scores" in file:
        axes.remove("xy")
        scores = hdf5.read_dataset(path, file["point_scores"]).transpose([axes.index(axis) for axis in _AXES[:3]])
        triples[..., 2] = scores[frames, tracks]
    return _build_recording(path, nodes, frames, tracks, triples, np.arange(len(points)), fps)


def read(path: Path, fps: float | None) -> Recording:
    """Reads a project with one labelled video. A user's instance replaces the prediction that it was made from."""
    sleap_io = extras.import_module("sleap_io", "sleap", f"{path}: reading a SLEAP project")
    with hdf5.open_hdf5(path) as file:
        file.visititems(lambda _, item: hdf5.check_dataset(path, item) if hasattr(item, "nbytes") else None)
        labels = sleap_io.load_slp(str(path.absolute()), open_videos=False)
        labelled = [frame for frame in labels.labeled_frames if frame.instances]
        if len({id(frame.video) for frame in labelled}) != 1 or len(labels.skeletons) != 1:
            raise InputError(
                f"{path}: it must have labels of one video, with one skeleton. Export an analysis HDF5 for each video."
            )
        nodes, track_ids = labels.skeletons[0].node_names, {id(track): n for n, track in enumerate(labels.tracks)}
        poses = [(frame, pose) for frame in labelled for pose in (*frame.user_instances, *frame.unused_predictions)]
        triples = np.ones((len(poses), len(nodes), 3))
        for row, (_, pose) in zip(triples, poses, strict=True):
            row[:, :2] = pose.numpy()
            if isinstance(pose, sleap_io.PredictedInstance):
                row[:, 2] = pose.points["score"]
        frames = np.array([frame.frame_idx for frame, _ in poses], int)
        tracks = np.array([track_ids.get(id(pose.track), -1) for _, pose in poses])
    return _build_recording(path, nodes, frames, tracks, triples, fill_frame_range(path, frames), fps)


def _build_recording(
    path: Path,
    nodes: list[str],
    pose_frames: np.ndarray,
    tracks: np.ndarray,
    triples: np.ndarray,
    frames: np.ndarray,
    fps: float | None,
) -> Recording:
    """From N poses, with (N, J, 3) x, y and score."""
    limits.require_within(limits.JOINTS, len(nodes), path)
    if not len(frames):
        raise InputError(f"{path}: it has no frames. Export it again.")
    names, notes = match_joint_names(path, nodes, KEYPOINT_JOINTS)
    joints = {joint: triples[:, nodes.index(name)] for joint, name in names.items()}
    times, rate_notes = frame_times(frames, fps)
    return build_recording(path, ImportedPoses(pose_frames, joints, tracks), frames, times, notes + rate_notes)
