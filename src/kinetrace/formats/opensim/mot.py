"""Writes OpenSim's motion file, with the coordinates of Pose2Sim's model, in the same world frame as the TRC file."""

from pathlib import Path

import numpy as np

from kinetrace.body.model.pelvis import pelvis_rotations
from kinetrace.core.capture import CaptureData, Person
from kinetrace.core.geometry import TO_ISB, unwrapped_zxy_angles
from kinetrace.core.motion import State
from kinetrace.core.options import Progress
from kinetrace.core.skeleton import BODY, SIDES
from kinetrace.formats.mocap.virtual_markers import model_scale, travel_notes
from kinetrace.formats.resample import ResampledMotion, resample_people

MODEL_FILENAME = "Model_Pose2Sim_simple.osim"
_PELVIS_ORIGIN_OFFSET_M = np.array([0.0707, 0.0661, 0])  # forward, up and right of the hips' midpoint, unscaled
_SUBTALAR_AXIS = np.array([0.787, 0.605])  # components along the right foot's forward and up axes
# The body's keypoints do not show these coordinates. At a pro_sup of 90 the thumb points forward.
_NEUTRAL_DEG = {"mtp_angle": 0.0, "pro_sup": 90.0, "wrist_flex": 0.0, "wrist_dev": 0.0}
_MAX_HEADING_DEG, _MIN_TURNED_FRACTION = 30.0, 0.25  # from +X; of the frames
_AXIAL_COORDINATES = {
    "hip_rotation": "hip_rotation",
    "shoulder_rotation": "arm_rot",
    "ankle_inversion": "subtalar_angle",
}


