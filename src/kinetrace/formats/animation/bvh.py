"""`person<ID>.bvh`: Biovision hierarchy, in metres and degrees, Y up.

Reads Biovision hierarchy files, with any order of channels.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from kinetrace.body.skinning.armature import ARMATURE, child_bones
from kinetrace.core import limits
from kinetrace.core.capture import CaptureData, Recording
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import unwrapped_zxy_angles
from kinetrace.core.options import Progress
from kinetrace.formats.animation.clips import AnimationClip, build_clips
from kinetrace.formats.animation.joint_tree import (
    JointTree,
    euler_rotations,
    pose_joint_tree,
    require_tree_within_limits,
)
from kinetrace.formats.animation.tree_motion import recording_from_trees
from kinetrace.formats.text import Row, parse_numbers, read_text

__all__ = ["read", "write"]

_ROTATION_CHANNELS = "Zrotation Xrotation Yrotation"
_BLENDER_DEFAULT_FPS = 24  # of a new scene


def write(capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
    notes, rate = [], None
    for take in build_clips(capture, "Writing BVH", progress):
        path, rate = folder / f"{take.name}.bvh", take.rate
        _write_clip(take, path)
        notes += take.notes(path.name)
        if late := round(take.times[0] * take.rate):
            notes.append(f"{path.name} begins {late} frames in: to keep it in step, set Start Frame to {late + 1}.")
        if len(take.times) == 1:
            rate = None
    if rate and rate != _BLENDER_DEFAULT_FPS:
        notes.append(f"In Blender's BVH import, tick Update Scene FPS, or the {rate:.5g} frames/s are ignored.")
    return notes


def _write_clip(take: AnimationClip, path: Path) -> None:
    moving = [bone for bone in range(len(ARMATURE)) if child_bones(bone)]
    angles = np.degrees(np.hstack([unwrapped_zxy_angles(take.local_rotations[:, bone]) for bone in moving]))
    header = ["HIERARCHY", *_format_hierarchy(take.rest.offsets, 0), "MOTION"]
    header += [f"Frames: {len(take.times)}", f"Frame Time: {1 / take.rate:.10f}"]
    with path.open("w", encoding="ascii", newline="") as file:
        file.write("\n".join(header) + "\n")
        np.savetxt(
            file, np.hstack([take.root_positions, angles]).round(5) + 0.0, fmt="%.5f"
        )  # adding 0 turns -0 into 0


def _format_hierarchy(offsets: np.ndarray, bone: int) -> Iterator[str]:
    name, below = ARMATURE.joints[bone], child_bones(bone)
    yield "End Site" if not below else f"JOINT {name}" if bone else f"ROOT {name}"
    yield "{"
    # The root's is zero, since some programs add it to the position channels and others replace it with them.
    yield "\tOFFSET {:.6f} {:.6f} {:.6f}".format(*offsets[bone].round(6) + 0.0)
    if below:
        yield (
            f"\tCHANNELS 3 {_ROTATION_CHANNELS}"
            if bone
            else f"\tCHANNELS 6 Xposition Yposition Zposition {_ROTATION_CHANNELS}"
        )
    yield from (f"\t{line}" for child in below for line in _format_hierarchy(offsets, child))
    yield "}"


_KEYWORDS = re.compile(r"([{}]|(?<!\S)(?:root|joint|end\s+site|offset|channels)(?![^\s{]))", re.IGNORECASE)
_CHANNEL = re.compile("[xyz](position|rotation|scale)")
_MOTION = re.compile(r"^[^\S\n]*+motion[^\S\n]*+$", re.IGNORECASE | re.MULTILINE)
_HEADER = re.compile(r"(frames|frame ?time)[ :]+(\S+)", re.IGNORECASE)


@dataclass
class _BvhJoint:
    name: str
    parent: int
    offset: np.ndarray = field(default_factory=lambda: np.zeros(3))
    channels: dict[str, int] = field(default_factory=dict)  # each one's column, in the file's order


def read(path: Path, fps: float | None = None) -> Recording:
    """Each ROOT that is a body is a person. `fps` replaces the file's own rate."""
    text = read_text(path)
    if not (motion := _MOTION.search(text)):
        raise InputError(f"{path}: it has no MOTION line, so it is cut short or is not BVH. Export it again.")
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
        notes.append(f"The header counts {header['frames']:.0f} frames, but there are {len(values)}. All were read.")
    rate = fps or _rate_from_frame_time(path, header.get("frametime", np.nan))
    return recording_from_trees(
        path, [_build_joint_tree(joints, values) for joints in skeletons], np.arange(len(values)), rate, notes
    )


