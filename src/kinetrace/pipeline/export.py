"""More formats from a finished capture, at the rate and in the unit that an animator's scene has."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinetrace.core.capture import CaptureData
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import unit_vector, unroll_quaternions
from kinetrace.core.motion import Motion
from kinetrace.core.options import PathLike, Progress, no_progress
from kinetrace.core.time_series import interpolate, is_covered, nearest_rows
from kinetrace.formats import exports
from kinetrace.formats.capture import capture_npz
from kinetrace.pipeline import locks

_ANIMATION_FORMATS = ("bvh", "glb", "mesh")
_SHARED_FILE_FORMATS = {"csv", "report", "overlay", "coco", "openpose"}  # the rest have a file for each person
_RATE_RANGE = 1, 240


def export(
    source: PathLike,
    to: Iterable[str] | str,
    output: PathLike | None = None,
    *,
    person: int | None = None,
    rate: float | None = None,
    centimetres: bool = False,
    progress: Progress = no_progress,
) -> tuple[CaptureData, list[Path], list[str]]:
    """Writes formats of a stored capture, or of a file that `load` takes. Returns the capture, the files and notes.

    Args:
        output: else the capture's folder, or `out/<stem>`. One person's tables and page go into `person<ID>` there,
            and leave everyone's as they are.
        person: the ID of the only one to write.
        rate: frames a second of BVH and GLB, in place of the source's.
        centimetres: for BVH, in place of metres.

    Raises:
        InputError: an option does not fit the formats, or `output` holds another capture.
    """
    path, formats = Path(source), exports.parse_formats(to)
    if rate is not None and not (_RATE_RANGE[0] <= rate <= _RATE_RANGE[1] and set(formats) <= set(_ANIMATION_FORMATS)):
        raise InputError(
            f"--rate is from {_RATE_RANGE[0]} to {_RATE_RANGE[1]}, and only for {', '.join(_ANIMATION_FORMATS)}."
        )
    if centimetres and formats != ["bvh"]:
        raise InputError("--centimetres is only for bvh. Export the other formats without it.")
    stored = capture_npz.find(path)
    folder = Path(output) if output else stored.parent if stored else Path("out", path.stem)
    if person is not None and not output and _SHARED_FILE_FORMATS & set(formats):
        folder /= f"person{person}"
    if not stored and capture_npz.find(folder) and path.parent.resolve() == folder.resolve():
        _require_original_source(path, folder)
    exports.require_writable(folder)
    capture = capture_npz.read(stored) if stored else _captured(path, progress)
    with locks.hold_lock(folder / locks.RESULT_LOCK, progress):
        there = capture_npz.find(folder)
        if there and not _is_same_capture(capture, stored or path, there):
            raise InputError(
                f"{folder}: it holds another capture, whose files these would pass for. Choose another -o."
            )
        shown = _convert_for_animation(capture, rate, 100 if centimetres else 1) if rate or centimetres else capture
        whole = not there and shown is capture
        return capture, *exports.write(shown, folder, formats, progress, person, with_capture=whole)


def _captured(path: Path, progress: Progress) -> CaptureData:
    from kinetrace.pipeline import single_view  # a stored capture needs no decoder and no network

    return single_view.capture(path, progress=progress)


def _require_original_source(path: Path, folder: Path) -> None:
    """A file that was exported from a capture is fitted anew when it is read, and gives other angles."""
    if path.resolve() not in {
        Path(view.source).resolve() for view in capture_npz.read(folder / capture_npz.FILENAME).views
    }:
        raise InputError(
            f"{path}: what is made from this file would replace or pass for the files of the capture in {folder}. "
            f"Give {folder} itself to export that capture, or choose another -o."
        )


def _is_same_capture(capture: CaptureData, source: Path, there: Path) -> bool:
    """Whether a stored capture is this one."""

    def identity(one: CaptureData) -> object:
        return [view.sha256 for view in one.views], one.settings, [person.id for person in one.people]

    return source.samefile(there) or identity(capture) == identity(capture_npz.read(there))


def _convert_for_animation(capture: CaptureData, rate: float | None, scale: float) -> CaptureData:
    """Only the motions are changed, which is all that an animation takes."""
    view = capture.views[0]
    start = float(view.times[0] + view.clock_offset)
    motions = (_resample(one.motion, start, rate) if rate else one.motion for one in capture.people)
    people = (replace(one, motion=m.scaled(scale), angles=None) for one, m in zip(capture.people, motions, strict=True))
    return replace(capture, people=tuple(people))


def _resample(motion: Motion, start: float, rate: float) -> Motion:
    """On the ticks of one clock for all people, so that they stay in step. Gaps stay gaps."""
    assert motion.rotations is not None
    first, last = (motion.times[[0, -1]] - start) * rate
    frames = np.arange(np.ceil(first - 1e-6), np.floor(last + 1e-6) + 1, dtype=int)
    frames = frames[is_covered(start + frames / rate, motion.frames, motion.times)]
    frames = frames if len(frames) else np.array([round(first)])
    times = start + frames / rate
    nearest = nearest_rows(times, motion.times)
    positions = interpolate(times, motion.times, motion.positions)
    positions = np.where(np.isnan(positions), motion.positions[nearest], positions)
    rotations = unit_vector(interpolate(times, motion.times, unroll_quaternions(motion.rotations)))
    return Motion(
        motion.skeleton, frames, times, positions, motion.states[nearest], motion.origin, rotations, motion.offsets
    )
