"""A camera, a stream or a playing file, one frame at a time, with nothing taken from later frames."""
