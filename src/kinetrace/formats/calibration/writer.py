"""Writes a calibration in the TOML that both Anipose and Pose2Sim read."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from kinetrace.core.camera import OPENCV_PIXEL_OFFSET, Camera
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import vector_from_rotation
from kinetrace.formats.calibration import anipose
from kinetrace.formats.calibration.readers import PICKLE_SUFFIXES, is_calibration, parse_document
from kinetrace.formats.exports import probe_writable
from kinetrace.formats.output_folder import replace_result

_NON_TOML_SUFFIXES = (".json", ".yml", ".yaml", *PICKLE_SUFFIXES)


def write_calibration(
    path: Path, cameras: Mapping[str, Camera], errors_px: Sequence[float], to_scale: bool = True
) -> list[str]:
    """Atomically writes the cameras, in metres, with each one's reprojection error.

    `to_scale` is False if the scale was only assumed. Returns a note if a different calibration was moved aside.
    """
    digits = max(2, len(str(len(cameras))))  # Anipose sorts the headings as text
    parts = [
        _format_camera(f"cam_{number:0{digits}}", name, camera)
        for number, (name, camera) in enumerate(cameras.items(), 1)
    ]
    errors = np.round(np.array(errors_px, float), 3)
    metadata = f"adjusted = false\nto_scale = {str(to_scale).lower()}\nerror = {errors.mean():.3f}\n"
    parts.append(f"[metadata]\n{metadata}errors_px = {errors.tolist()}\n")
    require_replaceable(path)
    try:
        with replace_result(path.parent, None) as (staging, notes):
            (staging / path.name).write_text("\n".join(parts), encoding="utf-8", errors="replace", newline="\n")
    except OSError as error:
        raise _write_error(path, error) from error
    return notes


def require_replaceable(path: Path) -> None:
    """Raises InputError unless `path` can be written and is unused or holds a calibration in this format."""
    try:
        if path.is_dir():
            raise InputError(f"{path}: this is a folder. Give an output file, such as {path / 'calibration.toml'}.")
        if path.exists() and path.stat().st_size and not _is_anipose_calibration(path):
            raise InputError(
                f"{path}: it exists and is not a calibration in this format, so it was not replaced. Choose another "
                "output file."
            )
        if path.suffix.lower() in _NON_TOML_SUFFIXES:
            raise InputError(
                f"{path}: a calibration is written as TOML. Give the output file a name that ends in .toml."
            )
        probe_writable(path.parent)
    except OSError as error:
        raise _write_error(path, error) from error


def _is_anipose_calibration(path: Path) -> bool:
    return is_calibration(path) and bool(anipose.read(path, parse_document(path)[1]))


def _write_error(path: Path, error: OSError) -> InputError:
    return InputError(f"{path}: it cannot be written ({error.strerror}). Choose another output file.")


def _format_camera(heading: str, name: str, camera: Camera) -> str:
    matrix = camera.matrix.astype(float)
    matrix[:2, 2] -= OPENCV_PIXEL_OFFSET
    values = matrix, camera.distortion, vector_from_rotation(camera.rotation), camera.translation
    lines = [f"[{heading}]", f"name = {json.dumps(name, ensure_ascii=False)}", f"size = {list(map(int, camera.size))}"]
    lines += [f"{key} = {value.astype(float).tolist()}" for key, value in zip(anipose.KEYS, values, strict=True)]
    return "\n".join([*lines, "fisheye = false\n"])
