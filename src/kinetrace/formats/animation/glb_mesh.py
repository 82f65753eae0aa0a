"""Writes `person<ID>_mesh.glb`: the armature and motion of `glb`, skinned with a human mesh.

The mesh has the person's bone lengths and pose, and the build of their silhouettes. Its face is that of Anny's adults.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kinetrace.body.skinning.armature import SkinnedMesh
from kinetrace.body.skinning.mesh import build_human_mesh, sample_builds
from kinetrace.body.skinning.silhouette_fit import SilhouetteFitConfig, fit_build
from kinetrace.core.capture import CaptureData
from kinetrace.core.errors import KinetraceError
from kinetrace.core.options import DEFAULT_ANIMATION, AnimationOptions, Progress
from kinetrace.formats.animation.clips import AnimationClip, build_clips
from kinetrace.formats.animation.figures import FigureAssembler
from kinetrace.formats.animation.silhouettes import pose_masks, read_masks


def write(
    capture: CaptureData, folder: Path, progress: Progress, options: AnimationOptions = DEFAULT_ANIMATION
) -> list[str]:
    notes = []
    for clip, mesh in fit_meshes(capture, progress):
        assembler = FigureAssembler(clip.name, replace(options, character=None))
        assembler.add_figure(clip, surfaces=[mesh])
        (folder / f"{clip.name}_mesh.glb").write_bytes(assembler.document.to_bytes())
        notes += clip.notes(f"{clip.name}_mesh.glb")
    return notes


def fit_meshes(capture: CaptureData, progress: Progress) -> Iterator[tuple[AnimationClip, SkinnedMesh]]:
    """Yields each person's clip and mesh. Where the build could not be fitted, the clip's caveats say why."""
    cause = "no image shows the whole person clearly, at a known place"
    try:
        masks = {f"person{id_}": own for id_, own in read_masks(capture, progress).items()}
    except KinetraceError as error:
        masks, cause = {}, f"the images could not be read ({str(error).removesuffix('.')})"
    for clip in build_clips(capture, "Fitting the mesh (slow the first time)", progress):
        (mesh,), count = build_human_mesh(clip.rest), 0
        if silhouettes := pose_masks(capture, clip, masks.get(clip.name, ())):
            mesh, count = fit_build(mesh, clip.rest, sample_builds(clip.rest), silhouettes, SilhouetteFitConfig())
        caveats = () if count else (f"the build is an average adult's, because {cause}",)
        yield replace(clip, caveats=(*clip.caveats, *caveats)), mesh
