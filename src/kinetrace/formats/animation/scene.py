"""Writes `scene.glb` and `scene.fbx`: everyone and the cameras, in one world and on one clock."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from kinetrace.body.skinning.armature import TO_Y_UP
from kinetrace.core.camera import Camera, CameraPath
from kinetrace.core.capture import CaptureData, View
from kinetrace.core.options import DEFAULT_ANIMATION, AnimationOptions, Progress
from kinetrace.formats.animation.clips import build_clips, start_time
from kinetrace.formats.animation.fbx import encode_fbx, mesh_notes
from kinetrace.formats.animation.figures import FigureAssembler, gltf_quaternions
from kinetrace.formats.animation.gltf_document import POINTER_EXTENSION

_FILENAMES = ("scene.glb", "scene.fbx")
_FROM_GLTF_CAMERA = np.diag([1.0, -1, -1])  # a glTF camera looks along -Z with Y up; ours along +Z with Y down
_NEAR_M, _FAR_M = 0.05, 1000.0
_MAX_UNNOTED_ERROR_PX = 2.0


def write(
    capture: CaptureData, folder: Path, progress: Progress, options: AnimationOptions = DEFAULT_ANIMATION
) -> list[str]:
    assembler, rates, caveats = FigureAssembler("scene", replace(options, in_place=False)), [], []
    for clip in build_clips(capture, "Writing the scene", progress):
        assembler.add_figure(clip, life_size=True)
        rates.append(clip.rate)
        caveats += [f"for {clip.name}, {caveat}" for caveat in clip.caveats]
    if not rates:
        return []
    for number, view in enumerate(capture.views, start=1):
        if view.camera and view.used:
            name = "camera" if len(capture.views) == 1 else f"camera{number}"
            _add_camera(assembler, name, view, view.camera, start_time(capture))
            caveats += _camera_caveats(name, view, view.camera)
    if any(person.motion.origin == "pelvis" for person in capture.people) and assembler.document["cameras"]:
        caveats.append("a figure that stays in place does not line up with the footage through the camera")
    glb, fbx = _FILENAMES
    (folder / glb).write_bytes(assembler.document.to_bytes())
    (folder / fbx).write_bytes(encode_fbx(assembler.document, rates[0], keep_groups=True))
    notes = [f"{name}: {caveat}." for name in _FILENAMES for caveat in caveats]
    return notes + mesh_notes(assembler.document, fbx)


def _add_camera(assembler: FigureAssembler, name: str, view: View, camera: Camera, start: float) -> None:
    """glTF has no principal point, so that goes into the camera's extras, from which the FBX file takes it."""
    document, (width, height) = assembler.document, camera.size
    path = view.camera_path or CameraPath(camera.rotation[None], camera.centre[None], np.ones(1), np.ones(1, bool))
    positions = path.centres @ TO_Y_UP.T
    rotations = gltf_quaternions(TO_Y_UP @ path.rotations.mT @ _FROM_GLTF_CAMERA)
    fields_of_view = 2 * np.arctan(height / 2 / (camera.matrix[1, 1] * path.zoom))
    lens = {"yfov": float(fields_of_view[0]), "aspectRatio": width / height, "znear": _NEAR_M, "zfar": _FAR_M}
    extras = {"size_px": [int(width), int(height)], "principal_point_px": camera.matrix[:2, 2].tolist()}
    index = document.add("cameras", {"name": name, "type": "perspective", "perspective": lens, "extras": extras})
    pose = {"translation": positions[0].tolist(), "rotation": rotations[0].tolist()}
    node = document.add("nodes", {"name": name, "camera": index} | pose)
    document.top_nodes.append(node)
    if not view.camera_path:
        return
    times = document.add_accessor(view.times + view.clock_offset - start, bounds=True)
    assembler.add_track(node, "translation", times, positions)
    assembler.add_track(node, "rotation", times, rotations)
    if np.ptp(path.zoom):
        pointer = {POINTER_EXTENSION: {"pointer": f"/cameras/{index}/perspective/yfov"}}
        assembler.add_channel({"path": "pointer", "extensions": pointer}, times, fields_of_view)
        document.root["extensionsUsed"] = sorted({*document.root.get("extensionsUsed", ()), POINTER_EXTENSION})


def _camera_caveats(name: str, view: View, camera: Camera) -> list[str]:
    caveats, corners = [], np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]]) * camera.size
    if not np.abs(camera.undistort(corners) - corners).max() <= _MAX_UNNOTED_ERROR_PX:
        caveats.append(f"{name} has no lens distortion, so undistort the footage before laying the scene over it")
    if np.abs(camera.matrix[:2, 2] - corners[-1] / 2).max() > _MAX_UNNOTED_ERROR_PX:
        caveats.append(f"the principal point of {name} is off centre, which only the FBX file can hold")
    if view.camera_path and (lost := int((~view.camera_path.tracked).sum())):
        caveats.append(f"{name} could not be tracked in {lost} of {len(view.frames)} frames, which are interpolated")
    return caveats
