"""Target angles in TOML. See docs/scoring.md."""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kinetrace.analysis import target_angles
from kinetrace.analysis.advice import spoken
from kinetrace.analysis.bones import BONES
from kinetrace.analysis.target_angles import AXES, Target, Targets
from kinetrace.body.angles import NAMES as ANGLE_NAMES
from kinetrace.core import limits
from kinetrace.core.errors import InputError
from kinetrace.core.skeleton import BODY
from kinetrace.formats.text import read_toml

SHIPPED = {path.stem: path for path in sorted((Path(target_angles.__file__).parent / "targets").glob("*.toml"))}


def read(path: Path) -> Targets:
    document = read_toml(path, "Give target angles as in docs/scoring.md.")
    try:
        return _targets(_table(document, ("name", "hold_s", "target")), path.stem)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def _targets(document: dict[str, Any], name: str) -> Targets:
    entries = document.get("target", [])
    entries = entries if isinstance(entries, list) else [entries]
    if not 0 < len(entries) <= limits.TARGETS.most:
        raise ValueError(f"it has {len(entries)} [[target]] tables, and needs from 1 to {limits.TARGETS.most}.")
    targets = []
    for number, entry in enumerate(entries, start=1):
        try:
            targets.append(_target(_table(entry, ("name", "joint", "bone", "to", "degrees"))))
        except ValueError as error:
            raise ValueError(f"target {number}: {error}") from error
    hold = _number(document, "hold_s", 0.01, 3600) if "hold_s" in document else None
    return Targets(str(document.get("name", name)), tuple(targets), hold)


def _target(entry: dict[str, Any]) -> Target:
    if ("joint" in entry) == ("bone" in entry) or ("bone" in entry) != ("to" in entry):
        raise ValueError("give either `joint`, or `bone` and `to`.")
    if "bone" in entry:
        bone, against = entry["bone"], _choice(entry["to"], ("floor", *AXES))
        joints = BONES[_choice(bone, BONES)][:2] if isinstance(bone, str) else _joints(bone, 2)
        line = _choice(bone, BONES) if isinstance(bone, str) else " to ".join(joints)
        plain = {"floor": "against the floor", "vertical": "against the vertical", "up": "from straight up"}
        name, most = (
            f"{spoken(line)} {plain.get(against, f'against the {against} axis')}",
            180 if against == "up" else 90,
        )
        return Target(str(entry.get("name", name)), _number(entry, "degrees", 0, most), joints, against)
    if isinstance(entry["joint"], str):
        angle = _choice(re.sub("(?i)_deg$", "", entry["joint"]), ANGLE_NAMES)
        joints = (angle.rpartition("_")[0].replace("trunk", "spine"),)
        return Target(str(entry.get("name", spoken(angle))), _number(entry, "degrees", -180, 180), joints, angle=angle)
    joints = _joints(entry["joint"], 3)
    return Target(
        str(entry.get("name", f"angle at the {spoken(joints[1])}")), _number(entry, "degrees", 0, 180), joints
    )


def _table(table: object, keys: tuple[str, ...]) -> dict[str, Any]:
    """With its keys spelt as we do. A misspelt one is refused, since it would silently do nothing."""
    if not isinstance(table, dict):
        raise ValueError(f"{table!r} is not a table. Start each with [[target]].")
    tidy = {_choice(key, keys): value for key, value in table.items()}
    if len(tidy) < len(table):
        raise ValueError(f"a key is given twice among {', '.join(table)}. Spell each one way.")
    return tidy


def _joints(names: object, count: int) -> tuple[str, ...]:
    joints = tuple(_choice(name, BODY.joints) for name in names) if isinstance(names, list) else ()
    if len(joints) != count or len(set(joints)) != count:
        raise ValueError(f"{names!r} must be a name, or a list of {count} different joints.")
    return joints


def _choice(given: object, choices: Iterable[str]) -> str:
    name, choices = re.sub(r"[\s-]+", "_", str(given).strip().lower()), list(choices)
    if name not in choices:
        near = difflib.get_close_matches(name, choices, 1)
        hint = f"Did you mean {near[0]}?" if near else f"Choose from {', '.join(choices)}."
        raise ValueError(f"{given!r} is not known here. {hint}")
    return name


def _number(table: dict[str, Any], key: str, low: float, high: float) -> float:
    value = table.get(key)
    if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high:
        raise ValueError(f"`{key}` must be a number from {low} to {high}, with no quotes; got {value!r}.")
    return float(value)
