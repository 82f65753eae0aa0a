"""`person<ID>.bvh`: Biovision hierarchy, in metres and degrees, Y up."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kinetrace.body.armature import ARMATURE, children
from kinetrace.core.capture import Capture
from kinetrace.core.geometry import unbroken_zxy_angles
from kinetrace.core.options import Progress
from kinetrace.formats.bvh_reader import read
from kinetrace.formats.takes import Take, takes

__all__ = ["read", "write"]

_ROTATION = "Zrotation Xrotation Yrotation"
_BLENDER_RATE = 24  # of a new scene


def write(capture: Capture, folder: Path, progress: Progress) -> list[str]:
    notes, rate = [], None
    for take in takes(capture, "Writing BVH", progress):
        path, rate = folder / f"{take.name}.bvh", take.rate
        _write_take(take, path)
        notes += take.notes(path.name)
        if late := round(take.times[0] * take.rate):
            notes.append(f"{path.name} begins {late} frames in: to keep it in step, set Start Frame to {late + 1}.")
        if len(take.times) == 1:
            rate = None
    if rate and rate != _BLENDER_RATE:
        notes.append(f"In Blender's BVH import, tick Update Scene FPS, or the {rate:.5g} frames/s are ignored.")
    return notes


def _write_take(take: Take, path: Path) -> None:
    moving = [bone for bone in range(len(ARMATURE)) if children(bone)]
    angles = np.degrees(np.hstack([unbroken_zxy_angles(take.turns[:, bone]) for bone in moving]))
    header = ["HIERARCHY", *_hierarchy(take.rest.offsets, 0), "MOTION"]
    header += [f"Frames: {len(take.times)}", f"Frame Time: {1 / take.rate:.10f}"]
    with path.open("w", encoding="ascii", newline="") as file:
        file.write("\n".join(header) + "\n")
        np.savetxt(file, np.hstack([take.path, angles]).round(5) + 0.0, fmt="%.5f")  # adding 0 turns -0 into 0


def _hierarchy(offsets: np.ndarray, bone: int) -> Iterator[str]:
    name, below = ARMATURE.joints[bone], children(bone)
    yield "End Site" if not below else f"JOINT {name}" if bone else f"ROOT {name}"
    yield "{"
    # The root's is zero, since some programs add it to the position channels and others replace it with them.
    yield "\tOFFSET {:.6f} {:.6f} {:.6f}".format(*offsets[bone].round(6) + 0.0)
    if below:
        yield f"\tCHANNELS 3 {_ROTATION}" if bone else f"\tCHANNELS 6 Xposition Yposition Zposition {_ROTATION}"
    yield from (f"\t{line}" for child in below for line in _hierarchy(offsets, child))
    yield "}"
