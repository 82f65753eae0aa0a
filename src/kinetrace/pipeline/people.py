# ruff: noqa: F401
import numpy as np

from kinetrace.body.people import measure_stature
from kinetrace.core.motion import Motion, State
from kinetrace.pipeline.inputs import load_sensor_fusion
from kinetrace.pipeline.single_view import people_from_keypoints, people_from_motions


def measure_quality(motion: Motion, frames: int) -> dict[str, float]:
    quality = {f"share_{state.name.lower()}": float(np.mean(motion.states == state)) for state in State}
    return quality | {"share_of_frames": len(motion.frames) / frames, "stature_m": measure_stature(motion)}
