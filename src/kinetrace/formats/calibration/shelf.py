"""The JSON of the Shelf data in 4D Association: `K`, `RT` and `imgSize` by camera, and perhaps `distCoeff`."""

from pathlib import Path

from kinetrace.formats.calibration.entry import Entry, in_order_of_names, numbers, tables


def read(path: Path, document: object) -> list[Entry]:
    entries = []
    for name, camera in tables(document, "rt").items():
        pose = numbers(path, name, "RT", camera["rt"], 12).reshape(3, 4)
        distortion = camera.get("distcoeff", [0] * 5)
        entries.append(Entry(path, name, camera.get("imgsize"), camera.get("k"), distortion, pose[:, :3], pose[:, 3]))
    return in_order_of_names(entries)
