"""Writes `person<ID>.glb`: binary glTF 2.0 with an animated mannequin, or with the user's character."""

from collections.abc import Iterator
from pathlib import Path

from kinetrace.core.capture import CaptureData
from kinetrace.core.options import DEFAULT_ANIMATION, AnimationOptions, Progress
from kinetrace.formats.animation.clips import AnimationClip, build_clips
from kinetrace.formats.animation.figures import FigureAssembler
from kinetrace.formats.animation.gltf_document import GltfDocument


def write(
    capture: CaptureData, folder: Path, progress: Progress, options: AnimationOptions = DEFAULT_ANIMATION
) -> list[str]:
    notes = []
    for clip, document in build_documents(capture, "Writing GLB", progress, options):
        (folder / f"{clip.name}.glb").write_bytes(document.to_bytes())
        notes += clip.notes(f"{clip.name}.glb")
    return notes


def build_documents(
    capture: CaptureData, stage: str, progress: Progress, options: AnimationOptions
) -> Iterator[tuple[AnimationClip, GltfDocument]]:
    """Yields a document for each person."""
    for clip in build_clips(capture, stage, progress):
        assembler = FigureAssembler(clip.name, options)
        assembler.add_figure(clip)
        yield clip, assembler.document
