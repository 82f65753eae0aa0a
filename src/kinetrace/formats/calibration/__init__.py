"""Camera calibrations: a module a format, and how their cameras are given to views."""

from kinetrace.formats.calibration.matching import derive_camera_names
from kinetrace.formats.calibration.views import Calibration, read_calibration, read_camera, read_cameras
from kinetrace.formats.calibration.writer import require_replaceable, write_calibration

__all__ = [
    "Calibration",
    "derive_camera_names",
    "read_calibration",
    "read_camera",
    "read_cameras",
    "require_replaceable",
    "write_calibration",
]
