"""What the fuzzer needs of a format."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Sample:
    """One of `files` is damaged at a time. `use` does what a command would do next, and may write in its folder."""

    files: list[Path]
    read: Callable[[], object]
    use: Callable[[Path], object] | None = None


def written(folder, files):
    """`files` are texts by name."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return [folder / name for name in files]


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())
