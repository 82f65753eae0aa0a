"""Places virtual markers on a fitted body, for the TRC and C3D writers."""

from dataclasses import dataclass

import numpy as np

from kinetrace.core.capture import Person
from kinetrace.core.skeleton import BODY, SIDES, both_sides
from kinetrace.formats.resample import ResampledMotion

# Distances in Pose2Sim's unscaled OpenSim model, from the midpoint of the hips.
_SHOULDER_HEIGHT_M = 0.5137
_HIP_MARKER_LATERAL_M = 0.1054
_SHOULDER_MARKER_POSTERIOR_M = 0.038
_MAX_SHOULDER_SETBACK_M = 0.12


@dataclass(frozen=True)
class VirtualMarker:
    """A point `offset` metres forward, left and up from a joint, in a body of the model's size.

    The offset rotates with the joint's own segment, unless `segment` names another. The marker is present whenever the
    joint is observed.
    """

    joint: str
    offset: tuple[float, float, float] = (0.0, 0.0, 0.0)
    segment: str | None = None


def _mirror(markers: dict[str, VirtualMarker]) -> dict[str, VirtualMarker]:
    """Returns left-side markers together with their mirror images. In a segment's name, `*` stands for the side."""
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
# These add the joints that the model's set lacks, so that a file holds the whole skeleton. OpenSim ignores them.
MARKERS = (
    MODEL_MARKERS
    | {f"{joint.title()}JC": VirtualMarker(joint) for joint in ("spine", "thorax", "neck", "head")}
    | _mirror({"HJC": VirtualMarker("hip"), "SJC": VirtualMarker("shoulder"), "Hand": VirtualMarker("hand")})
)


def model_scale(offsets: np.ndarray) -> float:
    """Returns the trunk's size as a multiple of the model's, given the (J, 3) offsets of `BODY`."""
    return float(offsets[BODY.indices(("spine", "thorax", "left_shoulder")), 2].sum() / _SHOULDER_HEIGHT_M)


def marker_positions(resampled: ResampledMotion) -> np.ndarray:
    """Returns the (N, M, 3) positions of `MARKERS` in metres, with Z up; NaN where a marker is not observed."""
    joints = BODY.indices(marker.joint for marker in MARKERS.values())
    segments = BODY.indices(marker.segment or marker.joint for marker in MARKERS.values())
    marker_offsets = np.einsum("nmij,mj->nmi", resampled.rotations[:, segments], _marker_offsets(resampled))
    return np.where(resampled.observed[:, joints, None], resampled.positions[:, joints] + marker_offsets, np.nan)


def _marker_offsets(resampled: ResampledMotion) -> np.ndarray:
    """Returns each marker's (M, 3) offset from its joint in metres, scaled for this body."""
    scale = model_scale(resampled.offsets)
    marker_offsets = {name: scale * np.array(marker.offset) for name, marker in MARKERS.items()}
    # OpenSim scales the whole pelvis by its width. A pelvis too small for the trunk would raise the hips and extend the
    # knees.
    for name, sign in (("LHip", 1), ("RHip", -1)):
        marker_offsets[name][1] = (
            sign * scale * _HIP_MARKER_LATERAL_M - resampled.offsets[BODY.index(MARKERS[name].joint), 1]
        )
    # No marker measures pelvic tilt, so OpenSim infers it from the line between the hip and shoulder markers. That line
    # must lean back from our pelvis as it does from the model's, or the difference is added to hip flexion.
    pelvis = BODY.index("pelvis")
    trunk = resampled.positions[:, BODY.indices(both_sides("shoulder"))].mean(axis=1) - resampled.positions[:, pelvis]
    shoulders_forward = np.sum(trunk * resampled.rotations[:, pelvis, :, 0], axis=1).mean()
    setback = np.clip(shoulders_forward + scale * _SHOULDER_MARKER_POSTERIOR_M, 0, scale * _MAX_SHOULDER_SETBACK_M)
    marker_offsets["LShoulder"][0] = marker_offsets["RShoulder"][0] = -setback
    return np.array(list(marker_offsets.values()))


def travel_notes(person: Person, filename: str) -> list[str]:
    unknown = person.motion.origin == "pelvis"
    return [f"{filename}: the person's travel is unknown, so the pelvis stays in one place."] if unknown else []
