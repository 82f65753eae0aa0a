"""C3D, the binary marker file of motion laboratories. Ours are in millimetres, with Z up."""

import warnings
from pathlib import Path

import c3d
import numpy as np

from kinetrace.core.capture import Capture
from kinetrace.core.options import Progress
from kinetrace.core.recording import Recording
from kinetrace.formats.c3d_points import LAST_SHORT_FRAME, read_points
from kinetrace.formats.fixed_rate import Sampled, sampled_people
from kinetrace.formats.marker_files import as_recording
from kinetrace.formats.markers import MARKERS, marker_positions, travel_notes


def write(capture: Capture, folder: Path, progress: Progress) -> list[str]:
    notes = []
    for person, sampled in sampled_people(capture, "Writing C3D", progress):
        path = folder / f"person{person.id}.c3d"
        # The number of the first frame is all that keeps people on one clock, and the header has 16 bits for it.
        skipped = round(sampled.times[0] * sampled.rate)
        if skipped and not 0 < skipped < LAST_SHORT_FRAME - len(sampled.times):
            notes.append(f"{path.name}: its frame 1 is at {sampled.times[0]:.3f} s of the recording.")
            skipped = 0
        if len(sampled.times) > LAST_SHORT_FRAME:
            notes.append(f"{path.name}: some programs read only the first {LAST_SHORT_FRAME:,} frames of a C3D file.")
        _write_file(path, sampled, skipped)
        notes += travel_notes(person, path.name)
    return notes


def _write_file(path: Path, sampled: Sampled, skipped: int) -> None:
    positions = 1000 * marker_positions(sampled)
    points = np.zeros((*positions.shape[:2], 5), np.float32)  # x, y, z, a residual that is -1 if missing, and cameras
    points[..., :3], points[..., 3] = positions, np.where(np.isnan(positions[..., 0]), -1, 0)
    writer, no_analog = c3d.Writer(point_rate=sampled.rate, point_units="mm"), np.empty(0)
    writer.set_point_labels(list(MARKERS))
    writer.set_screen_axis("+X", "+Z")
    writer.set_start_frame(skipped + 1)
    writer.add_frames([(frame, no_analog) for frame in points])
    with path.open("wb") as file, warnings.catch_warnings(action="ignore"):  # it misses the analog channels
        writer.write(file)


def read(path: Path, fps: float | None) -> Recording:
    """`fps` replaces the file's own rate."""
    return as_recording(read_points(path, fps))
