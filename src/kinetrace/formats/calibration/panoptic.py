"""CMU Panoptic's JSON: a list of cameras, in centimetres, in a world whose Y is down."""

from pathlib import Path

from kinetrace.formats.calibration.entry import Entry, fields


def read(path: Path, document: object) -> list[Entry]:
    listed = fields(document).get("cameras")
    cameras = [camera for camera in map(fields, listed if isinstance(listed, list) else []) if "distcoef" in camera]
    return [
        Entry(path, str(camera.get("name", number)), *map(camera.get, ("resolution", "k", "distcoef", "r", "t")), 0.01)
        for number, camera in enumerate(cameras)
    ]
