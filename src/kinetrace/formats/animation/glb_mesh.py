"""`person<ID>_mesh.glb`: the same armature and motion as `glb`, inside a human mesh."""

from pathlib import Path

from kinetrace.body.skinning.mesh import build_human_mesh
from kinetrace.core.capture import CaptureData
from kinetrace.core.options import Progress
from kinetrace.formats.animation.glb import write_skinned


def write(capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
    notes = write_skinned(
        capture, folder, progress, "Fitting the mesh (slow the first time)", build_human_mesh, "_mesh.glb"
    )
    if capture.people:
        notes.append("The mesh has the person's bone lengths and pose. Its build and face are Anny's average adult.")
    return notes
