"""Writes `person<ID>_mesh.glb`: the armature and motion of `glb`, skinned with a human mesh.

The mesh has the person's bone lengths and pose. Its body shape and face are those of Anny's average adult.
"""

from pathlib import Path

from kinetrace.body.skinning.mesh import build_human_mesh
from kinetrace.core.capture import CaptureData
from kinetrace.core.options import Progress
from kinetrace.formats.animation.glb import write_skinned


def write(capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
    return write_skinned(
        capture, folder, progress, "Fitting the mesh (slow the first time)", build_human_mesh, "_mesh.glb"
    )
