"""Reads OpenSense's quaternion table, whose cells are `w,x,y,z`, and its XML mapping of Xsens files to bodies."""

from pathlib import Path

from kinetrace.core import limits
from kinetrace.formats.imu.readings import ImuReadings, parse_vector_column
from kinetrace.formats.text import Row, parse_numbers, parse_xml, read_text, require_width

_MAX_HEADER_ROWS = 60


def parse(path: Path, rows: list[Row]) -> list[ImuReadings]:
    preamble = ["".join(cells).replace(" ", "").lower() for _, cells in rows[:_MAX_HEADER_ROWS]]
    if "datatype=quaternion" not in preamble or "endheader" not in preamble[: len(rows) - 1]:
        return []
    (_, header), *body = rows[preamble.index("endheader") + 1 :]
    require_width(path, body, len(header))
    named = [column for column, name in enumerate(header) if name]
    time_column, *sensors = sorted(named, key=lambda column: header[column].lower() != "time")
    times = parse_numbers(path, body, [time_column])[:, 0]
    return [
        ImuReadings(path, header[column], times, parse_vector_column(path, body, column, 4, ",")) for column in sensors
    ]


def read_model_names(folder: Path) -> dict[str, str]:
    """Maps file name suffixes to names in the model, from any `XsensDataReaderSettings` file in the folder."""
    names: dict[str, str] = {}
    for path in sorted(folder.glob("[!.]*.[xX][mM][lL]")):
        small = path.is_file() and path.stat().st_size <= limits.SETTINGS_BYTES.maximum
        if small and "<ExperimentalSensor" in (text := read_text(path)):
            sensors = parse_xml(path, text, "Correct it, or move it away.").iter("ExperimentalSensor")
            names |= {
                sensor.attrib["name"]: sensor.findtext("name_in_model", "") for sensor in sensors if sensor.get("name")
            }
    return names
