"""A file or a folder of sensors' readings, as one recording."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinetrace.core import limits
from kinetrace.core.errors import InputError
from kinetrace.core.files import natural_order
from kinetrace.core.sensors import Sensor
from kinetrace.formats.imu import apdm, opensense, plain, totalcapture, xsens
from kinetrace.formats.imu.names import segment_of
from kinetrace.formats.imu.readings import Readings
from kinetrace.formats.text import read_rows

_SUFFIXES = (".csv", ".tsv", ".txt", ".sto", ".sensors")
_MAKERS = (xsens, apdm, opensense, totalcapture, plain)
_KNOWN = "an export of Xsens, Movella DOT, APDM, OpenSense or TotalCapture, or a plain CSV as in docs/imu.md"


def read_sensors(path: Path) -> tuple[list[Sensor], list[str]]:
    """The sensors, and what was assumed or passed over, in words. Raises InputError."""
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        raise InputError(f"{path}: there is no such file or folder of sensors' readings. Check the name.")
    files = _files(path)
    by_file = {file: _parsed(file) for file in files}
    if any(len(one.times) > 1 for own in by_file.values() for one in own):  # OpenSense keeps a single pose beside them
        by_file = {file: [one for one in own if len(one.times) > 1] for file, own in by_file.items()}
    found = [one for own in by_file.values() for one in own]
    if not found:
        raise InputError(f"{path}: no sensors' readings are here. Give {_KNOWN}.")
    limits.require_within(limits.SENSORS, len(found), path)
    if twice := [name for name, count in Counter(one.name for one in found).items() if count > 1]:
        both = " and ".join(one.path.name for one in found if one.name == twice[0])
        raise InputError(f"{path}: {both} each have the sensor {twice[0]!r}. Give a file or a folder of one take.")

    notes = [note for one in found for note in one.notes]
    if unread := [file.name for file, own in by_file.items() if not own]:
        notes.append(f"These files hold no sensor's recording, and are passed over: {', '.join(unread)}.")
    return _named(_on_clocks(found), found, path), list(dict.fromkeys(notes))


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    try:
        files = [file for file in path.iterdir() if file.suffix.lower() in _SUFFIXES and not file.name.startswith(".")]
    except OSError as error:
        raise InputError(f"{path}: it cannot be read ({error.strerror}).") from error
    return sorted(filter(Path.is_file, files), key=lambda file: natural_order(file.name))


def _parsed(path: Path) -> list[Readings]:
    if path.suffix.lower() in (".h5", ".mtb"):
        raise InputError(f"{path}: this is the maker's binary file. Export it as text from their program.")
    rows = read_rows(path)
    return next(filter(None, (maker.parse(path, rows) for maker in _MAKERS)), [])


def _on_clocks(found: list[Readings]) -> list[Sensor]:
    """Sensors share a clock if their times overlap, unless their files say otherwise. A counter starts at 0."""
    groups: list[list[tuple[Readings, Sensor]]] = []
    for readings in found:
        sensor = readings.sensor()
        for group in groups:
            first, times = group[0][0], group[0][1].times
            laps = np.round((times[0] - sensor.times[0]) / readings.wraps) * readings.wraps if readings.wraps else 0
            alike = readings.in_step and first.in_step and readings.wraps == first.wraps
            if alike and sensor.times[0] + laps <= times[-1] and times[0] <= sensor.times[-1] + laps:
                group.append((readings, replace(sensor, times=sensor.times + laps)))
                break
        else:
            groups.append([(readings, sensor)])
    sensors: dict[str, Sensor] = {}
    for clock, group in enumerate(groups):
        zero = min(sensor.times[0] for _, sensor in group) if group[0][0].wraps else 0.0
        sensors |= {sensor.name: replace(sensor, times=sensor.times - zero, clock=clock) for _, sensor in group}
    return [sensors[readings.name] for readings in found]


def _named(sensors: list[Sensor], found: list[Readings], path: Path) -> list[Sensor]:
    """A word that several names share, such as the trial's, says nothing of where each is worn."""
    mapped = opensense.names_in_model(path if path.is_dir() else path.parent)
    segments = []
    for one in found:
        names = [*(name for end, name in mapped.items() if one.path.stem.endswith(end)), one.name, *one.aliases]
        segments.append(next(filter(None, map(segment_of, names)), None))
    return [
        replace(sensor, segment=segment if segments.count(segment) == 1 else None)
        for sensor, segment in zip(sensors, segments, strict=True)
    ]
