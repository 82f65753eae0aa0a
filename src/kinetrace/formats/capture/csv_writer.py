"""Writes a capture's CSV tables.

These have a row for each person and frame, with empty cells for missing values. `angles_sd.csv` is written only if the
capture has standard deviations. `camera_path.csv` has a row for each frame, if the camera's pose changes.
`measure_tables` writes those of repetitions, gait, jumps and falls.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from kinetrace.analysis.kinematics.derive import derive_kinematics
from kinetrace.analysis.kinematics.signals import Signals, split_unit
from kinetrace.body.angles import ANGLE_NAMES
from kinetrace.core.capture import CaptureData, Person, View
from kinetrace.core.geometry import vector_from_rotation
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion, State
from kinetrace.core.options import Progress
from kinetrace.core.parts.skeletons import HANDS
from kinetrace.core.parts.values import TrackedPart
from kinetrace.core.skeleton import BLAZEPOSE, BODY
from kinetrace.core.time_series import JointSeries
from kinetrace.formats.capture.csv_text import format_rows
from kinetrace.formats.capture.measure_tables import write_measures

_STATE_NAMES = [state.name.lower() for state in State]
_KEYPOINT_COLUMNS = {"x_px": "%.2f", "y_px": "%.2f", "conf": "%.3f"}
# Five decimals keep the shortest bone's length within 0.1 %.
_JOINT_COLUMNS = {"x_m": "%.5f", "y_m": "%.5f", "z_m": "%.5f", "state": "%s"}
_FORMAT_OF_UNIT = {"deg": "%.2f", "deg_s": "%.1f", "m": "%.4f", "m_s": "%.3f"}
_BLOCK_ROWS = 512  # are formatted at a time, which bounds the memory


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

    _write_joints(folder / "joints3d.csv", motions, BODY.joints)
    _write_table(folder / "angles.csv", motions, ANGLE_NAMES, {"deg": "%.2f"}, lambda id_, rows: angles[id_][rows])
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
        _write_joints(folder / "hands3d.csv", joints, HANDS.joints)


def _write_joints(path: Path, motions: Mapping[int, Motion], names: tuple[str, ...]) -> None:
    def cells(id_: int, rows: slice) -> np.ndarray:
        return np.dstack([motions[id_].positions[rows], motions[id_].states[rows]])

    _write_table(path, motions, names, _JOINT_COLUMNS, cells)


def _write_part(
    parts: Mapping[int, TrackedPart], motions: Mapping[int, JointSeries], keypoints_path: Path, angles_path: Path
) -> None:
    for index, tracks in enumerate(zip(*(part.views for part in parts.values()), strict=True)):
        path = keypoints_path.with_stem(f"{keypoints_path.stem}-view{index + 1}") if index else keypoints_path
        write_keypoints(path, dict(zip(parts, tracks, strict=True)))
    if parts:
        series, names = {id_: motions[id_] for id_ in parts}, next(iter(parts.values())).angles.names
        _write_table(angles_path, series, names, {"deg": "%.2f"}, lambda id_, rows: parts[id_].angles.degrees[rows])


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

    def cells(id_: int, rows: slice) -> np.ndarray:
        own, missing = columns[id_], np.full(rows.stop - rows.start, np.nan)
        return np.array([own[name][rows] if name in own else missing for name in names], np.float32).T

    _write_rows(path, people, {name: _FORMAT_OF_UNIT[split_unit(name)[1]] for name in names}, cells)


def _write_angle_sd(people: Sequence[Person], path: Path) -> None:
    sds = {person.id: person.angles.sd for person in people if person.angles and person.angles.sd is not None}

    def cells(id_: int, rows: slice) -> np.ndarray:
        return sds[id_][rows] if id_ in sds else np.full((rows.stop - rows.start, len(ANGLE_NAMES)), np.nan)

    if sds:
        _write_table(path, {person.id: person.motion for person in people}, ANGLE_NAMES, {"deg": "%.2f"}, cells)


def write_keypoints(path: Path, people: Mapping[int, Keypoints], append: bool = False) -> None:
    """Writes one view's keypoints, given by person ID."""

    def cells(id_: int, rows: slice) -> np.ndarray:
        return np.dstack([people[id_].points[rows], people[id_].confidence[rows]])

    joints = next((keypoints.skeleton for keypoints in people.values()), BLAZEPOSE).joints
    _write_table(path, people, joints, _KEYPOINT_COLUMNS, cells, append)


def _write_table(
    path: Path,
    people: Mapping[int, JointSeries],
    names: tuple[str, ...],
    columns: dict[str, str],
    cells: Callable[[int, slice], np.ndarray],
    append: bool = False,
) -> None:
    """Writes a row for each person and frame, with a group of columns for each of `names`.

    `columns` maps each column suffix to its format. `cells(id, rows)` returns their (rows, names, columns) values.
    """
    formats = {f"{name}_{suffix}": text for name in names for suffix, text in columns.items()}
    _write_rows(path, people, formats, cells, append)


def _write_rows(
    path: Path,
    people: Mapping[int, JointSeries | Signals],
    formats: dict[str, str],
    cells: Callable[[int, slice], np.ndarray],
    append: bool = False,
) -> None:
    header, texts = ["frame", "time_s", "person", *formats], ["%d", "%.6f", "%d", *formats.values()]
    with path.open("ab" if append else "wb") as file:
        if not file.tell():
            file.write(f"{','.join(header)}\n".encode())
        for block in _split_into_blocks(people):
            parts = []
            for id_, rows in block.items():
                part = np.empty((rows.stop - rows.start, len(header)))
                part[:, 0], part[:, 1], part[:, 2] = people[id_].frames[rows], people[id_].times[rows], id_
                part[:, 3:] = cells(id_, rows).reshape(len(part), -1)
                parts.append(part)
            table = np.concatenate(parts)
            file.write(format_rows(table[np.lexsort((table[:, 2], table[:, 0]))], texts, _STATE_NAMES))


def _split_into_blocks(people: Mapping[int, JointSeries | Signals]) -> Iterator[dict[int, slice]]:
    """Yields the rows of each person who has any in each of consecutive ranges of frames."""
    frames = np.sort(np.concatenate([[], *(series.frames for series in people.values())]))
    edges = [*dict.fromkeys(frames[::_BLOCK_ROWS].tolist()), np.inf]
    starts = {id_: series.frames.searchsorted(edges).tolist() for id_, series in people.items()}
    for index in range(len(edges) - 1):
        yield {id_: slice(*own[index : index + 2]) for id_, own in starts.items() if own[index] < own[index + 1]}
