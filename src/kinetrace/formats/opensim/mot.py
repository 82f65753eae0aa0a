"""OpenSim's motion file, with the coordinates of Pose2Sim's model, in the same world as the TRC file."""

from pathlib import Path

import numpy as np

from kinetrace.core.capture import CaptureData, Person
from kinetrace.core.geometry import TO_ISB, unwrapped_zxy_angles
from kinetrace.core.options import Progress
from kinetrace.core.skeleton import BODY, SIDES, both_sides
from kinetrace.formats.mocap.virtual_markers import model_scale, travel_notes
from kinetrace.formats.resample import ResampledMotion, resample_people

MODEL_FILENAME = "Model_Pose2Sim_simple.osim"
_PELVIS_ORIGIN_OFFSET_M = np.array([0.0707, 0.0661, 0])  # metres forward, up and right in the unscaled model
_SUBTALAR_AXIS = np.array([0.787, 0.605])  # its parts along the right foot's forward and up
_NEUTRAL_DEG = {"mtp_angle": 0.0, "pro_sup": 90.0, "wrist_flex": 0.0, "wrist_dev": 0.0}  # degrees; 90 is thumb forward
_ELBOWS = BODY.indices(both_sides("elbow"))
_AXIAL_COORDINATES = {
    "hip_rotation": "hip_rotation",
    "shoulder_rotation": "arm_rot",
    "ankle_inversion": "subtalar_angle",
}


def write(capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
    notes = []
    for person, sampled in resample_people(capture, "Writing MOT", progress):
        path = folder / f"person{person.id}.mot"
        columns = {"time": sampled.times} | _model_coordinates(sampled)
        header = [
            f"Coordinates of {MODEL_FILENAME}",
            "version=1",
            f"nRows={len(sampled.times)}",
            f"nColumns={len(columns)}",
        ]
        header += ["inDegrees=yes", "endheader", "\t".join(columns)]
        with path.open("w", encoding="utf-8", newline="") as file:
            file.write("\n".join(header) + "\n")
            np.savetxt(file, np.column_stack(list(columns.values())), "%.6f", "\t")
        notes += _unobserved_notes(person, sampled, path.name) + travel_notes(person, path.name)
    if capture.people:
        sensed = any(one.motion.sensed is not None and one.motion.sensed[:, _ELBOWS].any() for one in capture.people)
        words = {"pro_sup": " where no sensor is worn"} if sensed else {}
        held = ", ".join(f"{name} {degrees:.0f}{words.get(name, '')}" for name, degrees in _NEUTRAL_DEG.items())
        notes.insert(
            0, f"MOT files are for Pose2Sim's {MODEL_FILENAME}. Never observed, and held neutral (degrees): {held}."
        )
    return notes


def _model_coordinates(sampled: ResampledMotion) -> dict[str, np.ndarray]:
    """(N,) values of each of the model's coordinates: degrees, and metres for the pelvis's position."""
    turned = dict(zip(BODY.joints, (TO_ISB @ sampled.rotations @ TO_ISB.T).swapaxes(0, 1), strict=True))

    def between(parent: str, child: str) -> np.ndarray:
        return unwrapped_zxy_angles(turned[parent].swapaxes(1, 2) @ turned[child])

    def named(names: str, radians: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(names.split(), np.degrees(radians).T, strict=True))

    columns = named("pelvis_tilt pelvis_list pelvis_rotation", unwrapped_zxy_angles(turned["pelvis"]))
    to_origin = _PELVIS_ORIGIN_OFFSET_M * model_scale(sampled.offsets)
    origin = sampled.positions[:, BODY.index("pelvis")] @ TO_ISB.T + turned["pelvis"] @ to_origin
    columns |= dict(zip(("pelvis_tx", "pelvis_ty", "pelvis_tz"), origin.T, strict=True))
    columns |= named("L5_S1_Flex_Ext L5_S1_Lat_Bending L5_S1_axial_rotation", between("pelvis", "thorax"))
    columns |= named("neck_flexion neck_bending neck_rotation", between("thorax", "head"))
    for side, mirror in (("right", np.array([1, 1, 1])), ("left", np.array([1, -1, -1]))):
        hip, knee, ankle, shoulder, elbow = (f"{side}_{part}" for part in ("hip", "knee", "ankle", "shoulder", "elbow"))
        foot = np.degrees(between(knee, ankle)) * mirror
        limbs = named("hip_flexion hip_adduction hip_rotation", between("pelvis", hip) * mirror)
        limbs["knee_angle"] = -np.degrees(between(hip, knee)[:, 0])
        limbs |= {"ankle_angle": foot[:, 0], "subtalar_angle": foot[:, 1:] @ _SUBTALAR_AXIS}
        limbs |= named("arm_flex arm_add arm_rot", between("thorax", shoulder) * mirror)
        limbs["elbow_flex"], _, pronation = np.degrees(between(shoulder, elbow) * mirror).T
        limbs |= {name: np.full(len(sampled.times), degrees) for name, degrees in _NEUTRAL_DEG.items()}
        limbs["pro_sup"] += pronation
        columns |= {f"{name}_{side[0]}": values for name, values in limbs.items()}
    return columns


def _unobserved_notes(person: Person, sampled: ResampledMotion, filename: str) -> list[str]:
    """The format has no missing value, so the user has to be told which numbers are not measurements."""
    notes = []
    if person.angles is not None:
        shares = {
            f"{coordinate}_{side[0]}": np.isnan(person.angles[f"{side}_{angle}"]).mean()
            for angle, coordinate in _AXIAL_COORDINATES.items()
            for side in SIDES
        }
        if twists := ", ".join(f"{name} {share:.0%}" for name, share in shares.items() if share >= 0.005):
            notes.append(f"{filename}: twists rest near neutral in frames that did not show them ({twists}).")
    used = [not joint.endswith("hand") for joint in BODY.joints]
    if share := (~sampled.observed[:, used].all(axis=1)).mean():
        notes.append(f"{filename}: unseen limbs rest near neutral, and gaps are bridged ({share:.0%} of frames).")
    return notes
