"""Reads the skeletons of a Kinect v2, in the `.skeleton` text format of NTU RGB+D.

The file gives the number of frames; for each frame, the number of bodies; and for each body, a line that starts with
its ID, the number of joints, and a line for each joint. Joints are metres in the sensor's axes: X to its left, Y up
and Z ahead. The sensor's tilt and height are not stored, so the floor is estimated from how the people stand.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinetrace.body.ik.fit import fit_motion
from kinetrace.body.model.shape import SOLE_HEIGHT_M
from kinetrace.body.monocular import ground_plane
from kinetrace.core import limits
from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.core.motion import Motion, State
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.formats.frame_numbers import require_valid_timeline
from kinetrace.formats.text import Row, parse_numbers, read_text

KINECT_FPS = 30.0
_JOINT_COUNT, _JOINT_CELLS, _BODY_CELLS = 25, 12, 10
# Kinect's index of each joint that we have. Its head is the middle of the skull, and its foot is near the toes.
_LEFT_JOINTS = {"shoulder": 4, "elbow": 5, "wrist": 6, "hand": 7, "hip": 12, "knee": 13, "ankle": 14, "toe": 15}
_JOINTS = {"spine": 1, "neck": 20, "head": 3}
_JOINTS |= {
    f"{side}_{part}": first + offset
    for side, offset in (("left", 0), ("right", 4))
    for part, first in _LEFT_JOINTS.items()
}
_NOT_TRACKED, _INFERRED = 0, 1  # of a joint's tracking state; 2 is tracked
_MAX_DISTANCE_M = 100
_TO_CAMERA_AXES = np.array([-1.0, -1, 1])  # to X right, Y down and Z ahead
_ANKLES = BODY.indices(both_sides("ankle"))
_Body = tuple[int, list[Row]]  # a frame number, and the line of each joint


def read(path: Path, fps: float | None) -> Recording:
    """Reads everyone, in the order in which they appear. `fps` overrides the sensor's frame rate."""
    declared, frame_count, bodies = _parse(path)
    frames = np.arange(frame_count)
    times = frames / (fps or KINECT_FPS)
    require_valid_timeline(path, frames, times)
    limits.require_within(limits.PEOPLE, len(bodies), path)
    motions = [motion for rows in bodies.values() if (motion := _to_motion(path, rows, times)).states.any()]
    if not motions:
        raise InputError(f"{path}: the Kinect tracked nobody in it. Use another recording.")
    notes = [f"{path.name}: the floor is estimated from how the people stand, since the file does not give it."]
    if declared != frame_count:
        notes.append(f"{path.name}: it declares {declared} frames, but {frame_count} were found and read.")
    return Recording(frames, times, motions=_stand_on_floor(motions), notes=tuple(notes))


def _parse(path: Path) -> tuple[int, int, dict[str, list[_Body]]]:
    """Returns the declared and the found number of frames, and each ID's bodies. A truncated last frame is dropped."""
    lines = [(number, line.split()) for number, line in enumerate(read_text(path).split("\n"), start=1) if line.strip()]
    rows, bodies, frame_count = iter(lines), defaultdict[str, list[_Body]](list), 0

    def take(rows: Iterator[Row], width: int, content: str) -> Row:
        line, cells = next(rows)
        if len(cells) < width and line == lines[-1][0]:
            raise StopIteration
        if len(cells) != width or (width == 1 and not (cells[0].isdecimal() and len(cells[0]) < 10)):
            raise InputError(f"{path}, line {line}: {content} is needed here, as in NTU RGB+D. Export it again.")
        return line, cells

    declared = 0
    try:
        declared = int(take(rows, 1, "the number of frames")[1][0])
        while True:
            in_frame = {}
            for _ in range(int(take(rows, 1, "the number of bodies")[1][0])):
                line, (body_id, *_) = take(rows, _BODY_CELLS, f"a body's ID with {_BODY_CELLS - 1} more values")
                if int(take(rows, 1, "the number of joints")[1][0]) != _JOINT_COUNT:
                    raise InputError(
                        f"{path}, line {line}: a Kinect v2 body has {_JOINT_COUNT} joints. Check the file."
                    )
                joint = f"a joint with {_JOINT_CELLS} values"
                in_frame[body_id] = [take(rows, _JOINT_CELLS, joint) for _ in range(_JOINT_COUNT)]
            limits.require_within(limits.PEOPLE_AT_ONCE, len(in_frame), path)
            for body_id, joints in in_frame.items():
                bodies[body_id].append((frame_count, joints))
            frame_count += 1
    except StopIteration:
        return declared, frame_count, bodies


def _to_motion(path: Path, bodies: list[_Body], times: np.ndarray) -> Motion:
    """One person in camera axes. A joint that the Kinect inferred is filled, and one that it lost is unseen."""
    frames = np.array([frame for frame, _ in bodies])
    values = parse_numbers(path, [row for _, rows in bodies for row in rows], [0, 1, 2, _JOINT_CELLS - 1])
    values = values.reshape(len(frames), _JOINT_COUNT, 4)
    points, tracking = values[..., :3] * _TO_CAMERA_AXES, values[..., 3]
    points[(tracking == _NOT_TRACKED) | ~(points[..., 2] > 0) | ~(np.abs(points) < _MAX_DISTANCE_M).all(-1)] = np.nan
    joints = {name: points[:, index] for name, index in _JOINTS.items()}
    joints["pelvis"] = (joints["left_hip"] + joints["right_hip"]) / 2
    joints["head"] = (joints["head"] + points[:, 2]) / 2  # the base of the skull is halfway down to Kinect's neck
    motion = Motion.from_joints(joints, frames, times[frames])
    inferred = np.zeros(motion.states.shape, bool)
    inferred[:, BODY.indices(_JOINTS)] = tracking[:, list(_JOINTS.values())] == _INFERRED
    states = np.where(inferred & (motion.states == State.MEASURED), State.FILLED, motion.states).astype(np.uint8)
    return replace(motion, states=states).without_empty_rows()


def _stand_on_floor(motions: list[Motion]) -> tuple[Motion, ...]:
    """Moves everyone from camera axes to a world with Z up, by the person whose ankles are tracked for longest."""
    reference = max(motions, key=lambda motion: (motion.states[:, _ANKLES] == State.MEASURED).sum())
    level = ground_plane.world_to_camera_rotation(ground_plane.LEVEL_CAMERA_UP)
    fitted = fit_motion(replace(reference, positions=reference.positions @ level))  # which adds the heels
    poses = fitted.positions @ level.T
    complete = ~np.isnan(poses).any(axis=(1, 2))
    up, _ = ground_plane.up_from_balance(np.nan_to_num(poses), fitted.times, complete)
    floor = np.percentile(np.nanmin(poses @ up, axis=1), 25) - SOLE_HEIGHT_M
    rotation = ground_plane.world_to_camera_rotation(up)
    return tuple(replace(motion, positions=motion.positions @ rotation - [0, 0, floor]) for motion in motions)
