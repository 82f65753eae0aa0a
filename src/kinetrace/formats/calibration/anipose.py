"""The TOML of Anipose and Pose2Sim: a table a camera. Anipose measures in its board's unit, and does not record it."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core.camera import FROM_OPENCV_PIXELS, Camera
from kinetrace.core.files import staged
from kinetrace.core.geometry import vector_from_rotation
from kinetrace.formats.calibration.entry import Entry, tables

KEYS = ("matrix", "distortions", "rotation", "translation")


def read(path: Path, document: object) -> list[Entry]:
    return [
        entry_of(path, str(table.get("name", "")).strip() or heading, table)
        for heading, table in tables(document, *KEYS).items()
        if heading.lower() != "metadata"
    ]


def entry_of(path: Path, name: str, table: dict[str, Any]) -> Entry:
    fisheye = str(table.get("fisheye", False)).strip().lower() not in ("false", "0")
    matrix, distortion, rotation, translation = map(table.get, KEYS)
    return Entry(path, name, table.get("size"), matrix, distortion, rotation, translation, fisheye=fisheye)


def write_calibration(path: Path, cameras: Mapping[str, Camera], errors_px: Sequence[float]) -> None:
    """Writes cameras, in metres, and each one's error. The file appears whole or not at all."""
    digits = max(2, len(str(len(cameras))))  # Anipose sorts the headings as text
    parts = [
        _table(f"cam_{number:0{digits}}", name, camera) for number, (name, camera) in enumerate(cameras.items(), 1)
    ]
    errors = np.round(np.array(errors_px, float), 3)
    parts.append(f"[metadata]\nadjusted = false\nerror = {errors.mean():.3f}\nerrors_px = {errors.tolist()}\n")
    with staged(path.parent) as scratch:
        (scratch / path.name).write_text("\n".join(parts), encoding="utf-8", errors="replace", newline="\n")


def _table(heading: str, name: str, camera: Camera) -> str:
    matrix = camera.matrix.astype(float)
    matrix[:2, 2] -= FROM_OPENCV_PIXELS
    values = matrix, camera.distortion, vector_from_rotation(camera.rotation), camera.translation
    lines = [f"[{heading}]", f"name = {json.dumps(name, ensure_ascii=False)}", f"size = {list(map(int, camera.size))}"]
    lines += [f"{key} = {value.astype(float).tolist()}" for key, value in zip(KEYS, values, strict=True)]
    return "\n".join([*lines, "fisheye = false\n"])
