"""Reads an Acclaim skeleton, which an `.amc` file of motion needs beside it."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetrace.core import limits
from kinetrace.core.errors import InputError
from kinetrace.formats.animation.joint_tree import euler_rotations
from kinetrace.formats.text import Row, parse_numbers, read_text

_Fields = dict[str, Row]  # the line number and the words after each keyword

_METRES_PER_INCH = 0.0254  # the format's own unit, which `length` multiplies
_CHANNELS = ("tx", "ty", "tz", "rx", "ry", "rz", "l")


@dataclass(frozen=True, eq=False)
class AsfBone:
    """Attributes:
    offset: (3,) from its start to its end at rest, in the file's unit; for the root, where it stands.
    axes: (3, 3) from the axes that it turns about to the world, at rest.
    channels: what each of its numbers in a frame is, such as "rx"; turns apply in this order, about fixed axes.
    """

    name: str
    parent: int
    offset: np.ndarray
    axes: np.ndarray
    channels: list[str]


@dataclass(frozen=True, eq=False)
class AsfSkeleton:
    """Bones, each after its parent and the root first, and the size of the file's units."""

    bones: list[AsfBone]
    metres_per_unit: float
    radians_per_unit: float


def read_acclaim_rows(path: Path) -> list[Row]:
    """The line number and lower-case words of each line. The format counts commas and brackets as spaces."""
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
        raise InputError(f"{path}: it has no {missing[0]} section, so it is cut short or is not ASF. Export it again.")

    units = {"length": (0, ["1"]), "angle": (0, ["deg"])} | _parse_fields(sections.get(":units", []))
    radians = 1.0 if "rad" in units["angle"][1] else np.pi / 180
    root = {"position": (0, ["0"] * 3), "orientation": (0, ["0"] * 3)} | _parse_fields(sections[":root"])
    axes = _parse_axes(path, root["orientation"], root.get("axis", (0, []))[1], radians)
    bones = [AsfBone("root", 0, _parse_values(path, root, "position", 3), axes, _parse_channels(path, root, "order"))]
    described = _parse_bone_data(sections[":bonedata"])
    for name, parent in _parse_hierarchy(path, sections[":hierarchy"]):
        if not {"direction", "length", "axis"} <= set(fields := described.get(name, {})):
            raise InputError(f"{path}: :bonedata lacks the direction, length or axis of {name}. Add them.")
        reach = _parse_values(path, fields, "direction", 3) * _parse_values(path, fields, "length", 1)
        axes = _parse_axes(path, fields["axis"], fields["axis"][1][3:], radians)
        bones.append(AsfBone(name, parent, reach, axes, _parse_channels(path, fields, "dof")))
    return AsfSkeleton(bones, _METRES_PER_INCH / (float(_parse_values(path, units, "length", 1)[0]) or 1), radians)


def _parse_fields(rows: list[Row]) -> _Fields:
    return {words[0]: (line, words[1:]) for line, words in rows}


def _parse_bone_data(rows: list[Row]) -> dict[str, _Fields]:
    starts = [index for index, (_, words) in enumerate(rows) if words[0] == "begin"]
    blocks = [_parse_fields(rows[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=False)]
    return {" ".join(fields["name"][1]): fields for fields in blocks if "name" in fields}


def _parse_hierarchy(path: Path, rows: list[Row]) -> list[tuple[str, int]]:
    """Each bone below the root and its parent's index, the root's being 0. Parents come first."""
    children: dict[str, list[str]] = {}
    for _, (parent, *names) in rows:
        children.setdefault(parent, []).extend(names)
    found, seen = [("root", 0, 0)], {"root"}
    for index, (parent, _, depth) in enumerate(found):  # the list grows as it is walked
        for name in children.get(parent, []):
            if name in seen:
                raise InputError(f"{path}: in :hierarchy, {name} has two parents. Mend it.")
            limits.require_within(limits.NESTING, depth + 1, path)
            seen.add(name)
            found.append((name, index, depth + 1))
    return [(name, parent) for name, parent, _ in found[1:]]


def _parse_values(path: Path, fields: _Fields, name: str, count: int) -> np.ndarray:
    values = parse_numbers(path, [fields[name]], list(range(count)))[0]
    if np.isnan(values).any():
        raise InputError(f"{path}, line {fields[name][0]}: `{name}` lacks a number. Mend that line.")
    return values


def _parse_axes(path: Path, angles: Row, order: list[str], radians: float) -> np.ndarray:
    """(3, 3) from a row of angles about X, Y and Z, applied in the order that the first word of `order` spells."""
    axes = order[0][::-1] if order else "zyx"
    if sorted(axes) != list("xyz"):
        raise InputError(f"{path}, line {angles[0]}: {order[0]!r} is not an order of axes, such as XYZ. Mend it.")
    values = _parse_values(path, {"axis": angles}, "axis", 3)
    return euler_rotations(axes, values[["xyz".index(axis) for axis in axes]] * radians)


def _parse_channels(path: Path, fields: _Fields, name: str) -> list[str]:
    line, channels = fields.get(name, (0, []))
    if unknown := [channel for channel in channels if channel not in _CHANNELS]:
        raise InputError(f"{path}, line {line}: {unknown[0]!r} is not one of {', '.join(_CHANNELS)}. Mend that line.")
    return channels
