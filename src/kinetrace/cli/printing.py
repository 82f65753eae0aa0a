"""Prints what a command found, and which files it wrote."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kinetrace.core.capture import CaptureData


_MAX_LISTED_FILES = 8


def print_capture(name: Path | str, capture: "CaptureData", files: Sequence[Path], notes: Iterable[str]) -> None:
    from kinetrace.batch.outcome import describe_capture

    print_result(name, describe_capture(capture), files, notes)


def print_result(
    name: Path | str, overview: Iterable[str], files: Sequence[Path], notes: Iterable[str], with_hint: bool = True
) -> None:
    """Prints who was found, the notes on the capture, the files with one line for each that has notes, and a hint."""
    names = [path.name for path in files]
    general_notes, notes_by_file = group_notes(notes, names)
    lines = [*overview, *general_notes]
    if files:
        listed = ", ".join(names) if len(names) <= _MAX_LISTED_FILES else f"{len(names)} files"
        lines.append(f"Wrote {listed} in {files[0].parent}")
    else:
        lines.append("There was nothing to write.")
    lines += [f"  {file}: {' '.join(file_notes)}" for file, file_notes in notes_by_file.items()]
    if with_hint and "report.html" in names:
        angles = " The joint angles are in angles.csv." if "angles.csv" in names else ""
        lines.append(f"Open {files[0].with_name('report.html')} to see the result.{angles}")
    print(f"{name}: " + "\n  ".join(lines), flush=True)


def group_notes(notes: Iterable[str], file_names: Collection[str]) -> tuple[list[str], dict[str, list[str]]]:
    """Separates the general notes from those on one file, which start with its name and a colon."""
    general: list[str] = []
    by_file: dict[str, list[str]] = {}
    for note in notes:
        name, _, text = note.partition(": ")
        if name not in file_names:
            general.append(note)
        elif name in by_file:
            by_file[name].append(text[:1].upper() + text[1:])
        else:
            by_file[name] = [text]
    return general, by_file