def _tokenize_hierarchy(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """The line number of each keyword or brace, itself in lower case, and the words up to the next."""
    lines = text.split("\n")
    title = next((index for index, line in enumerate(lines) if line.strip().lower() == "hierarchy"), 0)
    for number, line in enumerate(lines[title:], start=title + 1):
        _, *parts = _KEYWORDS.split(line)
        named = False
        for keyword, rest in zip(parts[::2], parts[1::2], strict=True):
            keyword = keyword.lower().split()[0]
            if not (named and keyword in ("root", "joint")):  # in `ROOT root` the second is only a name
                yield number, keyword, rest.split()
            named = keyword in ("root", "joint")


def _parse_hierarchy(path: Path, text: str) -> list[list[_BvhJoint]]:
    """The joints under each ROOT, each after its parent."""
    skeletons: list[list[_BvhJoint]] = []
    inside: list[int] = []
    columns, awaits_brace = 0, False
    for line, keyword, words in _tokenize_hierarchy(text):
        if awaits_brace != (keyword == "{") or (keyword == "root") == bool(inside):
            raise InputError(f"{path}, line {line}: the braces of the HIERARCHY do not match. Mend them.")
        awaits_brace = keyword in ("root", "joint", "end")
        if keyword == "root":
            skeletons.append([])
        joints = skeletons[-1]
        if awaits_brace:
            limits.require_within(limits.NESTING, len(inside), f"{path}, line {line}")
            joints.append(_BvhJoint("" if keyword == "end" else " ".join(words), inside[-1] if inside else 0))
            inside.append(len(joints) - 1)
        elif keyword == "}":
            inside.pop()
        elif keyword == "offset":
            joints[inside[-1]].offset = parse_numbers(path, [(line, words)], [0, 1, 2])[0]
            if np.isnan(joints[inside[-1]].offset).any():
                raise InputError(f"{path}, line {line}: OFFSET needs three numbers. Mend that line.")
        elif keyword == "channels":
            names = [word.lower() for word in words[1:]]
            counted = words[:1] == [str(len(names))] and len(set(names)) == len(names)
            if not counted or not all(map(_CHANNEL.fullmatch, names)) or joints[inside[-1]].channels:
                raise InputError(
                    f"{path}, line {line}: CHANNELS needs a count and that many names, such as Zrotation, "
                    "once for each joint. Mend it."
                )
            joints[inside[-1]].channels = {name: columns + index for index, name in enumerate(names)}
            columns += len(names)
    if inside or not skeletons:
        raise InputError(f"{path}: its HIERARCHY has no ROOT, or lacks a closing brace. Export it again.")
    return skeletons


def _parse_frames(path: Path, rows: list[Row], columns: int) -> tuple[np.ndarray, list[str]]:
    """(T, columns) and notes."""
    notes = []
    if len(rows) > 1 and len(rows[-1][1]) < columns:
        notes.append(f"The file is cut short: line {rows[-1][0]} is not a whole frame, and was left out.")
        rows = rows[:-1]
    if not rows:
        raise InputError(f"{path}: it has a skeleton but no frames. Export it again with its animation.")
    for line, cells in rows:
        if len(cells) != columns:
            raise InputError(
                f"{path}, line {line}: a frame needs {columns} numbers, one for each channel, with spaces between "
                f"them; this has {len(cells)}. Mend that line."
            )
    return parse_numbers(path, rows, list(range(columns))), notes


def _rate_from_frame_time(path: Path, frame_time: float) -> float:
    """Frame times are written to few digits, so a rate very near a whole or a television rate is that rate."""
    if not 1e-9 < frame_time < np.inf:
        raise InputError(f"{path}: it has no Frame Time above zero. Give the rate with --fps.")
    rate = 1 / frame_time
    return next((usual for usual in (round(rate), round(rate) / 1.001) if abs(usual / rate - 1) < 1e-4), rate)


def _build_joint_tree(joints: list[_BvhJoint], values: np.ndarray) -> JointTree:
    def move(joint: _BvhJoint) -> tuple[np.ndarray, np.ndarray]:
        place = np.tile(joint.offset, (len(values), 1))
        for index, axis in enumerate("xyz"):
            if (column := joint.channels.get(f"{axis}position")) is not None:
                place[:, index] = values[:, column]  # in place of the offset, as Blender reads it
        turns = {name[0]: column for name, column in joint.channels.items() if name.endswith("rotation")}
        return place, euler_rotations("".join(turns), np.radians(values[:, list(turns.values())]))

    names, parents = [joint.name for joint in joints], [joint.parent for joint in joints]
    return pose_joint_tree(names, parents, np.array([joint.offset for joint in joints]), map(move, joints))
