"""Writes `person<ID>_mesh.glb`: the armature and motion of `glb`, skinned with a human mesh.

The mesh has the person's bone lengths and pose. Its body shape and face are those of Anny's average adult.
"""

from dataclasses import replace
from pathlib import Path

from kinetrace.body.skinning.mesh import build_human_mesh
from kinetrace.core.capture import CaptureData
from kinetrace.core.options import DEFAULT_ANIMATION, AnimationOptions, Progress
from kinetrace.formats.animation.glb import build_documents


def write(
    capture: CaptureData, folder: Path, progress: Progress, options: AnimationOptions = DEFAULT_ANIMATION
) -> list[str]:
    notes, stage = [], "Fitting the mesh (slow the first time)"
    for clip, document in build_documents(capture, stage, progress, replace(options, character=None), build_human_mesh):
        (folder / f"{clip.name}_mesh.glb").write_bytes(document.to_bytes())
        notes += clip.notes(f"{clip.name}_mesh.glb")
    return notes
