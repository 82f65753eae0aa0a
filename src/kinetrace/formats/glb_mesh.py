"""`person<ID>_mesh.glb`: the same armature and motion as `glb`, inside a human mesh."""

from pathlib import Path

from kinetrace.body.mesh import human
from kinetrace.core.capture import Capture
from kinetrace.core.options import Progress
from kinetrace.formats.glb import write_figures


def write(capture: Capture, folder: Path, progress: Progress) -> list[str]:
    notes = write_figures(capture, folder, progress, "Fitting the mesh (slow the first time)", human, "_mesh.glb")
    if capture.people:
        notes.append("The mesh has the person's bone lengths and pose. Its build and face are Anny's average adult.")
    return notes
