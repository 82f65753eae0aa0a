"""Writes a capture's CSV tables.

These have a row for each person and frame, with empty cells for missing values. `angles_sd.csv` is written only if the
capture has standard deviations. `camera_path.csv` has a row for each frame, if the camera's pose changes.
`measure_tables` writes those of repetitions, gait, jumps and falls.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from kinetrace.analysis.kinematics.derive import derive_kinematics
from kinetrace.analysis.kinematics.signals import Signals, split_unit
from kinetrace.body.angles import ANGLE_NAMES
from kinetrace.core.capture import CaptureData, Person, View
from kinetrace.core.geometry import vector_from_rotation
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import State
from kinetrace.core.options import Progress
from kinetrace.core.parts.skeletons import HANDS
from kinetrace.core.parts.values import TrackedPart
from kinetrace.core.skeleton import BLAZEPOSE, BODY
from kinetrace.core.time_series import JointSeries
from kinetrace.formats.capture.measure_tables import write_measures

_STATE_NAMES = np.array([state.name.lower() for state in State], object)
_KEYPOINT_COLUMNS = {"x_px": "%.2f", "y_px": "%.2f", "conf": "%.3f"}
# Five decimals keep the shortest bone's length within 0.1 %.
_JOINT_COLUMNS = {"x_m": "%.5f", "y_m": "%.5f", "z_m": "%.5f", "state": "%s"}
_FORMAT_OF_UNIT = {"deg": "%.2f", "deg_s": "%.1f", "m": "%.4f", "m_s": "%.3f"}


def write(capture: CaptureData, folder: Path, progress: Progress) -> list[str]:
    kinematics = {person.id: derive_kinematics(person) for person in capture.people}
    for view_index, view in enumerate(capture.views):
        if view.camera is not None:
            suffix = f"-view{view_index + 1}.csv" if view_index else ".csv"
            keypoints = {person.id: person.views[view_index] for person in capture.people}
            write_keypoints(folder / f"keypoints2d{suffix}", keypoints)
            image_angles = {id_: derived.image_angles[view_index] for id_, derived in kinematics.items()}
            _write_signals(folder / f"angles2d{suffix}", image_angles)
        if view.camera_path is not None:
            _write_camera_path(folder / "camera_path.csv", view)
    motions = {person.id: person.motion for person in capture.people}
    angles = {person.id: person.angles.degrees for person in capture.people if person.angles}

    def joint_cells(id_: int, row: int) -> np.ndarray:
        return np.column_stack([motions[id_].positions[row], _STATE_NAMES[motions[id_].states[row]]])

    _write_table(folder / "joints3d.csv", motions, BODY.joints, _JOINT_COLUMNS, joint_cells)
    _write_table(folder / "angles.csv", motions, ANGLE_NAMES, {"deg": "%.2f"}, lambda id_, row: angles[id_][row])
    _write_angle_sd(capture.people, folder / "angles_sd.csv")
    _write_signals(folder / "velocities.csv", {id_: derived.velocities for id_, derived in kinematics.items()})
    _write_signals(folder / "kinematics.csv", {id_: derived.segments for id_, derived in kinematics.items()})
    write_measures(capture.people, folder)
    _write_parts(capture, folder)
    return []


def _write_parts(capture: CaptureData, folder: Path) -> None:
    """Writes the tables of the hands and the face, if the capture has them."""
    hands = {person.id: person.hands for person in capture.people if person.hands}
    faces = {person.id: person.face for person in capture.people if person.face}
    motions = {person.id: person.motion for person in capture.people}
    _write_part(hands, motions, folder / "hands2d.csv", folder / "hand_angles.csv")
    _write_part(faces, motions, folder / "face2d.csv", folder / "head_angles.csv")
    if hands:
        from kinetrace.body.parts.hands import hand_motion

        joints = {person.id: hand_motion(person) for person in capture.people if person.hands}

        def cells(id_: int, row: int) -> np.ndarray:
            return np.column_stack([joints[id_].positions[row], _STATE_NAMES[joints[id_].states[row]]])

        _write_table(folder / "hands3d.csv", joints, HANDS.joints, _JOINT_COLUMNS, cells)


def _write_part(
    parts: Mapping[int, TrackedPart], motions: Mapping[int, JointSeries], keypoints_path: Path, angles_path: Path
) -> None:
    for index, tracks in enumerate(zip(*(part.views for part in parts.values()), strict=True)):
        path = keypoints_path.with_stem(f"{keypoints_path.stem}-view{index + 1}") if index else keypoints_path
        write_keypoints(path, dict(zip(parts, tracks, strict=True)))
    if parts:
        rows, names = {id_: motions[id_] for id_ in parts}, next(iter(parts.values())).angles.names
        _write_table(angles_path, rows, names, {"deg": "%.2f"}, lambda id_, row: parts[id_].angles.degrees[row])


def _write_camera_path(path: Path, view: View) -> None:
    """The rotation is from the world to the camera, as OpenCV's rotation vector."""
    camera, poses = view.camera, view.camera_path
    assert camera is not None and poses is not None
    formats = {"frame": "%d", "time_s": "%.6f"} | {f"{axis}_m": "%.5f" for axis in "xyz"}
    formats |= {f"rotation_{axis}_rad": "%.6f" for axis in "xyz"} | {"focal_px": "%.2f", "tracked": "%d"}
    rotations, focal = vector_from_rotation(poses.rotations), camera.matrix[0, 0] * poses.zoom
    table = np.column_stack([view.frames, view.times, poses.centres, rotations, focal, poses.tracked])
    with path.open("w", encoding="utf-8", newline="") as file:
        np.savetxt(file, table, list(formats.values()), ",", header=",".join(formats), comments="")


