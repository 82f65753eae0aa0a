"""Where each joint of a standard adult lies from its parent, standing with the arms hanging."""

# Metres forward, left and up, for a person of `STATURE`; the right side mirrors the left.
STANDARD = {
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
