"""The `Capture` that users hold, and how it is saved and loaded. Imports no decoder and no network."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from kinetrace.core.api import tables
from kinetrace.core.api.arguments import public
from kinetrace.core.capture import CaptureData, Edit
from kinetrace.core.custom_stages import OwnLifter
from kinetrace.core.errors import InputError
from kinetrace.core.options import DEFAULT_ANIMATION, DEFAULT_EXPORTS, AnimationOptions, PathLike, Progress, no_progress
from kinetrace.formats import exports, output_folder
from kinetrace.formats.capture import capture_npz

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame
    from supervision import KeyPoints
    from xarray import Dataset

    from kinetrace.media.arrays import Image, Images


class Capture(CaptureData):
    """The people in one recording. `CaptureData` has the fields; this adds the methods that `core` cannot import."""

    @public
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

    @public
    def merged(self, *ids: int) -> "Capture":
        """A copy in which these IDs are one person, who keeps the lowest ID.

        Raises InputError if they are in view at the same time.
        """
        from kinetrace.pipeline.edit import merge_people

        return Capture(**vars(merge_people(self, ids)))

    @public
    def edited(
        self, *edits: Edit | PathLike, lifter: PathLike | OwnLifter | None = None, progress: Progress = no_progress
    ) -> "Capture":
        """A copy with these corrections, each an `Edit` or an edited `keypoints2d.csv`. No video is needed.

        `lifter` is the one that the capture was made with, if that was not the default.
        Raises InputError if an edit does not fit the capture.
        """
        from kinetrace.pipeline.corrections.refit import apply_edits

        return Capture(**vars(apply_edits(self, edits, lifter, progress)))

    @public
    def to_dataframe(
        self, table: Literal["angles", "joints3d", "keypoints2d"] = "angles", view: int = 0
    ) -> "DataFrame":
        """The rows and columns of that CSV file, at full precision. `view` is an index of `views`."""
        self._require_view(view, needs_camera=table == "keypoints2d")
        parts = {
            p.id: {"angles": p.angles, "joints3d": p.motion, "keypoints2d": p.views[view]}[table] for p in self.people
        }
        return tables.stack_people({id_: part.to_dataframe() for id_, part in parts.items() if part is not None})

    @public
    def to_xarray(self, view: int | None = None) -> "Dataset":
        """Everyone's 3D joints and angles as a poses dataset of `movement`; or their keypoints in one of `views`."""
        from kinetrace.formats.capture.labelled_data import to_dataset

        if view is not None:
            self._require_view(view)
        return to_dataset(self, view)

    @public
    def to_supervision(
        self, frame: int | None = None, view: int = 0, joints: Sequence[str] | None = None
    ) -> "KeyPoints":
        """Everyone's keypoints in one frame, by default the first, with their IDs in `data["tracker_id"]`."""
        from kinetrace.formats.keypoints.supervision_keypoints import to_key_points

        frame, tracks = self._require_frame(frame, view), {person.id: person.views[view] for person in self.people}
        known = next((track.skeleton.joints for track in tracks.values() if len(track.frames)), ())
        if known and (unknown := [joint for joint in joints or () if joint not in known]):
            raise InputError(f"`joints` must be some of {', '.join(known)}; got {unknown[0]!r}.")
        return to_key_points(tracks, frame, tuple(joints or known))

    @public
    def plot(self, *names: str, person: int | None = None, ax: "Axes | None" = None) -> "Axes":
        """Plots joint angles of the person with this ID, or of the most prominent; see `Angles.plot`."""
        from kinetrace.pipeline.adjustments import select_person

        return select_person(self, person).plot(*names, ax=ax)

    @public
    def draw(self, image: "Image | None" = None, frame: int | None = None, view: int = 0) -> np.ndarray:
        """Returns a copy of an RGB image with everyone's skeleton and ID in one frame, by default the first.

        The image may be a resized one. Without it, the frame is read from the source.
        """
        from kinetrace.formats.capture.overlay import draw_frame

        return draw_frame(self, view, self._require_frame(frame, view), image)

    @public
    def with_images(self, images: "Images") -> "Capture":
        """A copy that holds the arrays that it was made from, for the player, `draw`, and exports that show them."""
        from kinetrace.media.source import ARRAY_SOURCE, reopen_arrays

        view, fps = self.views[0], self.settings.get("fps")
        if view.source != ARRAY_SOURCE:
            raise InputError("`images` are only for a capture that was made from arrays, and this one was not.")
        source = reopen_arrays(view, images, None if fps is None else float(fps))
        return replace(self, views=(replace(view, images=source.images),))

    def _repr_html_(self) -> str:
        from kinetrace.report.notebook import render

        return render(self)

    def _require_view(self, view: int, needs_camera: bool = True) -> None:
        if not 0 <= view < len(self.views):
            raise InputError(f"`view` is an index of the views, from 0 to {len(self.views) - 1}; got {view}.")
        if needs_camera and self.views[view].camera is None:
            raise InputError(f"`view` {view} is a file of 3D motion, which has no images or keypoints.")

    def _require_frame(self, frame: int | None, view: int) -> int:
        self._require_view(view)
        frames = self.views[view].frames
        if frame is not None and frame not in frames:
            raise InputError(f"`frame` must be a frame number from {frames[0]} to {frames[-1]}; got {frame}.")
        return int(frames[0] if frame is None else frame)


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
