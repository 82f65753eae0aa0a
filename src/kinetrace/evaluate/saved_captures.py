"""Reads captures and motion files as predictions for a 3D dataset."""

import zipfile
from dataclasses import replace
from pathlib import Path

from kinetrace.body.people import select_motions
from kinetrace.core.capture import CaptureData
from kinetrace.core.errors import InputError
from kinetrace.evaluate.estimates3d import PoseEstimate3D, ReferenceFrame
from kinetrace.evaluate.files.discovery import find_result_files, normalise_name, translate_read_errors
from kinetrace.evaluate.joints import select_joints
from kinetrace.evaluate.sets3d import DatasetProtocol, Sequence3D
from kinetrace.formats import readers
from kinetrace.formats.capture import capture_npz

_RESULT_PATTERNS = (capture_npz.FILENAME, "joints3d.csv", "*.trc", "*.c3d", "*.bvh")


def is_array_archive(path: Path) -> bool:
    """Returns whether the path is an .npz file other than a capture."""
    with translate_read_errors(path, "results", "Check the name and the folder."):
        path.stat()
        if path.suffix.lower() != ".npz":
            return False
        with zipfile.ZipFile(path) as archive:
            return "format_version.npy" not in archive.namelist()


def _is_from_camera(video: str, camera_name: str) -> bool:
    """Returns whether the last words of a video's name are the camera's name."""
    return f"_{normalise_name(Path(video).stem)}".endswith(f"_{normalise_name(camera_name)}")


def capture_estimates(capture: CaptureData, view: int = 0) -> list[PoseEstimate3D]:
    """Converts a capture's people, in order, to the camera coordinates of one of its views."""
    camera, estimates = capture.views[view].camera, []
    for person in capture.people:
        motion, keypoints = person.motion, person.views[view]
        estimate = PoseEstimate3D(motion.skeleton.joints, motion.frames, motion.positions, ReferenceFrame.ARBITRARY)
        if camera is not None:
            pixels = select_joints(keypoints.points, keypoints.skeleton.joints, estimate.joints)
            pixels = replace(estimate, frames=keypoints.frames).at(motion.frames, pixels)
            reference = (
                ReferenceFrame.ROOT_RELATIVE if camera.assumed or motion.origin == "pelvis" else ReferenceFrame.ABSOLUTE
            )
            estimate = replace(estimate.to_camera(camera), reference=reference, pixels=pixels)
        estimates.append(estimate)
    return estimates


class SavedCaptures:
    """A folder with the output of `kinetrace run` for each video, or of `kinetrace fuse` for each scene.

    It has the same lookup methods as `SavedArrays`.
    """

    def __init__(self, path: Path, protocol: DatasetProtocol, sequences: list[Sequence3D]) -> None:
        names = {name for sequence in sequences for name in (sequence.shot, sequence.take) if name}
        self._files = find_result_files(path, names, _RESULT_PATTERNS)
        self._protocol = protocol
        self._sequences = sequences
        if not self._files:
            raise InputError(
                f"{path}: no capture or motion file here is named after a video of this split, such as "
                f"{sequences[0].shot}/{capture_npz.FILENAME}. Check `split`, or rename the folders."
            )

    def person_estimate(self, sequence: Sequence3D) -> PoseEstimate3D | None:
        return None

    def video_estimates(self, sequence: Sequence3D) -> list[PoseEstimate3D] | None:
        file = self._files.get(sequence.shot)
        return None if file is None else self._read(file)

    def scene_estimates(self, sequence: Sequence3D) -> list[PoseEstimate3D] | None:
        """Returns everyone in this sequence's scene, in its camera's coordinates.

        The capture's world frame may differ from the dataset's, so a camera that both contain relates the two.
        """
        file = self._files.get(sequence.take)
        if file is None or file.suffix.lower() != ".npz":
            return None if file is None else self._read(file)
        capture = capture_npz.read(file)
        for other in (other for other in self._sequences if other.take == sequence.take):
            for index, view in enumerate(capture.views):
                if view.used and _is_from_camera(view.source, other.view):
                    relative_camera = sequence.placed.relative_to(other.placed)
                    return [
                        replace(estimate.to_camera(relative_camera), pixels=None)
                        for estimate in capture_estimates(capture, index)
                    ]
        raise InputError(f"{file}: none of its videos is named after a dataset camera, such as {sequence.view}.")

    def _read(self, file: Path) -> list[PoseEstimate3D]:
        if file.suffix.lower() == ".npz":
            estimates = capture_estimates(capture_npz.read(file))
        else:
            motions = select_motions(readers.read(file), "all").values()
            estimates = [
                PoseEstimate3D(motion.skeleton.joints, motion.frames, motion.positions, ReferenceFrame.ARBITRARY)
                for motion in motions
            ]
        if self._protocol.multi_person and any(estimate.pixels is None for estimate in estimates):
            raise InputError(f"{file}: it has no 2D keypoints to match people to labels. Give {capture_npz.FILENAME}.")
        return estimates
