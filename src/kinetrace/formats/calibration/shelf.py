"""Reads the Shelf dataset's JSON from 4D Association: each camera's `K`, `RT`, `imgSize` and optional `distCoeff`."""

from pathlib import Path

from kinetrace.formats.calibration.entry import CameraEntry, find_tables, parse_array, sort_by_name


def read(path: Path, document: object) -> list[CameraEntry]:
    entries = []
    for name, camera in find_tables(document, "rt").items():
        pose = parse_array(path, name, "RT", camera["rt"], 12).reshape(3, 4)
        distortion = camera.get("distcoeff", [0] * 5)
        entries.append(
            CameraEntry(path, name, camera.get("imgsize"), camera.get("k"), distortion, pose[:, :3], pose[:, 3])
        )
    return sort_by_name(entries)
