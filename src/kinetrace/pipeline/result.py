"""The `Capture` that users hold, and how it is saved and loaded. Imports no decoder and no network."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kinetrace.core.capture import CaptureData, Edit
from kinetrace.core.custom_stages import OwnLifter
from kinetrace.core.options import DEFAULT_ANIMATION, DEFAULT_EXPORTS, AnimationOptions, PathLike, Progress, no_progress
from kinetrace.formats import exports, output_folder
from kinetrace.formats.capture import capture_npz


class Capture(CaptureData):
    """The people in one recording. `CaptureData` has the fields; this adds the methods that `core` cannot import."""

    def export(
        self,
        folder: PathLike,
        formats: Iterable[str] | str = DEFAULT_EXPORTS,
        progress: Progress = no_progress,
        person: int | None = None,
        *,
        character: PathLike | None = None,
        root_bone: bool = False,
        in_place: bool = False,
    ) -> list[Path]:
        """Writes `capture.npz` and these formats, and returns their paths. If one fails, none is written.

        With the ID of a `person`, the formats hold only that person; `capture.npz` always holds everyone.
        Another capture's files, and edited ones, move to `earlier-N`, which is logged as a warning.
        `character`, `root_bone` and `in_place` are as for `kinetrace.export`.
        """
        animation = AnimationOptions.from_keywords(character, root_bone, in_place)
        formats = exports.parse_formats(formats, animation)
        paths, notes = write_locked(self, Path(folder), formats, progress, person, animation)
        output_folder.log_moves(notes)
        return paths

    def merged(self, *ids: int) -> "Capture":
        """A copy in which these IDs are one person, who keeps the lowest ID.

        Raises InputError if they are in view at the same time.
        """
        from kinetrace.pipeline.edit import merge_people

        return Capture(**vars(merge_people(self, ids)))

    def edited(
        self, *edits: Edit | PathLike, lifter: PathLike | OwnLifter | None = None, progress: Progress = no_progress
    ) -> "Capture":
        """A copy with these corrections, each an `Edit` or an edited `keypoints2d.csv`. No video is needed.

        `lifter` is the one that the capture was made with, if that was not the default.
        Raises InputError if an edit does not fit the capture.
        """
        from kinetrace.pipeline.corrections.refit import apply_edits

        return Capture(**vars(apply_edits(self, edits, lifter, progress)))


def load(path: PathLike) -> Capture:
    """Reads a `capture.npz`, given the file or its folder. Any other source is run through `capture`."""
    return load_or_capture(Path(path), no_progress)


def load_or_capture(path: Path, progress: Progress) -> Capture:
    """`load`, with a progress callback."""
    if stored := capture_npz.find(path):
        return Capture(**vars(capture_npz.read(stored)))
    from kinetrace.pipeline.single_view import capture

    return capture(path, progress=progress)


def next_subfolder(parent: Path, name: str) -> Path:
    """The first of the subfolders `name`, `name-2` and so on that holds no capture."""
    candidates = (parent / (name if number == 1 else f"{name}-{number}") for number in itertools.count(1))
    return next(candidate for candidate in candidates if not capture_npz.find(candidate))


def write_locked(
    capture: CaptureData,
    folder: Path,
    formats: list[str],
    progress: Progress,
    person: int | None = None,
    animation: AnimationOptions = DEFAULT_ANIMATION,
) -> tuple[list[Path], list[str]]:
    """Calls `exports.write` while holding the folder's lock."""
    from kinetrace.pipeline import locks  # filelock is slow to import

    with locks.hold_lock(folder / locks.RESULT_LOCK, progress):
        return exports.write(capture, folder, formats, progress, person, animation=animation)


@contextmanager
def rescue_capture(capture: CaptureData, folder: Path) -> Iterator[None]:
    """If the disk fills during the block, tries to save `capture.npz` alone, from which every format can be made.

    An earlier capture is not replaced, and the error is raised in any case. The caller holds the folder's lock.
    """
    try:
        yield
    except exports.DiskFullError:
        with suppress(exports.DiskFullError):
            if not capture_npz.find(folder):
                exports.write(capture, folder, [], no_progress)
        raise
