"""Captures and motion files, as predictions for a 3D set."""

import zipfile
from dataclasses import replace
from pathlib import Path

from kinetrace.core.capture import CaptureData
from kinetrace.core.errors import InputError
from kinetrace.evaluate.estimates3d import PoseEstimate3D, ReferenceFrame
from kinetrace.evaluate.files.discovery import find_result_files, normalise_name, translate_read_errors
from kinetrace.evaluate.joints import select_joints
from kinetrace.evaluate.sets3d import DatasetProtocol, Sequence3D
from kinetrace.formats import readers
from kinetrace.formats.capture import capture_npz
from kinetrace.pipeline.selection import select_motions

_RESULT_PATTERNS = (capture_npz.FILENAME, "joints3d.csv", "*.trc", "*.c3d", "*.bvh")


def is_array_archive(path: Path) -> bool:
    """Whether this is an .npz that is no capture."""
    with translate_read_errors(path, "results", "Check the name and the folder."):
        path.stat()
        if path.suffix.lower() != ".npz":
            return False
        with zipfile.ZipFile(path) as archive:
            return "format_version.npy" not in archive.namelist()


def capture_estimates(capture: CaptureData, view: int = 0) -> list[PoseEstimate3D]:
    """Its people in order, from the camera of one of its views."""
    camera, estimates = capture.views[view].camera, []
    for person in capture.people:
        motion, seen = person.motion, person.views[view]
        estimate = PoseEstimate3D(motion.skeleton.joints, motion.frames, motion.positions, ReferenceFrame.ARBITRARY)
        if camera is not None:
            pixels = select_joints(seen.points, seen.skeleton.joints, estimate.joints)
            pixels = replace(estimate, frames=seen.frames).at(motion.frames, pixels)
            placing = (
                ReferenceFrame.ROOT_RELATIVE if camera.assumed or motion.origin == "pelvis" else ReferenceFrame.ABSOLUTE
            )
            estimate = replace(estimate.to_camera(camera), reference=placing, pixels=pixels)
        estimates.append(estimate)
    return estimates


class SavedCaptures:
    """What `kinetrace run` wrote for each video, or `kinetrace fuse` for each scene, in a folder so named."""

    def __init__(self, path: Path, protocol: DatasetProtocol, sequences: list[Sequence3D]) -> None:
        names = {name for sequence in sequences for name in (sequence.shot, sequence.take) if name}
        self._files, self._protocol, self._sequences = (
            find_result_files(path, names, _RESULT_PATTERNS),
            protocol,
            sequences,
        )
        if not self._files:
            raise InputError(
                f"{path}: no capture or motion file here is named for a video of this split, as "
                f"{sequences[0].shot}/{capture_npz.FILENAME} would be. Check --split, or rename the folders."
            )

    def person_estimate(self, sequence: Sequence3D) -> PoseEstimate3D | None:
        return None

    def video_estimates(self, sequence: Sequence3D) -> list[PoseEstimate3D] | None:
        file = self._files.get(sequence.shot)
        return None if file is None else self._read(file)

    def scene_estimates(self, sequence: Sequence3D) -> list[PoseEstimate3D] | None:
        """The capture's world need not be the set's, so a camera that both know takes one to the other."""
        file = self._files.get(sequence.take)
        if file is None or file.suffix.lower() != ".npz":
            return None if file is None else self._read(file)
        capture = capture_npz.read(file)
        for other in (other for other in self._sequences if other.take == sequence.take):
            for number, view in enumerate(capture.views):
                if view.used and f"_{normalise_name(Path(view.source).stem)}".endswith(
                    f"_{normalise_name(other.view)}"
                ):
                    turn = sequence.placed.rotation @ other.placed.rotation.T
                    shift = sequence.placed.translation - turn @ other.placed.translation
                    onward = replace(sequence.placed, rotation=turn, translation=shift)
                    return [replace(e.to_camera(onward), pixels=None) for e in capture_estimates(capture, number)]
        raise InputError(f"{file}: none of its videos is named for a camera of the set, such as {sequence.view}.")

    def _read(self, file: Path) -> list[PoseEstimate3D]:
        if file.suffix.lower() == ".npz":
            estimates = capture_estimates(capture_npz.read(file))
        else:
            motions = select_motions(readers.read(file), "all").values()
            estimates = [
                PoseEstimate3D(m.skeleton.joints, m.frames, m.positions, ReferenceFrame.ARBITRARY) for m in motions
            ]
        if self._protocol.multi_person and any(estimate.pixels is None for estimate in estimates):
            raise InputError(
                f"{file}: it has no 2D to tell which labelled person is whom. Give {capture_npz.FILENAME}."
            )
        return estimates
