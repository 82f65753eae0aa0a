"""Camera calibrations: a module a format, and how their cameras are given to views."""

from kinetrace.formats.calibration.matching import names_for
from kinetrace.formats.calibration.views import Calibration, camera_for, cameras_for, read_cameras
from kinetrace.formats.calibration.writing import require_replaceable, write_calibration

__all__ = [
    "Calibration",
    "camera_for",
    "cameras_for",
    "names_for",
    "read_cameras",
    "require_replaceable",
    "write_calibration",
]
