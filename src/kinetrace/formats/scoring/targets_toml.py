"""Reads target joint and bone angles from TOML."""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kinetrace.analysis.scoring import target_angles
from kinetrace.analysis.scoring.bones import BONES
from kinetrace.analysis.scoring.feedback import display_name
from kinetrace.analysis.scoring.target_angles import AXES, TargetAngle, TargetAngleSet
from kinetrace.body.angles import ANGLE_NAMES
from kinetrace.core import limits
from kinetrace.core.errors import InputError
from kinetrace.core.skeleton import BODY
from kinetrace.formats.text import read_toml

BUILT_IN = {path.stem: path for path in sorted((Path(target_angles.__file__).parents[1] / "targets").glob("*.toml"))}


def read(path: Path) -> TargetAngleSet:
    document = read_toml(path, "Give target angles as in the manual's scoring guide.")
    try:
        return _parse_targets(_normalize_keys(document, ("name", "hold_s", "target")), path.stem)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def _parse_targets(document: dict[str, Any], name: str) -> TargetAngleSet:
    entries = document.get("target", [])
    entries = entries if isinstance(entries, list) else [entries]
    if not 0 < len(entries) <= limits.TARGETS.maximum:
        raise ValueError(f"it has {len(entries)} [[target]] tables, and needs from 1 to {limits.TARGETS.maximum}.")
    targets = []
    for number, entry in enumerate(entries, start=1):
        try:
            targets.append(_parse_target(_normalize_keys(entry, ("name", "joint", "bone", "to", "degrees"))))
        except ValueError as error:
            raise ValueError(f"target {number}: {error}") from error
    hold = _parse_number(document, "hold_s", 0.01, 3600) if "hold_s" in document else None
    return TargetAngleSet(str(document.get("name", name)), tuple(targets), hold)


def _parse_target(entry: dict[str, Any]) -> TargetAngle:
    if ("joint" in entry) == ("bone" in entry) or ("bone" in entry) != ("to" in entry):
        raise ValueError('give either "joint", or "bone" and "to".')
    if "bone" in entry:
        bone, axis = entry["bone"], _parse_choice(entry["to"], ("floor", *AXES))
        joints = BONES[_parse_choice(bone, BONES)][:2] if isinstance(bone, str) else _parse_joints(bone, 2)
        bone_name = _parse_choice(bone, BONES) if isinstance(bone, str) else " to ".join(joints)
        axis_phrases = {"floor": "against the floor", "vertical": "against the vertical", "up": "from straight up"}
        name = f"{display_name(bone_name)} {axis_phrases.get(axis, f'against the {axis} axis')}"
        max_degrees = 180 if axis == "up" else 90
        return TargetAngle(str(entry.get("name", name)), _parse_number(entry, "degrees", 0, max_degrees), joints, axis)
    if isinstance(entry["joint"], str):
        angle = _parse_choice(re.sub("(?i)_deg$", "", entry["joint"]), ANGLE_NAMES)
        joints = (angle.rpartition("_")[0].replace("trunk", "spine"),)
        return TargetAngle(
            str(entry.get("name", display_name(angle))), _parse_number(entry, "degrees", -180, 180), joints, angle=angle
        )
    joints = _parse_joints(entry["joint"], 3)
    return TargetAngle(
        str(entry.get("name", f"angle at the {display_name(joints[1])}")),
        _parse_number(entry, "degrees", 0, 180),
        joints,
    )


def _normalize_keys(table: object, keys: tuple[str, ...]) -> dict[str, Any]:
    """Returns the table with canonical keys. An unknown key is an error, since it would otherwise be ignored."""
    if not isinstance(table, dict):
        raise ValueError(f"{table!r} is not a table. Start each with [[target]].")
    normalized = {_parse_choice(key, keys): value for key, value in table.items()}
    if len(normalized) < len(table):
        raise ValueError(f"a key is given twice among {', '.join(table)}. Remove one.")
    return normalized


def _parse_joints(names: object, count: int) -> tuple[str, ...]:
    joints = tuple(_parse_choice(name, BODY.joints) for name in names) if isinstance(names, list) else ()
    if len(joints) != count or len(set(joints)) != count:
        raise ValueError(f"{names!r} must be a name, or a list of {count} different joints.")
    return joints


def _parse_choice(value: object, choices: Iterable[str]) -> str:
    name, choices = re.sub(r"[\s-]+", "_", str(value).strip().lower()), list(choices)
    if name not in choices:
        matches = difflib.get_close_matches(name, choices, 1)
        hint = f"Did you mean {matches[0]}?" if matches else f"Choose from {', '.join(choices)}."
        raise ValueError(f"{value!r} is not known here. {hint}")
    return name


def _parse_number(table: dict[str, Any], key: str, low: float, high: float) -> float:
    value = table.get(key)
    if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high:
        raise ValueError(f'"{key}" must be a number from {low} to {high}, with no quotes; got {value!r}.')
    return float(value)
