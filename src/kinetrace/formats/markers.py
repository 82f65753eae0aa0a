"""The virtual markers of a fitted body, as TRC and C3D files hold them."""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.capture import Person
from kinetrace.core.skeleton import BODY, SIDES, both_sides
from kinetrace.formats.fixed_rate import Sampled

# Metres in Pose2Sim's unscaled OpenSim model, from the point between the hips.
_SHOULDER_HEIGHT = 0.5137
_HIP_MARKER_OUT = 0.1054
_SHOULDER_MARKER_BACK = 0.038
_MOST_SETBACK = 0.12


@dataclass(frozen=True)
class Marker:
    """A point `shift` metres forward, left and up from a joint, in a body of the model's size.

    The shift turns with the joint's own segment, unless `segment` names another. It is seen when the joint is.
    """

    joint: str
    shift: tuple[float, float, float] = (0.0, 0.0, 0.0)
    segment: str | None = None


def _mirrored(markers: dict[str, Marker]) -> dict[str, Marker]:
    """Markers given for the left, and their mirror images. In a segment's name, `*` stands for the side."""
    both = {}
    for name, marker in markers.items():
        forward, left, up = marker.shift
        for side, sign in zip(SIDES, (1, -1), strict=True):
            segment = marker.segment and marker.segment.replace("*", f"{side}_")
            both[side[0].upper() + name] = Marker(f"{side}_{marker.joint}", (forward, sign * left, up), segment)
    return both


# Pose2Sim's HALPE_26 set. The model's hip and shoulder markers are not at its joint centres, so ours are not either.
MODEL_MARKERS = {
    "Hip": Marker("pelvis", (0.011, 0, -0.0152)),
    "Neck": Marker("thorax", (-0.03, 0, 0.145)),
    "Head": Marker("head", (-0.01, 0, 0.188)),
    "Nose": Marker("head", (0.098, 0, 0.04)),
} | _mirrored(
    {
        "Shoulder": Marker("shoulder", segment="thorax"),
        "Elbow": Marker("elbow"),
        "Wrist": Marker("wrist"),
        "Hip": Marker("hip", (0.011, 0, -0.0152), "pelvis"),
        "Knee": Marker("knee"),
        "Ankle": Marker("ankle"),
        "BigToe": Marker("toe"),
        "SmallToe": Marker("toe", (-0.038, 0.044, 0), "*ankle"),
        "Heel": Marker("heel"),
    }
)
# With the joints that the model's set lacks, a file holds the whole skeleton. OpenSim passes over these.
MARKERS = (
    MODEL_MARKERS
    | {f"{joint.title()}JC": Marker(joint) for joint in ("spine", "thorax", "neck", "head")}
    | _mirrored({"HJC": Marker("hip"), "SJC": Marker("shoulder"), "Hand": Marker("hand")})
)


def model_scale(offsets: np.ndarray) -> float:
    """The size of the trunk as a multiple of the model's, from (J, 3) `BODY` offsets."""
    return float(offsets[BODY.indices(("spine", "thorax", "left_shoulder")), 2].sum() / _SHOULDER_HEIGHT)


def marker_positions(sampled: Sampled) -> np.ndarray:
    """(N, M, 3) metres of `MARKERS`, Z up; NaN where unseen."""
    joints = BODY.indices(marker.joint for marker in MARKERS.values())
    segments = BODY.indices(marker.segment or marker.joint for marker in MARKERS.values())
    shifts = np.einsum("nmij,mj->nmi", sampled.rotations[:, segments], _shifts(sampled))
    return np.where(sampled.seen[:, joints, None], sampled.positions[:, joints] + shifts, np.nan)


def _shifts(sampled: Sampled) -> np.ndarray:
    """(M, 3) metres from each marker's joint, for this body."""
    scale = model_scale(sampled.offsets)
    shifts = {name: scale * np.array(marker.shift) for name, marker in MARKERS.items()}
    # OpenSim sizes the whole pelvis by its width. One too small for the trunk would lift the hips and unbend the knees.
    for name, sign in (("LHip", 1), ("RHip", -1)):
        shifts[name][1] = sign * scale * _HIP_MARKER_OUT - sampled.offsets[BODY.index(MARKERS[name].joint), 1]
    # No marker shows the tilt of the pelvis: OpenSim takes it from the line between hip and shoulder markers. So that
    # line must lean back from our pelvis as it does from the model's, or the difference is added to hip flexion.
    pelvis = BODY.index("pelvis")
    trunk = sampled.positions[:, BODY.indices(both_sides("shoulder"))].mean(axis=1) - sampled.positions[:, pelvis]
    ahead = np.sum(trunk * sampled.rotations[:, pelvis, :, 0], axis=1).mean()
    setback = np.clip(ahead + scale * _SHOULDER_MARKER_BACK, 0, scale * _MOST_SETBACK)
    shifts["LShoulder"][0] = shifts["RShoulder"][0] = -setback
    return np.array(list(shifts.values()))


def travel_notes(person: Person, filename: str) -> list[str]:
    unknown = person.motion.origin == "pelvis"
    return [f"{filename}: travel is unknown, so the pelvis stays over the origin."] if unknown else []
