"""The two files that sum up a batch's folder."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kinetrace.batch.manifests import Manifest
from kinetrace.batch.outcome import Outcome
from kinetrace.core.errors import InputError
from kinetrace.core.files import natural_sort_key
from kinetrace.formats import exports
from kinetrace.formats.capture import capture_npz, summary_csv
from kinetrace.report import index_page

_FOLDER_LIST = ".results.json"  # the folders that the summary covers
_SIGNATURES = {summary_csv.FILENAME: b"share_measured", index_page.NAME: b" kinetrace</title>"}
SUMMARY_FILES = tuple(_SIGNATURES)
_DIRECTORY_PREFIX = re.compile(
    r"(?<!\S)(?:[A-Za-z]:)?[/\\](?:(?:(?!\. )[^/\\:,])*[/\\])+"
)  # of an absolute path in a sentence


def is_summary_file(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return _SIGNATURES[path.name] in file.read(4096)
    return False


def require_replaceable(root: Path) -> None:
    """The names are common ones, and someone else's file is not to be written over."""
    for path in (root / name for name in SUMMARY_FILES):
        if path.exists() and path.stat().st_size and not is_summary_file(path):
            raise InputError(f"{path}: this is not from an earlier run, and would be replaced. Choose another folder.")


def read_earlier_outcomes(root: Path, but: Iterable[Path]) -> list[Outcome]:
    """What other runs left in this folder, of inputs that are still there."""
    try:
        folders = {root / name for name in json.loads((root / _FOLDER_LIST).read_bytes())} - set(but)
    except (OSError, ValueError, TypeError):
        return []
    receipts = (Manifest.read(folder) for folder in folders if folder.is_relative_to(root) and capture_npz.find(folder))
    return [receipt.outcome for receipt in receipts if receipt and all(map(os.path.exists, receipt.sources))]


def write_summary(outcomes: Sequence[Outcome], root: Path) -> None:
    ordered = sorted(outcomes, key=lambda outcome: natural_sort_key(outcome.folder.as_posix()))
    clips = [outcome.rows(root) for outcome in ordered]
    with_pages = {
        str(rows[0]["folder"]) for one, rows in zip(ordered, clips, strict=True) if "report.html" in one.files
    }
    # A page may be sent on, and needs no folder's name.
    shown = [
        _strip_directories(one).rows(root) if one.error else rows for one, rows in zip(ordered, clips, strict=True)
    ]
    with exports.atomic_output(root) as stage:
        summary_csv.write((row for rows in clips for row in rows), stage / summary_csv.FILENAME)
        index_page.write(shown, with_pages, root.resolve().name, stage / index_page.NAME)
        # A clip that has failed since must not come back with its former figures.
        folders = [str(one.folder.relative_to(root)) for one in ordered if not one.error]
        (stage / _FOLDER_LIST).write_text(json.dumps(folders))


def _strip_directories(failed: Outcome) -> Outcome:
    name, error = Path(failed.name).name, str(failed.error)
    return replace(failed, error=_DIRECTORY_PREFIX.sub("", error[max(error.find(name), 0) :]))
