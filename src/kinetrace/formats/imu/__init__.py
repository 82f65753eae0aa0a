"""Body-worn IMUs' files. Each maker's module has `parse(path, rows)`, which gives nothing for another's file."""

from kinetrace.formats.imu.readers import read_sensors

__all__ = ["read_sensors"]
