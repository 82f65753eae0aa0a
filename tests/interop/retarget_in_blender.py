"""Run by Blender's Python: retargets a clip with the manual's script, and saves the rig's joints as JSON.

The arguments are the clip's file, at 24 frames/s, its first frame and its number of frames. The rig is like an imported
Mixamo rig: in a T-pose, in centimetres with Y up under a scaled and rotated object, with its own proportions and bone
rolls.
"""

import json
import math
import sys
from pathlib import Path

import bpy
from mathutils import Vector

path, first, count = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
TRUNK = {"Hips": 104, "Spine": 114, "Spine1": 124, "Spine2": 134, "Neck": 150, "Head": 160}
ARM = {"Shoulder": (6, 144, 0), "Arm": (18, 144, 0), "ForeArm": (42, 144, 0), "Hand": (70, 144, 0)}
LEG = {"UpLeg": (9, 98, 0), "Leg": (9, 52, 0), "Foot": (9, 8, 0), "ToeBase": (9, 1, 13)}


def chain(bones, heads, parent):
    places = [Vector(place) for place in heads.values()]
    for name, head, tail in zip(heads, places, [*places[1:], 1.5 * places[-1] - 0.5 * places[-2]], strict=True):
        bone = bones.new(f"mixamorig:{name}")
        bone.head, bone.tail, bone.roll, bone.parent = head, tail, len(bones), bones.get(f"mixamorig:{parent}")
        parent = name


bpy.ops.wm.read_factory_settings(use_empty=True)
(bpy.ops.import_anim.bvh if path.suffix == ".bvh" else bpy.ops.import_scene.gltf)(filepath=str(path))
(clip,) = (item for item in bpy.context.scene.objects if item.type == "ARMATURE")
bpy.ops.object.armature_add(rotation=(math.pi / 2, 0, 0), enter_editmode=True)
rig, bones = bpy.context.object, bpy.context.object.data.edit_bones
rig.scale = (0.01,) * 3
bones.remove(bones[0])
chain(bones, {name: (0, height, 0) for name, height in TRUNK.items()}, None)
for side, sign in (("Left", 1), ("Right", -1)):
    for limb, parent in ((ARM, "Spine2"), (LEG, "Hips")):
        chain(bones, {side + name: (sign * x, y, z) for name, (x, y, z) in limb.items()}, parent)
bpy.ops.object.mode_set(mode="OBJECT")

source = Path(__file__).parents[2].joinpath("docs/guides/animators.md").read_text(encoding="utf-8")
for item in bpy.context.scene.objects:
    item.select_set(item in (clip, rig))
bpy.context.view_layer.objects.active = rig
exec(source.split("```python\n")[1].split("```")[0], {})

poses = []
for frame in range(first, first + count):
    bpy.context.scene.frame_set(frame)
    poses.append({bone.name.split(":")[1]: list(rig.matrix_world @ bone.head) for bone in rig.pose.bones})
Path(f"{path}.json").write_text(json.dumps(poses))
