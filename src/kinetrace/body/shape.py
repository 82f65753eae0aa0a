"""A body's proportions, as (J, 3) offsets of `BODY` joints in their parents' segments."""

import numpy as np

from kinetrace.core.skeleton import BODY, STATURE

# Metres forward, left and up, for a person of `STATURE`; the right side mirrors the left.
_STANDARD = {
    "pelvis": (0, 0, 0),
    "spine": (0, 0, 0.32),
    "thorax": (0, 0, 0.115),
    "neck": (0, 0, 0.097),
    "head": (0, 0, 0.097),
    "shoulder": (0, 0.17, 0.065),
    "elbow": (0, 0, -0.28),
    "wrist": (0, 0, -0.25),
    "hand": (0, 0, -0.085),
    "hip": (0, 0.088, 0),
    "knee": (0, 0, -0.405),
    "ankle": (0, 0, -0.41),
    "toe": (0.172, 0, -0.053),
    "heel": (-0.06, 0, -0.053),
}
SOLE = 0.02  # metres from the floor up to the heel and toe joints of a flat foot


def standard_offsets(stature: float = STATURE) -> np.ndarray:
    offsets = np.array([_STANDARD[joint.split("_")[-1]] for joint in BODY.joints], float)
    offsets[[joint.startswith("right") for joint in BODY.joints], 1] *= -1
    return offsets * stature / STATURE
