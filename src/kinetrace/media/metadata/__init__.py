"""Reads what the camera wrote into a file: `focal_length.focal_length_px` and `dates.recording_interval`."""
