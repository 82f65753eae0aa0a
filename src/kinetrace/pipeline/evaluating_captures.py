"""Captures and motion files, as predictions for a 3D set."""

import zipfile
from dataclasses import replace
from pathlib import Path

from kinetrace.core.capture import Capture
from kinetrace.core.errors import InputError
from kinetrace.evaluate.estimates3d import Estimate, Placing
from kinetrace.evaluate.finding import plain, reading, results_by_name
from kinetrace.evaluate.joints import picked
from kinetrace.evaluate.sets3d import Protocol, Sequence3D
from kinetrace.formats import capture_npz, imports
from kinetrace.pipeline.selection import chosen_motions

_FILES = (capture_npz.NAME, "joints3d.csv", "*.trc", "*.c3d", "*.bvh")


def is_arrays(path: Path) -> bool:
    """Whether this is an .npz that is no capture."""
    with reading(path, "results", "Check the name and the folder."):
        path.stat()
        if path.suffix.lower() != ".npz":
            return False
        with zipfile.ZipFile(path) as archive:
            return "format_version.npy" not in archive.namelist()


def estimates_in(capture: Capture, view: int = 0) -> list[Estimate]:
    """Its people in order, from the camera of one of its views."""
    camera, estimates = capture.views[view].camera, []
    for person in capture.people:
        motion, seen = person.motion, person.views[view]
        estimate = Estimate(motion.skeleton.joints, motion.frames, motion.positions, Placing.SHAPE)
        if camera is not None:
            pixels = picked(seen.points, seen.skeleton.joints, estimate.joints)
            pixels = replace(estimate, frames=seen.frames).at(motion.frames, pixels)
            placing = Placing.TURNED if camera.assumed or motion.origin == "pelvis" else Placing.ABSOLUTE
            estimate = replace(estimate.seen_by(camera), placing=placing, pixels=pixels)
        estimates.append(estimate)
    return estimates


class SavedCaptures:
    """What `kinetrace run` wrote for each video, or `kinetrace fuse` for each scene, in a folder so named."""

    def __init__(self, path: Path, protocol: Protocol, sequences: list[Sequence3D]) -> None:
        names = {name for sequence in sequences for name in (sequence.shot, sequence.take) if name}
        self._files, self._protocol, self._sequences = results_by_name(path, names, _FILES), protocol, sequences
        if not self._files:
            raise InputError(
                f"{path}: no capture or motion file here is named for a video of this split, as "
                f"{sequences[0].shot}/{capture_npz.NAME} would be. Check --split, or rename the folders."
            )

    def of_person(self, sequence: Sequence3D) -> Estimate | None:
        return None

    def of_shot(self, sequence: Sequence3D) -> list[Estimate] | None:
        file = self._files.get(sequence.shot)
        return None if file is None else self._read(file)

    def of_take(self, sequence: Sequence3D) -> list[Estimate] | None:
        """The capture's world need not be the set's, so a camera that both know takes one to the other."""
        file = self._files.get(sequence.take)
        if file is None or file.suffix.lower() != ".npz":
            return None if file is None else self._read(file)
        capture = capture_npz.read(file)
        for other in (other for other in self._sequences if other.take == sequence.take):
            for number, view in enumerate(capture.views):
                if view.used and f"_{plain(Path(view.source).stem)}".endswith(f"_{plain(other.view)}"):
                    turn = sequence.placed.rotation @ other.placed.rotation.T
                    shift = sequence.placed.translation - turn @ other.placed.translation
                    onward = replace(sequence.placed, rotation=turn, translation=shift)
                    return [replace(e.seen_by(onward), pixels=None) for e in estimates_in(capture, number)]
        raise InputError(f"{file}: none of its videos is named for a camera of the set, such as {sequence.view}.")

    def _read(self, file: Path) -> list[Estimate]:
        if file.suffix.lower() == ".npz":
            estimates = estimates_in(capture_npz.read(file))
        else:
            motions = chosen_motions(imports.read(file), "all").values()
            estimates = [Estimate(m.skeleton.joints, m.frames, m.positions, Placing.SHAPE) for m in motions]
        if self._protocol.crowds and any(estimate.pixels is None for estimate in estimates):
            raise InputError(f"{file}: it has no 2D to tell which labelled person is whom. Give {capture_npz.NAME}.")
        return estimates
