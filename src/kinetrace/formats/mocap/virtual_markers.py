"""The virtual markers of a fitted body, as TRC and C3D files hold them."""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.capture import Person
from kinetrace.core.skeleton import BODY, SIDES, both_sides
from kinetrace.formats.resample import ResampledMotion

# Metres in Pose2Sim's unscaled OpenSim model, from the point between the hips.
_SHOULDER_HEIGHT_M = 0.5137
_HIP_MARKER_LATERAL_M = 0.1054
_SHOULDER_MARKER_POSTERIOR_M = 0.038
_MAX_SHOULDER_SETBACK_M = 0.12


@dataclass(frozen=True)
class VirtualMarker:
    """A point `shift` metres forward, left and up from a joint, in a body of the model's size.

    The shift turns with the joint's own segment, unless `segment` names another. It is seen when the joint is.
    """

    joint: str
    offset: tuple[float, float, float] = (0.0, 0.0, 0.0)
    segment: str | None = None


def _mirror(markers: dict[str, VirtualMarker]) -> dict[str, VirtualMarker]:
    """Markers given for the left, and their mirror images. In a segment's name, `*` stands for the side."""
    both = {}
    for name, marker in markers.items():
        forward, left, up = marker.offset
        for side, sign in zip(SIDES, (1, -1), strict=True):
            segment = marker.segment and marker.segment.replace("*", f"{side}_")
            both[side[0].upper() + name] = VirtualMarker(f"{side}_{marker.joint}", (forward, sign * left, up), segment)
    return both


# Pose2Sim's HALPE_26 set. The model's hip and shoulder markers are not at its joint centres, so ours are not either.
MODEL_MARKERS = {
    "Hip": VirtualMarker("pelvis", (0.011, 0, -0.0152)),
    "Neck": VirtualMarker("thorax", (-0.03, 0, 0.145)),
    "Head": VirtualMarker("head", (-0.01, 0, 0.188)),
    "Nose": VirtualMarker("head", (0.098, 0, 0.04)),
} | _mirror(
    {
        "Shoulder": VirtualMarker("shoulder", segment="thorax"),
        "Elbow": VirtualMarker("elbow"),
        "Wrist": VirtualMarker("wrist"),
        "Hip": VirtualMarker("hip", (0.011, 0, -0.0152), "pelvis"),
        "Knee": VirtualMarker("knee"),
        "Ankle": VirtualMarker("ankle"),
        "BigToe": VirtualMarker("toe"),
        "SmallToe": VirtualMarker("toe", (-0.038, 0.044, 0), "*ankle"),
        "Heel": VirtualMarker("heel"),
    }
)
# With the joints that the model's set lacks, a file holds the whole skeleton. OpenSim passes over these.
MARKERS = (
    MODEL_MARKERS
    | {f"{joint.title()}JC": VirtualMarker(joint) for joint in ("spine", "thorax", "neck", "head")}
    | _mirror({"HJC": VirtualMarker("hip"), "SJC": VirtualMarker("shoulder"), "Hand": VirtualMarker("hand")})
)


def model_scale(offsets: np.ndarray) -> float:
    """The size of the trunk as a multiple of the model's, from (J, 3) `BODY` offsets."""
    return float(offsets[BODY.indices(("spine", "thorax", "left_shoulder")), 2].sum() / _SHOULDER_HEIGHT_M)


def marker_positions(sampled: ResampledMotion) -> np.ndarray:
    """(N, M, 3) metres of `MARKERS`, Z up; NaN where unseen."""
    joints = BODY.indices(marker.joint for marker in MARKERS.values())
    segments = BODY.indices(marker.segment or marker.joint for marker in MARKERS.values())
    shifts = np.einsum("nmij,mj->nmi", sampled.rotations[:, segments], _marker_offsets(sampled))
    return np.where(sampled.observed[:, joints, None], sampled.positions[:, joints] + shifts, np.nan)


def _marker_offsets(sampled: ResampledMotion) -> np.ndarray:
    """(M, 3) metres from each marker's joint, for this body."""
    scale = model_scale(sampled.offsets)
    shifts = {name: scale * np.array(marker.offset) for name, marker in MARKERS.items()}
    # OpenSim sizes the whole pelvis by its width. One too small for the trunk would lift the hips and unbend the knees.
    for name, sign in (("LHip", 1), ("RHip", -1)):
        shifts[name][1] = sign * scale * _HIP_MARKER_LATERAL_M - sampled.offsets[BODY.index(MARKERS[name].joint), 1]
    # No marker shows the tilt of the pelvis: OpenSim takes it from the line between hip and shoulder markers. So that
    # line must lean back from our pelvis as it does from the model's, or the difference is added to hip flexion.
    pelvis = BODY.index("pelvis")
    trunk = sampled.positions[:, BODY.indices(both_sides("shoulder"))].mean(axis=1) - sampled.positions[:, pelvis]
    ahead = np.sum(trunk * sampled.rotations[:, pelvis, :, 0], axis=1).mean()
    setback = np.clip(ahead + scale * _SHOULDER_MARKER_POSTERIOR_M, 0, scale * _MAX_SHOULDER_SETBACK_M)
    shifts["LShoulder"][0] = shifts["RShoulder"][0] = -setback
    return np.array(list(shifts.values()))


def travel_notes(person: Person, filename: str) -> list[str]:
    unknown = person.motion.origin == "pelvis"
    return [f"{filename}: travel is unknown, so the pelvis stays over the origin."] if unknown else []
