"""Camera calibration files, with one module for each format.

`read_calibration` returns the cameras for a set of views, `read_camera` the camera for one view, and `read_cameras`
every camera in a file. `write_calibration` writes the TOML of Anipose and Pose2Sim. `readers` is the table of formats.
"""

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