def _write_signals(path: Path, people: Mapping[int, Signals]) -> None:
    columns = {id_: signals.columns() for id_, signals in people.items()}
    names = list(dict.fromkeys(name for own in columns.values() for name in own))
    tables = {id_: np.full((len(signals.frames), len(names)), np.nan, np.float32) for id_, signals in people.items()}
    for id_, own in columns.items():
        for name, values in own.items():
            tables[id_][:, names.index(name)] = values
    formats = {name: _FORMAT_OF_UNIT[split_unit(name)[1]] for name in names}
    _write_rows(path, people, formats, lambda id_, row: tables[id_][row])


def _write_angle_sd(people: Sequence[Person], path: Path) -> None:
    sds = {person.id: person.angles.sd for person in people if person.angles and person.angles.sd is not None}
    motions, empty = {person.id: person.motion for person in people}, np.full(len(ANGLE_NAMES), np.nan)
    if sds:
        _write_table(
            path, motions, ANGLE_NAMES, {"deg": "%.2f"}, lambda id_, row: sds[id_][row] if id_ in sds else empty
        )


def write_keypoints(path: Path, people: Mapping[int, Keypoints], append: bool = False) -> None:
    """Writes one view's keypoints, given by person ID."""

    def cells(id_: int, row: int) -> np.ndarray:
        return np.column_stack([people[id_].points[row], people[id_].confidence[row]])

    joints = next((keypoints.skeleton for keypoints in people.values()), BLAZEPOSE).joints
    _write_table(path, people, joints, _KEYPOINT_COLUMNS, cells, append)


def _write_table(
    path: Path,
    people: Mapping[int, JointSeries],
    names: tuple[str, ...],
    columns: dict[str, str],
    cells: Callable[[int, int], np.ndarray],
    append: bool = False,
) -> None:
    """Writes a row for each person and frame, with a group of columns for each of `names`.

    `columns` maps each column suffix to its format. `cells(id, row)` returns that row's (names, columns) values.
    """
    formats = {f"{name}_{suffix}": text for name in names for suffix, text in columns.items()}
    _write_rows(path, people, formats, cells, append)


def _write_rows(
    path: Path,
    people: Mapping[int, JointSeries | Signals],
    formats: dict[str, str],
    cells: Callable[[int, int], np.ndarray],
    append: bool = False,
) -> None:
    header, line = ["frame", "time_s", "person", *formats], ",".join(["%d,%.6f,%d", *formats.values()]) + "\n"
    order = ((frame, id_, row) for id_, rows in people.items() for row, frame in enumerate(rows.frames.tolist()))
    with path.open("a" if append else "w", encoding="utf-8", newline="") as file:
        if not file.tell():
            file.write(",".join(header) + "\n")
        for frame, id_, row in sorted(order):
            values = (frame, people[id_].times[row], id_, *cells(id_, row).ravel().tolist())
            file.write((line % values).replace("nan", ""))
