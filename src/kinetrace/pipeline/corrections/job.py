"""The `edit` job: updates a capture from its edited `keypoints2d.csv`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.core.options import DEFAULT_EXPORTS, PathLike, Progress, declared_options, no_progress
from kinetrace.formats import exports
from kinetrace.formats.capture import capture_npz
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.result import Capture, load, next_subfolder, write_locked

TABLE_NAME = "keypoints2d.csv"


def edit(
    source: PathLike,
    tables: Sequence[PathLike] | PathLike = (),
    output: PathLike | None = None,
    *,
    export: Iterable[str] | str = DEFAULT_EXPORTS,
    lifter: PathLike | None = None,
    progress: Progress = no_progress,
) -> tuple[Capture, list[Path], list[str]]:
    """Applies edited tables of keypoints to a stored capture. Returns the new capture, its files, and notes.

    Args:
        source: a `capture.npz`, its folder, or an edited table in that folder.
        tables: by default, each camera's `keypoints2d.csv` beside the capture.
        output: by default a new subfolder, `edited`, `edited-2` and so on.
        lifter: the one that the capture was made with, if that was not the default.

    Raises:
        InputError: a table cannot be read or is another capture's, or the capture cannot be edited.
    """
    path, formats = Path(source), exports.parse_formats(export)
    paths = [Path(table) for table in tables] if isinstance(tables, list | tuple) else [Path(str(tables))]
    if path.is_file() and not capture_npz.find(path):
        path, paths = path.parent, [path, *paths]
    if (stored := capture_npz.find(path)) is None:
        raise InputError(f"{path}: there is no {capture_npz.FILENAME} here. Give the capture's folder, then the table.")
    original = load(stored)
    if not paths:
        names = [TABLE_NAME, *(f"keypoints2d-view{n + 1}.csv" for n in range(1, len(original.views)))]
        paths = [table for name in names if (table := stored.with_name(name)).exists()] or [
            stored.with_name(TABLE_NAME)
        ]
    folder = Path(output) if output else next_subfolder(stored.parent, "edited")
    exports.require_writable(folder)

    capture = original.edited(*paths, lifter=lifter, progress=progress)
    files, notes = write_locked(capture, folder, formats, progress)
    if len(capture.edits) == len(original.edits):
        notes.insert(0, f"Nothing was edited in {', '.join(table.name for table in paths)}, so the result is the same.")
    return capture, files, [*capture.notes, *notes]


def find_exporting_capture(table: Path, options: CaptureOptions) -> Capture | None:
    """The single-view capture beside a `keypoints2d.csv`, which `run` then edits instead of importing the table.

    None if there is none that can be edited, or if the options ask for something else than that capture was made with.
    """
    if table.name != TABLE_NAME or not (stored := capture_npz.find(table.parent)):
        return None
    from kinetrace.pipeline.corrections.refit import require_editable  # it imports the pipeline that calls this

    try:
        capture = load(stored)
        require_editable(capture)
    except InputError:
        return None
    if len(capture.views) > 1 or not capture.people or Path(capture.views[0].source) == table:
        return None
    for name, (_, default, _) in declared_options(CaptureOptions).items():
        value = getattr(options, name)
        if value != default and (value.name if isinstance(value, Path) else value) != capture.settings.get(name):
            return None
    return capture
