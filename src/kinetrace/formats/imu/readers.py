"""A file or a folder of sensors' readings, as one recording."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinetrace.core import limits
from kinetrace.core.errors import InputError
from kinetrace.core.files import natural_sort_key
from kinetrace.core.sensors import Sensor
from kinetrace.formats.imu import apdm, opensense, plain, totalcapture, xsens
from kinetrace.formats.imu.readings import ImuReadings
from kinetrace.formats.imu.segment_names import find_segment
from kinetrace.formats.text import read_rows

_SUFFIXES = (".csv", ".tsv", ".txt", ".sto", ".sensors")
_PARSERS = (xsens, apdm, opensense, totalcapture, plain)
_SUPPORTED_FORMATS = (
    "an export of Xsens, Movella DOT, APDM, OpenSense or TotalCapture, or a plain CSV as in docs/imu.md"
)


def read_sensors(path: Path) -> tuple[list[Sensor], list[str]]:
    """The sensors, and what was assumed or passed over, in words. Raises InputError."""
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        raise InputError(f"{path}: there is no such file or folder of sensors' readings. Check the name.")
    files = _list_files(path)
    by_file = {file: _parse_file(file) for file in files}
    if any(len(one.times) > 1 for own in by_file.values() for one in own):  # OpenSense keeps a single pose beside them
        by_file = {file: [one for one in own if len(one.times) > 1] for file, own in by_file.items()}
    found = [one for own in by_file.values() for one in own]
    if not found:
        raise InputError(f"{path}: no sensors' readings are here. Give {_SUPPORTED_FORMATS}.")
    limits.require_within(limits.SENSORS, len(found), path)
    if twice := [name for name, count in Counter(one.name for one in found).items() if count > 1]:
        both = " and ".join(one.path.name for one in found if one.name == twice[0])
        raise InputError(f"{path}: {both} each have the sensor {twice[0]!r}. Give a file or a folder of one take.")

    notes = [note for one in found for note in one.notes]
    if unread := [file.name for file, own in by_file.items() if not own]:
        notes.append(f"These files hold no sensor's recording, and are passed over: {', '.join(unread)}.")
    return _assign_segments(_assign_clocks(found), found, path), list(dict.fromkeys(notes))


def _list_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    try:
        files = [file for file in path.iterdir() if file.suffix.lower() in _SUFFIXES and not file.name.startswith(".")]
    except OSError as error:
        raise InputError(f"{path}: it cannot be read ({error.strerror}).") from error
    return sorted(filter(Path.is_file, files), key=lambda file: natural_sort_key(file.name))


def _parse_file(path: Path) -> list[ImuReadings]:
    if path.suffix.lower() in (".h5", ".mtb"):
        raise InputError(f"{path}: this is the maker's binary file. Export it as text from their program.")
    rows = read_rows(path)
    return next(filter(None, (maker.parse(path, rows) for maker in _PARSERS)), [])


def _assign_clocks(found: list[ImuReadings]) -> list[Sensor]:
    """Sensors share a clock if their times overlap, unless their files say otherwise. A counter starts at 0."""
    groups: list[list[tuple[ImuReadings, Sensor]]] = []
    for readings in found:
        sensor = readings.to_sensor()
        for group in groups:
            first, times = group[0][0], group[0][1].times
            laps = (
                np.round((times[0] - sensor.times[0]) / readings.wrap_period) * readings.wrap_period
                if readings.wrap_period
                else 0
            )
            alike = readings.synchronised and first.synchronised and readings.wrap_period == first.wrap_period
            if alike and sensor.times[0] + laps <= times[-1] and times[0] <= sensor.times[-1] + laps:
                group.append((readings, replace(sensor, times=sensor.times + laps)))
                break
        else:
            groups.append([(readings, sensor)])
    sensors: dict[str, Sensor] = {}
    for clock, group in enumerate(groups):
        zero = min(sensor.times[0] for _, sensor in group) if group[0][0].wrap_period else 0.0
        sensors |= {sensor.name: replace(sensor, times=sensor.times - zero, clock=clock) for _, sensor in group}
    return [sensors[readings.name] for readings in found]


def _assign_segments(sensors: list[Sensor], found: list[ImuReadings], path: Path) -> list[Sensor]:
    """A word that several names share, such as the trial's, says nothing of where each is worn."""
    mapped = opensense.read_model_names(path if path.is_dir() else path.parent)
    segments = []
    for one in found:
        names = [*(name for end, name in mapped.items() if one.path.stem.endswith(end)), one.name, *one.aliases]
        segments.append(next(filter(None, map(find_segment, names)), None))
    return [
        replace(sensor, segment=segment if segments.count(segment) == 1 else None)
        for sensor, segment in zip(sensors, segments, strict=True)
    ]
