"""The two files that sum up a batch's folder."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.core.files import natural_order
from kinetrace.formats import capture_npz, exports, summary_csv
from kinetrace.pipeline.outcome import Outcome
from kinetrace.pipeline.receipts import Receipt
from kinetrace.report import index_page

_LIST = ".results.json"  # the folders that the summary covers
_MARKS = {summary_csv.NAME: b"share_measured", index_page.NAME: b" kinetrace</title>"}
NAMES = tuple(_MARKS)
_FOLDERS = re.compile(r"(?<!\S)(?:[A-Za-z]:)?[/\\](?:(?:(?!\. )[^/\\:,])*[/\\])+")  # of an absolute path in a sentence


def is_ours(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return _MARKS[path.name] in file.read(4096)
    return False


def require_free(root: Path) -> None:
    """The names are common ones, and someone else's file is not to be written over."""
    for path in (root / name for name in NAMES):
        if path.exists() and path.stat().st_size and not is_ours(path):
            raise InputError(f"{path}: this is not from an earlier run, and would be replaced. Choose another folder.")


def earlier(root: Path, but: Iterable[Path]) -> list[Outcome]:
    """What other runs left in this folder, of inputs that are still there."""
    try:
        folders = {root / name for name in json.loads((root / _LIST).read_bytes())} - set(but)
    except (OSError, ValueError, TypeError):
        return []
    receipts = (
        Receipt.read(folder) for folder in folders if folder.is_relative_to(root) and capture_npz.stored_at(folder)
    )
    return [receipt.outcome for receipt in receipts if receipt and all(map(os.path.exists, receipt.sources))]


def write(outcomes: Sequence[Outcome], root: Path) -> None:
    ordered = sorted(outcomes, key=lambda outcome: natural_order(outcome.folder.as_posix()))
    clips = [outcome.rows(root) for outcome in ordered]
    with_pages = {
        str(rows[0]["folder"]) for one, rows in zip(ordered, clips, strict=True) if "report.html" in one.files
    }
    # A page may be sent on, and needs no folder's name.
    shown = [_without_folders(one).rows(root) if one.error else rows for one, rows in zip(ordered, clips, strict=True)]
    with exports.writing(root) as stage:
        summary_csv.write((row for rows in clips for row in rows), stage / summary_csv.NAME)
        index_page.write(shown, with_pages, root.resolve().name, stage / index_page.NAME)
        # A clip that has failed since must not come back with its former figures.
        folders = [str(one.folder.relative_to(root)) for one in ordered if not one.error]
        (stage / _LIST).write_text(json.dumps(folders))


def _without_folders(failed: Outcome) -> Outcome:
    name, error = Path(failed.name).name, str(failed.error)
    return replace(failed, error=_FOLDERS.sub("", error[max(error.find(name), 0) :]))
