"""The table of IMU formats. Reads a file or a folder of IMU data as one recording."""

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
_SUPPORTED_FORMATS = "an export from Xsens, Movella DOT, APDM, OpenSense or TotalCapture, or the manual's plain CSV"


def read_sensors(path: Path) -> tuple[list[Sensor], list[str]]:
    """Returns the sensors, and notes on what was assumed or ignored."""
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        raise InputError(f"{path}: there is no such file or folder of IMU data. Check the name.")
    files = _list_files(path)
    by_file = {file: _parse_file(file) for file in files}
    # OpenSense saves a single-frame calibration pose beside the recordings, and that is skipped.
    if any(len(readings.times) > 1 for in_file in by_file.values() for readings in in_file):
        by_file = {
            file: [readings for readings in in_file if len(readings.times) > 1] for file, in_file in by_file.items()
        }
    all_readings = [readings for in_file in by_file.values() for readings in in_file]
    if not all_readings:
        raise InputError(f"{path}: no IMU data was found. Give {_SUPPORTED_FORMATS}.")
    limits.require_within(limits.SENSORS, len(all_readings), path)
    if duplicates := [name for name, count in Counter(readings.name for readings in all_readings).items() if count > 1]:
        filenames = " and ".join(readings.path.name for readings in all_readings if readings.name == duplicates[0])
        raise InputError(
            f"{path}: {filenames} each have the sensor {duplicates[0]!r}. Give a file or folder with only one "
            "recording."
        )

    notes = [note for readings in all_readings for note in readings.notes]
    if unread := [file.name for file, in_file in by_file.items() if not in_file]:
        notes.append(f"These files have no IMU data, and were ignored: {', '.join(unread)}.")
    return _assign_segments(_assign_clocks(all_readings), all_readings, path), list(dict.fromkeys(notes))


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
        raise InputError(f"{path}: this is the manufacturer's binary format. Export it as text from their software.")
    rows = read_rows(path)
    return next(filter(None, (parser.parse(path, rows) for parser in _PARSERS)), [])


def _assign_clocks(all_readings: list[ImuReadings]) -> list[Sensor]:
    """Gives sensors the same clock if their times overlap, unless their files say that they are unsynchronised.

    A clock that comes from a counter is shifted to start at 0.
    """
    groups: list[list[tuple[ImuReadings, Sensor]]] = []
    for readings in all_readings:
        sensor = readings.to_sensor()
        for group in groups:
            first, times = group[0][0], group[0][1].times
            wrap_offset = (
                np.round((times[0] - sensor.times[0]) / readings.wrap_period) * readings.wrap_period
                if readings.wrap_period
                else 0
            )
            same_counter = readings.synchronised and first.synchronised and readings.wrap_period == first.wrap_period
            if (
                same_counter
                and sensor.times[0] + wrap_offset <= times[-1]
                and times[0] <= sensor.times[-1] + wrap_offset
            ):
                group.append((readings, replace(sensor, times=sensor.times + wrap_offset)))
                break
        else:
            groups.append([(readings, sensor)])
    sensors: dict[str, Sensor] = {}
    for clock, group in enumerate(groups):
        zero = min(sensor.times[0] for _, sensor in group) if group[0][0].wrap_period else 0.0
        sensors |= {sensor.name: replace(sensor, times=sensor.times - zero, clock=clock) for _, sensor in group}
    return [sensors[readings.name] for readings in all_readings]


def _assign_segments(sensors: list[Sensor], all_readings: list[ImuReadings], path: Path) -> list[Sensor]:
    """Assigns body segments by name. A segment that several names share, as from a trial's name, is not assigned."""
    model_names = opensense.read_model_names(path if path.is_dir() else path.parent)
    segments = []
    for readings in all_readings:
        names = [
            *(name for suffix, name in model_names.items() if readings.path.stem.endswith(suffix)),
            readings.name,
            *readings.aliases,
        ]
        segments.append(next(filter(None, map(find_segment, names)), None))
    return [
        replace(sensor, segment=segment if segments.count(segment) == 1 else None)
        for sensor, segment in zip(sensors, segments, strict=True)
    ]
