"""Run by Blender's Python: imports each file with default settings, and saves some frames of it beside it.

For each frame, that is the bones' heads, the meshes' bounds, and the heads as pixels of a camera of 1280 by 720.
"""

import json
import sys
from pathlib import Path

import bpy
import numpy as np
from bpy_extras.object_utils import world_to_camera_view


def describe(scene):
    rigs = [item for item in scene.objects if item.type == "ARMATURE"]
    heads = [(bone.name, rig.matrix_world @ bone.head) for rig in rigs for bone in rig.pose.bones]
    cameras, graph = [item for item in scene.objects if item.type == "CAMERA"], bpy.context.evaluated_depsgraph_get()
    seen = [(name, world_to_camera_view(scene, camera, head)) for camera in cameras for name, head in heads]
    skins = [item for item in scene.objects if any(modifier.type == "ARMATURE" for modifier in item.modifiers)]
    vertices = np.array([skin.matrix_world @ v.co for skin in skins for v in skin.evaluated_get(graph).data.vertices])
    return {
        "heads": [(name, list(head)) for name, head in heads],
        "pixels": [(name, [1280 * x, 720 * (1 - y)]) for name, (x, y, _) in seen],
        "bounds": [vertices.min(axis=0).tolist(), vertices.max(axis=0).tolist()],
    }


frames = json.loads(sys.argv[1])
for name in sys.argv[2:]:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene, is_fbx = bpy.context.scene, name.endswith(".fbx")
    scene.render.resolution_x, scene.render.resolution_y = 1280, 720
    (bpy.ops.import_scene.fbx if is_fbx else bpy.ops.import_scene.gltf)(filepath=name)
    results = []
    for frame in frames:
        scene.frame_set(frame + is_fbx)
        results.append(describe(scene))
    Path(f"{name}.json").write_text(json.dumps(results))
