"""Reads and writes Biovision hierarchy (BVH) files.

The reader accepts any channel order. The writer makes `person<ID>.bvh`, in metres and degrees, with Y up.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from kinetrace.body.retargeting.root_motion import root_trajectory
from kinetrace.body.skinning.armature import TPose, child_bones
from kinetrace.core import limits
from kinetrace.core.capture import CaptureData, Recording
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import unwrapped_zxy_angles
from kinetrace.core.options import DEFAULT_ANIMATION, AnimationOptions, Progress
from kinetrace.formats.animation.clips import AnimationClip, build_clips
from kinetrace.formats.animation.joint_tree import (
    JointTree,
    euler_rotations,
    pose_joint_tree,
    require_tree_within_limits,
)
from kinetrace.formats.animation.tree_motion import recording_from_trees
from kinetrace.formats.text import Row, parse_numbers, read_text

_ROTATION_CHANNELS = "Zrotation Xrotation Yrotation"
_KEYWORDS = re.compile(r"([{}]|(?<!\S)(?:root|joint|end\s+site|offset|channels)(?![^\s{]))", re.IGNORECASE)
_CHANNEL = re.compile("[xyz](position|rotation|scale)")
_MOTION = re.compile(r"^[^\S\n]*+motion[^\S\n]*+$", re.IGNORECASE | re.MULTILINE)
_HEADER = re.compile(r"(frames|frame ?time)[ :]+(\S+)", re.IGNORECASE)


def write(
    capture: CaptureData, folder: Path, progress: Progress, options: AnimationOptions = DEFAULT_ANIMATION
) -> list[str]:
    notes = []
    for clip in build_clips(capture, "Writing BVH", progress):
        path = folder / f"{clip.name}.bvh"
        if options.in_place:
            travel, _ = root_trajectory(clip.root_positions, clip.local_rotations[:, 0], clip.times)
            clip = replace(clip, root_positions=clip.root_positions - travel)
        _write_clip(clip, path)
        notes += clip.notes(path.name)
        if delay := round(clip.times[0] * clip.rate):
            notes.append(f"{path.name}: it starts late, so set Blender's Start Frame to {delay + 1} to synchronise it.")
    return notes


def _write_clip(clip: AnimationClip, path: Path) -> None:
    armature = clip.rest.armature
    animated_bones = [bone for bone in range(len(armature)) if child_bones(armature, bone)]
    angles = np.degrees(np.hstack([unwrapped_zxy_angles(clip.local_rotations[:, bone]) for bone in animated_bones]))
    header = ["HIERARCHY", *_format_hierarchy(clip.rest, 0), "MOTION"]
    header += [f"Frames: {len(clip.times)}", f"Frame Time: {1 / clip.rate:.10f}"]
    with path.open("w", encoding="ascii", newline="") as file:
        file.write("\n".join(header) + "\n")
        values = np.hstack([clip.root_positions, angles]).round(5) + 0.0  # adding 0 converts -0 to 0
        np.savetxt(file, values, fmt="%.5f")


def _format_hierarchy(rest: TPose, bone: int) -> Iterator[str]:
    name, children = rest.armature.joints[bone], child_bones(rest.armature, bone)
    yield "End Site" if not children else f"JOINT {name}" if bone else f"ROOT {name}"
    yield "{"
    # The root's offset is zero, because some programs add it to the position channels and others ignore it.
    yield "\tOFFSET {:.6f} {:.6f} {:.6f}".format(*rest.offsets[bone].round(6) + 0.0)
    if children:
        yield (
            f"\tCHANNELS 3 {_ROTATION_CHANNELS}"
            if bone
            else f"\tCHANNELS 6 Xposition Yposition Zposition {_ROTATION_CHANNELS}"
        )
    yield from (f"\t{line}" for child in children for line in _format_hierarchy(rest, child))
    yield "}"


@dataclass
class _BvhJoint:
    name: str
    parent: int
    offset: np.ndarray = field(default_factory=lambda: np.zeros(3))
    channels: dict[str, int] = field(default_factory=dict)  # each channel's column, in file order


def read(path: Path, fps: float | None = None) -> Recording:
    """Reads each ROOT that is a human skeleton as one person. `fps` overrides the file's frame rate."""
    text = read_text(path)
    if not (motion := _MOTION.search(text)):
        raise InputError(f"{path}: it has no MOTION line, so it is truncated or is not BVH. Export it again.")
    skeletons = _parse_hierarchy(path, text[: motion.start()])
    lines = enumerate(text[motion.end() :].split("\n"), start=text.count("\n", 0, motion.end()) + 1)
    rows = [(number, cells) for number, line in lines if (cells := line.split())]
    header = {}
    while rows and (entry := _HEADER.match(" ".join(rows[0][1]))):
        header[entry[1].lower().replace(" ", "")] = float(
            parse_numbers(path, [(rows.pop(0)[0], [entry[2]])], [0])[0, 0]
        )

    require_tree_within_limits(path, sum(map(len, skeletons)), len(rows))
    values, notes = _parse_frames(path, rows, sum(len(joint.channels) for joints in skeletons for joint in joints))
    if header.get("frames", len(values)) != len(values):
        notes.append(f"The header declares {header['frames']:.0f} frames, but there are {len(values)}. All were read.")
    rate = fps or _rate_from_frame_time(path, header.get("frametime", np.nan))
    return recording_from_trees(
        path, [_build_joint_tree(joints, values) for joints in skeletons], np.arange(len(values)), rate, notes
    )


