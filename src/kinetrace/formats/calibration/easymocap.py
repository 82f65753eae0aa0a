"""Reads EasyMocap's intri.yml and extri.yml, which are OpenCV YAML with keys such as `K_1` and `T_1`."""

import re
from pathlib import Path

from kinetrace.core import limits
from kinetrace.core.errors import InputError
from kinetrace.formats.calibration.entry import CameraEntry, sort_by_name
from kinetrace.formats.text import read_text

INTRINSICS_STEM, EXTRINSICS_STEM = "intri", "extri"
_KEY = re.compile(r"^[ \t]*(K|dist|D|H|W|R|Rot|T)_([^:\n]+):", re.MULTILINE)


def read(path: Path, text: str) -> list[CameraEntry]:
    """Reads both files, given either. Without the extrinsics file, the cameras have intrinsics only."""
    values = _parse_values(path, text)
    stem, partner_stem = (
        (INTRINSICS_STEM, EXTRINSICS_STEM) if INTRINSICS_STEM in path.name else (EXTRINSICS_STEM, INTRINSICS_STEM)
    )
    partner = path.with_name(path.name.replace(stem, partner_stem))
    if partner != path and partner.is_file():
        if not (partner_values := _parse_values(partner, read_text(partner, limits.SETTINGS_BYTES))):
            raise InputError(f"{partner}: there is no camera in it. Export it again, or move it away.")
        values |= partner_values
    with_intrinsics, with_extrinsics = ([name for key, name in values if key == wanted] for wanted in "KT")
    if with_extrinsics and not with_intrinsics:
        raise InputError(
            f"{path}: it has extrinsics but no intrinsics. Put {INTRINSICS_STEM}.yml and {EXTRINSICS_STEM}.yml in one "
            "folder."
        )
    return sort_by_name(_parse_camera(path, name, values) for name in dict.fromkeys(with_extrinsics + with_intrinsics))


def _parse_values(path: Path, text: str) -> dict[tuple[str, str], list[str]]:
    """Returns the numbers under each (key, camera). OpenCV's parser is avoided, since a damaged file can crash it."""
    parts = _KEY.split(re.sub("#.*", "", text))[1:]
    values = {}
    for key, name, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if (key, name.strip()) in values:
            raise InputError(f"{path}: {key}_{name} is there twice. Remove one.")
        items, closed, _ = body.partition("[")[2].partition("]")
        values[key, name.strip()] = items.split(",") if closed else body.split()[:1]
    return values


def _parse_camera(path: Path, name: str, values: dict[tuple[str, str], list[str]]) -> CameraEntry:
    def value(*keys: str) -> list[str] | None:
        return next((values[key, name] for key in keys if (key, name) in values), None)

    size = [value("W"), value("H")]
    has_size = all(side not in (None, ["-1"], ["0"]) for side in size)
    return CameraEntry(
        path, name, size if has_size else None, value("K"), value("dist", "D"), value("R", "Rot"), value("T")
    )
