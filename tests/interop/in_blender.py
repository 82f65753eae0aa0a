"""Run by Blender's Python: imports each file with default settings, and saves the resulting poses beside it.

The arguments are FILE RATE FIRST COUNT, repeated: COUNT poses are sampled at RATE frames/s, from FIRST seconds. A BVH
is also exported again, as `.again.bvh`.
"""

import json
import sys
from pathlib import Path

import bpy


def sample(path, rate, first, count):
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    if path.suffix == ".bvh":
        bpy.ops.import_anim.bvh(filepath=str(path))
        bpy.ops.export_anim.bvh(filepath=str(path.with_suffix(".again.bvh")), frame_start=1, frame_end=count)
        frames = [1 + index for index in range(count)]
    elif path.suffix == ".fbx":
        bpy.ops.import_scene.fbx(filepath=str(path))
        frames = [1 + (first + index / rate) * scene.render.fps for index in range(count)]
    else:
        bpy.ops.import_scene.gltf(filepath=str(path))
        frames = [(first + index / rate) * scene.render.fps for index in range(count)]
    (armature,) = (item for item in scene.objects if item.type == "ARMATURE")
    skins = [item for item in scene.objects if any(modifier.type == "ARMATURE" for modifier in item.modifiers)]

    poses = []
    for frame in frames:
        scene.frame_set(int(frame), subframe=frame % 1)
        pose = {bone.name: list(armature.matrix_world @ bone.head) for bone in armature.pose.bones}
        for bone in armature.pose.bones:  # a BVH's End Site becomes its bone's tail
            pose.setdefault(bone.name.removesuffix("Base") + "_End", list(armature.matrix_world @ bone.tail))
        poses.append(pose)
    graph = bpy.context.evaluated_depsgraph_get()
    vertices = [list(skin.matrix_world @ v.co) for skin in skins for v in skin.evaluated_get(graph).data.vertices]
    return {"poses": poses, "last_skin": vertices}


for name, rate, first, count in zip(*[iter(sys.argv[1:])] * 4, strict=True):
    Path(f"{name}.json").write_text(json.dumps(sample(Path(name), float(rate), float(first), int(count))))
