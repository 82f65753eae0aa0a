"""A tiny motion dataset, and recipes that train a lifter on it in seconds."""

from dataclasses import replace

import numpy as np

from kinetrace.core.skeleton import BODY
from kinetrace.train.lifters.recipe import named
from kinetrace.train.schedule import Schedule
from support.bodies import walking_poses

TIMES = np.arange(150) / 30
TRUTH = walking_poses(TIMES)


def quick_recipe(name, steps=150, **changes):
    schedule = Schedule(steps, learning_rate=0.01)
    return replace(named(name), channels=64, depth=0, batch=24, targets=3, schedule=schedule, **changes)


def write_walks(folder):
    """Writes three walks in our CMU format: millimetres about a root above the hips, delta-coded, no heels."""
    (folder / "cmu").mkdir()
    (folder / "index.csv").write_text("subject,clip,split\n1,a,train\n1,b,train\n1,c,val\n")
    names = [joint for joint in BODY.joints if "heel" not in joint]
    world = 1000 * (
        np.concatenate([walking_poses(TIMES, heading) for heading in (0, 1, 2)])[:, BODY.indices(names)] + [0, 0, 0.9]
    )
    root = world[:, 0] + [0, 0, 100]
    relative = (world - root[:, None]).round().astype(np.int16)
    relative[:, 0] = 0
    arrays = {"root": root, "joints_delta": np.diff(relative, axis=0, prepend=0), "bounds": [0, 150, 300, 450]}
    np.savez(folder / "cmu" / "001.npz", clips=["a", "b", "c"], source_fps=[120] * 3, joint_names=names, **arrays)
    return folder