def _tokenize_hierarchy(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """Yields each keyword or brace as its line number, its lower-case text and the words that follow it."""
    lines = text.split("\n")
    title = next((index for index, line in enumerate(lines) if line.strip().lower() == "hierarchy"), 0)
    for number, line in enumerate(lines[title:], start=title + 1):
        _, *parts = _KEYWORDS.split(line)
        expects_name = False
        for keyword, rest in zip(parts[::2], parts[1::2], strict=True):
            keyword = keyword.lower().split()[0]
            if not (expects_name and keyword in ("root", "joint")):  # in `ROOT root`, the second word is a name
                yield number, keyword, rest.split()
            expects_name = keyword in ("root", "joint")


def _parse_hierarchy(path: Path, text: str) -> list[list[_BvhJoint]]:
    """Returns the joints under each ROOT, with each parent before its children."""
    skeletons: list[list[_BvhJoint]] = []
    open_joints: list[int] = []
    columns, awaits_brace = 0, False
    for line, keyword, words in _tokenize_hierarchy(text):
        if awaits_brace != (keyword == "{") or (keyword == "root") == bool(open_joints):
            raise InputError(f"{path}, line {line}: the braces of the HIERARCHY do not match. Correct them.")
        awaits_brace = keyword in ("root", "joint", "end")
        if keyword == "root":
            skeletons.append([])
        joints = skeletons[-1]
        if awaits_brace:
            limits.require_within(limits.NESTING, len(open_joints), f"{path}, line {line}")
            joints.append(_BvhJoint("" if keyword == "end" else " ".join(words), open_joints[-1] if open_joints else 0))
            open_joints.append(len(joints) - 1)
        elif keyword == "}":
            open_joints.pop()
        elif keyword == "offset":
            joints[open_joints[-1]].offset = parse_numbers(path, [(line, words)], [0, 1, 2])[0]
            if np.isnan(joints[open_joints[-1]].offset).any():
                raise InputError(f"{path}, line {line}: OFFSET needs three numbers. Correct that line.")
        elif keyword == "channels":
            names = [word.lower() for word in words[1:]]
            is_well_formed = words[:1] == [str(len(names))] and len(set(names)) == len(names)
            if not is_well_formed or not all(map(_CHANNEL.fullmatch, names)) or joints[open_joints[-1]].channels:
                raise InputError(
                    f"{path}, line {line}: CHANNELS needs a count and that many names, such as Zrotation, "
                    "once for each joint. Correct it."
                )
            joints[open_joints[-1]].channels = {name: columns + index for index, name in enumerate(names)}
            columns += len(names)
    if open_joints or not skeletons:
        raise InputError(f"{path}: its HIERARCHY has no ROOT, or lacks a closing brace. Export it again.")
    return skeletons


def _parse_frames(path: Path, rows: list[Row], columns: int) -> tuple[np.ndarray, list[str]]:
    """Returns the (T, columns) channel values, and notes."""
    notes = []
    if len(rows) > 1 and len(rows[-1][1]) < columns:
        notes.append(f"The file is truncated: line {rows[-1][0]} is an incomplete frame, and was skipped.")
        rows = rows[:-1]
    if not rows:
        raise InputError(f"{path}: it has a skeleton but no frames. Export it again with its animation.")
    for line, cells in rows:
        if len(cells) != columns:
            raise InputError(
                f"{path}, line {line}: a frame needs {columns} numbers separated by spaces, one for each channel, but "
                f"this line has {len(cells)}. Correct it."
            )
    return parse_numbers(path, rows, list(range(columns))), notes


def _rate_from_frame_time(path: Path, frame_time: float) -> float:
    """Returns frames/s. Frame times have few digits, so a rate close to a whole or NTSC rate is rounded to it."""
    if not 1e-9 < frame_time < np.inf:
        raise InputError(f"{path}: it has no Frame Time above zero. Pass `fps`.")
    rate = 1 / frame_time
    return next((standard for standard in (round(rate), round(rate) / 1.001) if abs(standard / rate - 1) < 1e-4), rate)


def _build_joint_tree(joints: list[_BvhJoint], values: np.ndarray) -> JointTree:
    def local_transform(joint: _BvhJoint) -> tuple[np.ndarray, np.ndarray]:
        translation = np.tile(joint.offset, (len(values), 1))
        for index, axis in enumerate("xyz"):
            if (column := joint.channels.get(f"{axis}position")) is not None:
                translation[:, index] = values[:, column]  # replaces the offset, as in Blender
        rotation_columns = {name[0]: column for name, column in joint.channels.items() if name.endswith("rotation")}
        return translation, euler_rotations(
            "".join(rotation_columns), np.radians(values[:, list(rotation_columns.values())])
        )

    names, parents = [joint.name for joint in joints], [joint.parent for joint in joints]
    return pose_joint_tree(names, parents, np.array([joint.offset for joint in joints]), map(local_transform, joints))