def write(capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
    notes = []
    for person, resampled in resample_people(capture, "Writing MOT", progress):
        path = folder / f"person{person.id}.mot"
        columns = {"time": resampled.times} | _model_coordinates(resampled)
        columns |= _wrist_coordinates(resampled) if person.hands else {}
        header = [
            f"Coordinates of {MODEL_FILENAME}",
            "version=1",
            f"nRows={len(resampled.times)}",
            f"nColumns={len(columns)}",
        ]
        header += ["inDegrees=yes", "endheader", "\t".join(columns)]
        with path.open("w", encoding="utf-8", newline="") as file:
            file.write("\n".join(header) + "\n")
            np.savetxt(file, np.column_stack(list(columns.values())), "%.6f", "\t")
        notes += _heading_notes(resampled, path.name)
        notes += _unobserved_notes(person, resampled, path.name) + travel_notes(person, path.name)
        if capture.settings.get("version") == "0.1.0":  # its stored angles are relative to the root segment
            notes.append(
                f"{path.name}: pelvic tilt, hip flexion and trunk flexion differ from this older capture's own angles, "
                "which have no anatomical pelvis. Run the source again to make them agree."
            )
    return notes


def _model_coordinates(resampled: ResampledMotion) -> dict[str, np.ndarray]:
    """Returns each model coordinate's (N,) values: degrees, or metres for the pelvis translation."""
    rotations = dict(zip(BODY.joints, (TO_ISB @ resampled.rotations @ TO_ISB.T).swapaxes(0, 1), strict=True))
    rotations["pelvis"] = TO_ISB @ pelvis_rotations(resampled.rotations) @ TO_ISB.T

    def relative_angles(parent: str, child: str) -> np.ndarray:
        return unwrapped_zxy_angles(rotations[parent].swapaxes(1, 2) @ rotations[child])

    def to_columns(names: str, radians: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(names.split(), np.degrees(radians).T, strict=True))

    columns = to_columns("pelvis_tilt pelvis_list pelvis_rotation", unwrapped_zxy_angles(rotations["pelvis"]))
    to_origin = _PELVIS_ORIGIN_OFFSET_M * model_scale(resampled.offsets)
    origin = resampled.positions[:, BODY.index("pelvis")] @ TO_ISB.T + rotations["pelvis"] @ to_origin
    columns |= dict(zip(("pelvis_tx", "pelvis_ty", "pelvis_tz"), origin.T, strict=True))
    columns |= to_columns("L5_S1_Flex_Ext L5_S1_Lat_Bending L5_S1_axial_rotation", relative_angles("pelvis", "thorax"))
    columns |= to_columns("neck_flexion neck_bending neck_rotation", relative_angles("thorax", "head"))
    for side, mirror in (("right", np.array([1, 1, 1])), ("left", np.array([1, -1, -1]))):
        hip, knee, ankle, shoulder, elbow = (f"{side}_{part}" for part in ("hip", "knee", "ankle", "shoulder", "elbow"))
        foot = np.degrees(relative_angles(knee, ankle)) * mirror
        limbs = to_columns("hip_flexion hip_adduction hip_rotation", relative_angles("pelvis", hip) * mirror)
        limbs["knee_angle"] = -np.degrees(relative_angles(hip, knee)[:, 0])
        limbs |= {"ankle_angle": foot[:, 0], "subtalar_angle": foot[:, 1:] @ _SUBTALAR_AXIS}
        limbs |= to_columns("arm_flex arm_add arm_rot", relative_angles("thorax", shoulder) * mirror)
        limbs["elbow_flex"], _, pronation = np.degrees(relative_angles(shoulder, elbow) * mirror).T
        limbs |= {name: np.full(len(resampled.times), degrees) for name, degrees in _NEUTRAL_DEG.items()}
        limbs["pro_sup"] += pronation
        columns |= {f"{name}_{side[0]}": values for name, values in limbs.items()}
    return columns


def _wrist_coordinates(resampled: ResampledMotion) -> dict[str, np.ndarray]:
    """The model's wrist is a universal joint: flexion, and then deviation towards the ulna."""
    columns = {}
    for side, mirror in (("right", -1), ("left", 1)):
        forearm, palm = (resampled.rotations[:, BODY.index(f"{side}_{joint}")] for joint in ("elbow", "wrist"))
        radial, left, proximal = np.einsum("tji,tj->it", forearm, palm[..., 2])
        columns[f"wrist_flex_{side[0]}"] = np.degrees(np.arctan2(mirror * left, proximal))
        columns[f"wrist_dev_{side[0]}"] = np.degrees(np.arcsin(radial.clip(-1, 1)))
    return columns


def _heading_notes(resampled: ResampledMotion, filename: str) -> list[str]:
    """The model rotates its pelvis about the world's axes before its heading, which mixes tilt with list."""
    left = resampled.rotations[:, BODY.index("pelvis"), :, 1]
    if np.mean(left[:, 1] < np.cos(np.radians(_MAX_HEADING_DEG))) < _MIN_TURNED_FRACTION:
        return []
    return [
        f"{filename}: the person does not face +X, so pelvis_tilt and pelvis_list pose the model but are not the "
        "anatomical angles. Those are in angles.csv."
    ]


def _unobserved_notes(person: Person, resampled: ResampledMotion, filename: str) -> list[str]:
    """Says which values are not measurements, because the format has no missing value."""
    notes = []
    if person.angles is not None:
        fractions = {
            f"{coordinate}_{side[0]}": np.isnan(person.angles[f"{side}_{angle}"]).mean()
            for angle, coordinate in _AXIAL_COORDINATES.items()
            for side in SIDES
        }
        if unmeasured := ", ".join(
            f"{name} {fraction:.0%}" for name, fraction in fractions.items() if fraction >= 0.005
        ):
            notes.append(
                f"{filename}: axial rotations are near neutral in the frames where they could not be measured "
                f"({unmeasured})."
            )
    if person.hands and (fraction := (person.hands.states == State.UNSEEN).any(axis=1).mean()) >= 0.005:
        notes.append(f"{filename}: in {fraction:.0%} of frames a hand was unseen, and its wrist is not measured.")
    used = [not joint.endswith("hand") for joint in BODY.joints]
    if fraction := (~resampled.observed[:, used].all(axis=1)).mean():
        notes.append(f"{filename}: unobserved joints are interpolated or near neutral in {fraction:.0%} of frames.")
    return notes
