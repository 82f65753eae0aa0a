"""Files of body-worn IMUs. `read_sensors` reads a file or a folder, and `plain.write` writes our own CSV.

Each manufacturer's module has `parse(path, rows)`, which returns an empty list for a file in another format.
"""

from kinetrace.formats.imu.readers import read_sensors

__all__ = ["read_sensors"]
