"""Which recordings a list of files and folders holds, and where each one's result goes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kinetrace.batch import summary
from kinetrace.core.errors import InputError
from kinetrace.formats import readers
from kinetrace.formats.capture.capture_npz import FILENAME
from kinetrace.media.images import list_images
from kinetrace.media.source import VIDEO_SUFFIXES

# The videos that we write, each with the files that show it to be ours if one lies beside it.
_RESULT_VIDEOS = {
    r"overlay\.mp4": (FILENAME,),
    r"report-view\d+(-copy)*\.(mp4|webm)": (FILENAME, "report.html"),
    r"score-(attempt|reference)(-copy)*\.(mp4|webm)": ("score.html",),
}


@dataclass(frozen=True)
class BatchInput:
    """`name` is the recording's path under the folder that was given. The sources of one that is `fused` are views."""

    name: str
    sources: tuple[Path, ...]
    output: Path
    fused: bool = False

    @property
    def source(self) -> Path:
        return self.sources[0]


def find_inputs(inputs: Sequence[Path], output: Path, photo_sequences: bool = False) -> list[BatchInput]:
    """One file writes into `output`; otherwise each gets `output/<stem>`, under its subfolders.

    With `photo_sequences`, the photos of each folder are one recording.
    """
    names: dict[Path, Path] = {}
    for given in inputs:
        if not given.is_dir() or readers.is_recording(given):
            names.setdefault(given, Path(given.name))
            continue
        sources = list(find_recordings(given, photo_sequences))
        if not sources:
            raise InputError(f"{given}: there is no video, photo, keypoint file or motion file in this folder.")
        for source in sources:
            names.setdefault(source, source.relative_to(given) if source != given else Path(given.resolve().name))
    if list(names) == list(inputs) and len(names) == 1:
        return [BatchInput(str(inputs[0]), (inputs[0],), output)]
    pairs = zip(names.items(), unique_folder_names(names), strict=True)
    return [BatchInput(name.as_posix(), (source,), output / folder) for (source, name), folder in pairs]


def find_recordings(folder: Path, photo_sequences: bool) -> Iterator[Path]:
    try:
        photos = list_images(folder)
    except OSError as error:
        raise InputError(f"{folder}: it cannot be listed ({error.strerror}). Allow that, or name others.") from error
    yield from [folder] if photos and photo_sequences else photos
    for path in sorted(folder.iterdir()):
        if (
            path.name.startswith(".")
            or path.name == "lost+found"
            or _is_result_video(path)
            or (path.name in summary.SUMMARY_FILES and summary.is_summary_file(path))
        ):
            continue
        if readers.is_batch_input(path):
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from find_recordings(path, photo_sequences)
        elif path.suffix.lower() in VIDEO_SUFFIXES:
            yield path


def _is_result_video(path: Path) -> bool:
    signs = (name for pattern, names in _RESULT_VIDEOS.items() if re.fullmatch(pattern, path.name) for name in names)
    return any(path.with_name(name).exists() for name in signs)


def unique_folder_names(names: dict[Path, Path]) -> list[Path]:
    """Stems; with the extension where those collide, then with a number. Some file systems ignore case."""
    stems = [name if source.is_dir() else name.with_suffix("") for source, name in names.items()]
    counts = Counter(str(stem).casefold() for stem in stems)
    taken = set(summary.SUMMARY_FILES)
    folders = []
    for name, stem in zip(names.values(), stems, strict=True):
        wanted = folder = stem if counts[str(stem).casefold()] == 1 and stem.name.strip(".") else name
        number = 1
        while str(folder).casefold() in taken:
            number += 1
            folder = wanted.with_name(f"{wanted.name}-{number}")
        taken.add(str(folder).casefold())
        folders.append(folder)
    return folders
