"""Arrays of keypoints and joints, written as other programs write them."""

import json

import numpy as np

from kinetrace.core.skeleton import LIMB_JOINTS


def _table(header, values, separator=","):
    rows = [*header, *((frame, *row) for frame, row in enumerate(values.reshape(len(values), -1).tolist()))]
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def deeplabcut_csv(points):
    """From (T, 12, 2) pixels of the limb joints, or (T, 12, 3) with likelihoods."""
    coords = ("x", "y", "likelihood")[: points.shape[-1]]
    columns = [("DLC_net", joint, coord) for joint in LIMB_JOINTS for coord in coords]
    return _table(zip(("scorer", "bodyparts", "coords"), *columns, strict=True), points)


def joints_csv(positions, joints=LIMB_JOINTS):
    return _table([("frame", *(f"{joint}_{axis}_m" for joint in joints for axis in "xyz"))], positions)


def trc_text(points):
    """From (T, 12, 3) limb joints at 30 frames/s, under a header of metres."""
    header = [
        ("PathFileType", 4, "(X/Y/Z)", "a.trc"),
        ("DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units"),
        (30, 30, len(points), len(LIMB_JOINTS), "m"),
        ("Frame#", "Time", *(cell for joint in LIMB_JOINTS for cell in (joint, "", ""))),
    ]
    return _table(header, np.column_stack([np.arange(len(points)) / 30, points.reshape(len(points), -1)]), "\t")


def mmpose_json(frames, names=None, video=True):
    """From each frame's list of (J, 2 or 3) poses. With `names` it is a demo's file, and else the inferencer's."""
    instances = [[{"keypoints": p.tolist(), "keypoint_scores": [0.8] * len(p)} for p in poses] for poses in frames]
    numbered = [{"frame_id": n, "instances": poses} for n, poses in enumerate(instances, start=1 if names else 0)]
    predictions = numbered if video else instances[0]
    meta = {"keypoint_id2name": dict(enumerate(names or ()))}
    return json.dumps({"meta_info": meta, "instance_info": predictions} if names else predictions)
