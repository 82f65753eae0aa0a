"""Reads an Acclaim skeleton file (ASF), which an AMC motion file needs."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.core import limits
from kinetrace.core.errors import InputError
from kinetrace.formats.animation.joint_tree import euler_rotations
from kinetrace.formats.text import Row, parse_numbers, read_text

_Fields = dict[str, Row]  # the line number and the words after each keyword

_METRES_PER_INCH = 0.0254  # the format's base unit, which its `length` field scales
_CHANNELS = ("tx", "ty", "tz", "rx", "ry", "rz", "l")


@dataclass(frozen=True, eq=False)
class AsfBone:
    """One bone of the skeleton.

    Attributes:
        offset: (3,) from its start to its end at rest, in the file's unit. For the root, its position.
        axes: (3, 3) rotation from its local axes to the world, at rest.
        channels: the meaning of each of its values in a frame, such as "rx". Rotations apply in this order, about fixed
            axes.
    """

    name: str
    parent: int
    offset: np.ndarray
    axes: np.ndarray
    channels: list[str]


@dataclass(frozen=True, eq=False)
class AsfSkeleton:
    """The bones, with the root first and each parent before its children, and the file's units."""

    bones: list[AsfBone]
    metres_per_unit: float
    radians_per_unit: float


def read_acclaim_rows(path: Path) -> list[Row]:
    """Returns the line number and lower-case words of each line. Commas and brackets count as spaces."""
    lines = [line.partition("#")[0].lower() for line in read_text(path).split("\n")]
    words = (re.findall(r"[^\s,()]+", line) for line in lines)
    return [(number, cells) for number, cells in enumerate(words, start=1) if cells]


def read(path: Path) -> AsfSkeleton:
    sections: dict[str, list[Row]] = {}
    section: list[Row] = []
    for line, words in read_acclaim_rows(path):
        if words[0].startswith(":"):
            section = sections.setdefault(words[0], [])
        else:
            section.append((line, words))
    if missing := [name for name in (":root", ":bonedata", ":hierarchy") if not sections.get(name)]:
        raise InputError(f"{path}: it has no {missing[0]} section, so it is truncated or is not ASF. Export it again.")

    units = {"length": (0, ["1"]), "angle": (0, ["deg"])} | _parse_fields(sections.get(":units", []))
    radians_per_unit = 1.0 if "rad" in units["angle"][1] else np.pi / 180
    root = {"position": (0, ["0"] * 3), "orientation": (0, ["0"] * 3)} | _parse_fields(sections[":root"])
    axes = _parse_axes(path, root["orientation"], root.get("axis", (0, []))[1], radians_per_unit)
    bones = [AsfBone("root", 0, _parse_values(path, root, "position", 3), axes, _parse_channels(path, root, "order"))]
    bone_data = _parse_bone_data(sections[":bonedata"])
    for name, parent in _parse_hierarchy(path, sections[":hierarchy"]):
        if not {"direction", "length", "axis"} <= set(fields := bone_data.get(name, {})):
            raise InputError(f"{path}: :bonedata lacks the direction, length or axis of {name}. Add them.")
        offset = _parse_values(path, fields, "direction", 3) * _parse_values(path, fields, "length", 1)
        axes = _parse_axes(path, fields["axis"], fields["axis"][1][3:], radians_per_unit)
        bones.append(AsfBone(name, parent, offset, axes, _parse_channels(path, fields, "dof")))
    return AsfSkeleton(
        bones, _METRES_PER_INCH / (float(_parse_values(path, units, "length", 1)[0]) or 1), radians_per_unit
    )


def _parse_fields(rows: list[Row]) -> _Fields:
    return {words[0]: (line, words[1:]) for line, words in rows}


def _parse_bone_data(rows: list[Row]) -> dict[str, _Fields]:
    starts = [index for index, (_, words) in enumerate(rows) if words[0] == "begin"]
    blocks = [_parse_fields(rows[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=False)]
    return {" ".join(fields["name"][1]): fields for fields in blocks if "name" in fields}


def _parse_hierarchy(path: Path, rows: list[Row]) -> list[tuple[str, int]]:
    """Returns each non-root bone with its parent's index, where the root is 0. Parents come first."""
    children: dict[str, list[str]] = {}
    for _, (parent, *names) in rows:
        children.setdefault(parent, []).extend(names)
    bones, visited = [("root", 0, 0)], {"root"}
    for index, (parent, _, depth) in enumerate(bones):  # breadth-first: the list grows during the loop
        for name in children.get(parent, []):
            if name in visited:
                raise InputError(f"{path}: in :hierarchy, {name} has two parents. Remove one.")
            limits.require_within(limits.NESTING, depth + 1, path)
            visited.add(name)
            bones.append((name, index, depth + 1))
    return [(name, parent) for name, parent, _ in bones[1:]]


def _parse_values(path: Path, fields: _Fields, name: str, count: int) -> np.ndarray:
    values = parse_numbers(path, [fields[name]], list(range(count)))[0]
    if np.isnan(values).any():
        raise InputError(f'{path}, line {fields[name][0]}: "{name}" lacks a number. Correct that line.')
    return values


def _parse_axes(path: Path, angles: Row, order: list[str], radians_per_unit: float) -> np.ndarray:
    """Returns the (3, 3) rotation for angles about X, Y and Z, applied in the order that `order[0]` spells."""
    axes = order[0][::-1] if order else "zyx"
    if sorted(axes) != list("xyz"):
        raise InputError(f"{path}, line {angles[0]}: {order[0]!r} is not an order of axes, such as XYZ. Correct it.")
    values = _parse_values(path, {"axis": angles}, "axis", 3)
    return euler_rotations(axes, values[["xyz".index(axis) for axis in axes]] * radians_per_unit)


def _parse_channels(path: Path, fields: _Fields, name: str) -> list[str]:
    line, channels = fields.get(name, (0, []))
    if unknown := [channel for channel in channels if channel not in _CHANNELS]:
        raise InputError(
            f"{path}, line {line}: {unknown[0]!r} is not one of {', '.join(_CHANNELS)}. Correct that line."
        )
    return channels
