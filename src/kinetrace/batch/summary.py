"""Writes the summary of a batch: `summary.csv` and `index.html`."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from kinetrace.batch.manifests import Manifest
from kinetrace.batch.outcome import Outcome
from kinetrace.core.errors import InputError
from kinetrace.core.files import natural_sort_key
from kinetrace.core.options import Progress, no_progress
from kinetrace.formats import exports, output_folder
from kinetrace.formats.capture import capture_npz, summary_csv
from kinetrace.pipeline import locks
from kinetrace.report import index_page

_FOLDER_LIST = ".results.json"  # the folders that the summary covers
_SUMMARY_ID = output_folder.ResultId("summary", "")  # each summary includes the one before it
# Text near the start of each file, which shows that kinetrace wrote it.
_SIGNATURES = {summary_csv.FILENAME: b"share_measured", index_page.NAME: b" kinetrace</title>"}
SUMMARY_FILES = tuple(_SIGNATURES)
# The directory part of an absolute path in a sentence.
_DIRECTORY_PREFIX = re.compile(r"(?<!\S)(?:[A-Za-z]:)?[/\\](?:(?:(?!\. )[^/\\:,])*[/\\])+")


def is_summary_file(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return _SIGNATURES[path.name] in file.read(4096)
    return False


def require_replaceable(root: Path) -> None:
    """Refuses to overwrite another program's file; the summary's file names are common ones."""
    for path in (root / name for name in SUMMARY_FILES):
        if path.exists() and path.stat().st_size and not is_summary_file(path):
            raise InputError(f"{path}: this is not from an earlier run, and would be replaced. Choose another folder.")


def read_earlier_outcomes(root: Path, excluding: Iterable[Path]) -> list[Outcome]:
    """The outcomes that other runs left in this folder, wherever their inputs now are."""
    try:
        folders = {root / name for name in json.loads((root / _FOLDER_LIST).read_bytes())} - set(excluding)
    except (OSError, ValueError, TypeError):
        return []
    manifests = (
        Manifest.read(folder) for folder in folders if folder.is_relative_to(root) and capture_npz.find(folder)
    )
    return [manifest.outcome for manifest in manifests if manifest]


def write_summary(outcomes: Sequence[Outcome], root: Path, progress: Progress = no_progress) -> None:
    """A summary that the user has edited is moved aside, which is logged as a warning."""
    ordered = sorted(outcomes, key=lambda outcome: natural_sort_key(outcome.folder.as_posix()))
    # The summary may be shared, so its error messages do not reveal the user's directories.
    rows = [(_strip_directories(outcome) if outcome.error else outcome).rows(root) for outcome in ordered]
    pairs = zip(ordered, rows, strict=True)
    with_reports = {str(clip_rows[0]["folder"]) for outcome, clip_rows in pairs if "report.html" in outcome.files}
    with (
        locks.hold_lock(root / locks.RESULT_LOCK, progress),
        exports.translate_write_errors(root),
        output_folder.replace_result(root, _SUMMARY_ID, replaceable=[_FOLDER_LIST]) as (staging, moves),
    ):
        summary_csv.write(chain.from_iterable(rows), staging / summary_csv.FILENAME)
        index_page.write(rows, with_reports, root.resolve().name, staging / index_page.NAME)
        # A clip that has now failed is left out, so that a later summary does not show its old figures.
        folders = [str(outcome.folder.relative_to(root)) for outcome in ordered if not outcome.error]
        (staging / _FOLDER_LIST).write_text(json.dumps(folders))
    output_folder.log_moves(moves)


def _strip_directories(failed: Outcome) -> Outcome:
    name, error = Path(failed.name).name, str(failed.error)
    return replace(failed, error=_DIRECTORY_PREFIX.sub("", error[max(error.find(name), 0) :]))
