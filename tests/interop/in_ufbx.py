"""Loads an FBX file strictly with ufbx, and prints each bone's position in metres at COUNT times, RATE a second."""

import gc
import json
import os
import sys

import ufbx

gc.disable()  # the binding crashes when its objects are collected
path, rate, count = sys.argv[1], float(sys.argv[2]), int(sys.argv[3])
scene = ufbx.load_file(path, strict=True)
assert not len(scene.metadata.warnings)
scenes = [ufbx.evaluate_scene(scene, scene.anim, frame / rate) for frame in range(count)]
poses = [
    {node.name: [scene.settings.unit_meters * x for x in node.node_to_world.c3] for node in posed.nodes if node.bone}
    for posed in scenes
]
print(
    json.dumps({"poses": poses, "rate": scene.settings.frames_per_second, "skins": len(scene.skin_deformers)}),
    flush=True,
)
os._exit(0)  # the binding can crash while it frees its scenes
