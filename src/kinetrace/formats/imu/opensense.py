"""OpenSense's table of quaternions, each cell `w,x,y,z`; and its XML that names Xsens's files for bodies."""

from pathlib import Path

from kinetrace.core import limits
from kinetrace.formats.imu.readings import ImuReadings, parse_vector_column
from kinetrace.formats.text import Row, parse_numbers, parse_xml, read_text, require_width

_MAX_HEADER_ROWS = 60


def parse(path: Path, rows: list[Row]) -> list[ImuReadings]:
    remarks = ["".join(cells).replace(" ", "").lower() for _, cells in rows[:_MAX_HEADER_ROWS]]
    if "datatype=quaternion" not in remarks or "endheader" not in remarks[: len(rows) - 1]:
        return []
    (_, header), *body = rows[remarks.index("endheader") + 1 :]
    require_width(path, body, len(header))
    named = [column for column, name in enumerate(header) if name]
    clock, *sensors = sorted(named, key=lambda column: header[column].lower() != "time")
    times = parse_numbers(path, body, [clock])[:, 0]
    return [
        ImuReadings(path, header[column], times, parse_vector_column(path, body, column, 4, ",")) for column in sensors
    ]


def read_model_names(folder: Path) -> dict[str, str]:
    """By the end of a sensor's file's name, from any `XsensDataReaderSettings` in the folder."""
    names: dict[str, str] = {}
    for path in sorted(folder.glob("[!.]*.[xX][mM][lL]")):
        small = path.is_file() and path.stat().st_size <= limits.SETTINGS_BYTES.maximum
        if small and "<ExperimentalSensor" in (text := read_text(path)):
            sensors = parse_xml(path, text, "Mend it, or move it away.").iter("ExperimentalSensor")
            names |= {one.attrib["name"]: one.findtext("name_in_model", "") for one in sensors if one.get("name")}
    return names
