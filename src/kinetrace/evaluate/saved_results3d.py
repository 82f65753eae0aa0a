"""Reads arrays that users saved for a 3D dataset: 3D poses, mesh vertices, or 2D detections to lift."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.skeleton import COCO_JOINTS, H36M
from kinetrace.evaluate.estimates3d import PoseEstimate3D, ReferenceFrame
from kinetrace.evaluate.files.discovery import normalise_name, translate_read_errors
from kinetrace.evaluate.metrics.errors3d import joint_errors
from kinetrace.evaluate.sets2d.mpii import JOINTS as MPII_JOINTS
from kinetrace.evaluate.sets3d import DatasetProtocol, Sequence3D
from kinetrace.evaluate.sets3d.dataset import MAX_COORDINATE
from kinetrace.formats.pickles import read_npz

_LAYOUTS = {"h36m": H36M.joints, "coco": COCO_JOINTS, "mpii": MPII_JOINTS}  # By VideoPose3D's names.
_MAX_BODY_SIZE_M = 10.0
_HINT = "It needs an array named after each sequence: see docs/reference/evaluation.md."


class SavedArrays:
    """An .npz with an array for each sequence, or VideoPose3D's dictionary of subjects, takes and cameras."""

    def __init__(self, path: Path, protocol: DatasetProtocol, sequences: list[Sequence3D]) -> None:
        self._path = path
        with translate_read_errors(path, "arrays", _HINT):
            members = read_npz(path)
            layout = _LAYOUTS.get(members.pop("metadata", {}).get("layout_name"))
            listed_joints = tuple(np.asarray(members.pop("joints", ()), str).ravel().tolist())
            self._arrays = dict(_flatten_members(members, protocol.views))
        self.joints = listed_joints or layout or protocol.file_joint_order or sequences[0].skeleton.joints
        if len(set(self.joints)) < len(self.joints):
            raise InputError(f"{path}: a name appears twice in the array 'joints'. Name each joint once.")
        if not any(
            normalise_name(name) in self._arrays
            for sequence in sequences
            for name in (sequence.name, sequence.shot, sequence.take)
        ):
            raise InputError(
                f"{path}: none of its arrays ({', '.join(list(members)[:3])}) is named after a sequence of this split, "
                f"such as {sequences[0].name}. Check `split`, or rename them."
            )

    def pixels(self, sequence: Sequence3D) -> np.ndarray | None:
        """Returns the (T, J, 2) keypoints of a sequence. A third value, such as a confidence, is ignored."""
        array = self._sequence_array(sequence.name, sequence, len(self.joints), (2, 3))
        return None if array is None else array[..., :2]

    def person_estimate(self, sequence: Sequence3D) -> PoseEstimate3D | None:
        """Returns the array named after this sequence, in camera coordinates, if there is one."""
        positions = self._sequence_array(sequence.name, sequence, len(self.joints), (3,))
        if positions is None:
            return None
        # Nobody stands inside the camera, so a pose near the origin must be root-relative.
        distances = np.linalg.norm(np.mean(_pose_bounds(positions), axis=0), axis=-1)
        absolute = (distances > 1).sum() > (distances <= 1).sum() or np.isnan(distances).all()
        return self._make_estimate(
            sequence.name,
            sequence.frames,
            positions,
            ReferenceFrame.ABSOLUTE if absolute else ReferenceFrame.ROOT_RELATIVE,
        )

    def video_estimates(self, sequence: Sequence3D) -> list[PoseEstimate3D] | None:
        """Returns everyone in this sequence's video, in camera coordinates."""
        people = self._all_people(sequence.shot)
        return people and [replace(person, pixels=sequence.camera.project(person.positions)) for person in people]

    def scene_estimates(self, sequence: Sequence3D) -> list[PoseEstimate3D] | None:
        """Returns everyone in this sequence's scene, transformed from world to camera coordinates."""
        people = self._all_people(sequence.take)
        return people and [person.to_camera(sequence.placed) for person in people]

    def vertex_errors(
        self, truth: "SavedArrays", sequence: Sequence3D, root: np.ndarray, true_root: np.ndarray
    ) -> np.ndarray:
        """Returns the (T,) mean vertex errors in metres, with each mesh relative to its (T, 1, 3) root.

        A missing vertex is put at the root.
        """
        true_mesh = truth._sequence_array(sequence.name, sequence, None, (3,))
        if true_mesh is None:
            raise InputError(f"{truth._path}: it has no mesh for {sequence.name}. Every sequence needs its true mesh.")
        predicted = self._sequence_array(sequence.name, sequence, true_mesh.shape[1], (3,))
        centred = np.nan_to_num(0.0 if predicted is None else predicted - root)
        return joint_errors(centred, true_mesh - true_root).mean(axis=1)

    def _all_people(self, name: str) -> list[PoseEstimate3D] | None:
        array = self._arrays.get(normalise_name(name))
        if array is None:
            return None
        array = array[None] if array.ndim == 3 else array
        scores = self._arrays.get(normalise_name(f"{name}.scores"), np.ones(array.shape[:2]))
        if array.shape[2:] != (len(self.joints), 3) or scores.shape != array.shape[:2]:
            raise self._shape_error(
                name, array, f"(people, frames, {len(self.joints)}, 3), and its scores (people, frames)"
            )
        frames = np.arange(array.shape[1])
        people = (self._make_estimate(name, frames, person, ReferenceFrame.ABSOLUTE) for person in array)
        return [replace(person, scores=row) for person, row in zip(people, scores, strict=True)]

    def _make_estimate(
        self, name: str, frames: np.ndarray, positions: np.ndarray, reference: ReferenceFrame
    ) -> PoseEstimate3D:
        sizes = np.linalg.norm(np.subtract(*_pose_bounds(positions)), axis=-1)
        if (sizes > _MAX_BODY_SIZE_M).sum() > (sizes <= _MAX_BODY_SIZE_M).sum():
            raise InputError(
                f"{self._path}: the body in {name} is {np.nanmedian(sizes):.0f} units long. Save it in metres."
            )
        if (np.isfinite(positions) & (np.abs(positions) > MAX_COORDINATE)).any():
            raise InputError(f"{self._path}: a joint in {name} is over {MAX_COORDINATE:,.0f} m away. Make it NaN.")
        finite = np.isfinite(positions @ np.ones((3, 1), np.float32))
        return PoseEstimate3D(self.joints, frames, np.where(finite, positions, np.nan), reference)

    def _sequence_array(
        self, name: str, sequence: Sequence3D, points: int | None, axes: tuple[int, ...]
    ) -> np.ndarray | None:
        """Returns the named array with one row for each row of the sequence.

        The saved array may have those rows, only the scored ones, or one for each frame of the video.
        """
        array = self._arrays.get(normalise_name(name))
        if array is None:
            return None
        counted, video_length = sequence.counted, sequence.frames[-1] + 1
        fits = array.ndim == 3 and points in (None, array.shape[1]) and array.shape[2] in axes
        covers_video = fits and video_length <= len(array) <= 1.1 * video_length
        if not fits or not (covers_video or len(array) in (len(sequence), counted.sum())):
            raise self._shape_error(name, array, f"({len(sequence)}, {points or 'vertices'}, {axes[0]})")
        if len(array) >= len(sequence):
            return array if len(array) == len(sequence) else array[sequence.frames]
        padded = np.full((len(sequence), *array.shape[1:]), np.nan, array.dtype)
        padded[counted] = array
        return padded

    def _shape_error(self, name: str, array: np.ndarray, wanted: str) -> InputError:
        return InputError(
            f"{self._path}: {name} has the shape {array.shape}, and must have {wanted}. "
            "If its joints differ from the dataset's, add an array 'joints' with their names."
        )


def _pose_bounds(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the lower and upper (T, 3) corners of each pose's bounding box."""
    by_joint = np.ascontiguousarray(positions.swapaxes(0, 1))
    return np.fmin.reduce(by_joint), np.fmax.reduce(by_joint)


def _flatten_members(members: dict[str, Any], views: tuple[str, ...]) -> Iterator[tuple[str, np.ndarray]]:
    """Yields each array with its normalised name, unpacking VideoPose3D's nested dictionaries."""
    for name, member in members.items():
        if not isinstance(member, dict):
            yield normalise_name(name), _to_float32(member)
            continue
        for subject, takes in member.items():
            for take, arrays in takes.items():
                by_view = zip(views, arrays, strict=False) if isinstance(arrays, list) else [("", arrays)]
                for view, array in by_view:
                    if array is not None:
                        yield normalise_name(f"{subject} {take} {view}"), _to_float32(array)


def _to_float32(array: Any) -> np.ndarray:
    return np.asarray(array, np.result_type(array, np.float32)).astype(np.float32, casting="same_kind", copy=False)
