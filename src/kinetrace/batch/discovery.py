"""Finds the recordings among files and folders, and chooses each one's output folder."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kinetrace.batch import summary
from kinetrace.core.errors import InputError
from kinetrace.formats import output_folder, readers
from kinetrace.formats.capture import capture_npz
from kinetrace.formats.capture.identity import CAPTURE_KIND
from kinetrace.media.images import list_images
from kinetrace.media.source import VIDEO_SUFFIXES
from kinetrace.pipeline.folders import listing_error
from kinetrace.pipeline.modalities.depth import locate_depth

# The videos that kinetrace writes. Such a file is a result, not an input, if one of the listed files is beside it.
_RESULT_VIDEOS = {
    r"overlay\.mp4": (capture_npz.FILENAME,),
    r"report-view\d+(-copy)*\.(mp4|webm)": (capture_npz.FILENAME, "report.html"),
    r"score-(attempt|reference)(-copy)*\.(mp4|webm)": ("score.html",),
}


@dataclass(frozen=True)
class BatchInput:
    """One recording, or with `fused` the views of one trial.

    Attributes:
        name: its path under the folder that was given.
        output: the folder for its results.
    """

    name: str
    sources: tuple[Path, ...]
    output: Path
    fused: bool = False

    @property
    def source(self) -> Path:
        return self.sources[0]


def find_inputs(
    inputs: Sequence[Path], output: Path, photo_sequences: bool = False, depth: Path | None = None
) -> list[BatchInput]:
    """A single file is written into `output`; each of several into `output/<subfolders>/<stem>`.

    With `photo_sequences`, the photos of each folder are one recording. One recording's `depth` is not another.
    """
    names: dict[Path, Path] = {}
    for path in inputs:
        if not path.is_dir() or readers.is_recording(path):
            names.setdefault(path, Path(path.name))
            continue
        if depth and not photo_sequences and locate_depth(depth, path).resolve() == path.resolve():
            raise InputError(f"{path}: depth images do not state their frame rate. Give `fps`, which is often 30.")
        sources = list(find_recordings(path, photo_sequences))
        sources = _without_depth(sources, depth) if depth else sources
        sources = [path] if not sources and readers.is_imu_data(path) else sources
        if not sources:
            raise InputError(f"{path}: there is no video, photo, keypoint file or motion file in this folder.")
        for source in sources:
            names.setdefault(source, source.relative_to(path) if source != path else Path(path.resolve().name))
    if list(names) == list(inputs) and len(names) == 1:
        return [BatchInput(str(inputs[0]), (inputs[0],), output)]
    pairs = zip(names.items(), unique_folder_names(names), strict=True)
    return [BatchInput(name.as_posix(), (source,), output / folder) for (source, name), folder in pairs]


def find_recordings(folder: Path, photo_sequences: bool) -> Iterator[Path]:
    """Searches subfolders too. Skips hidden files, linked folders, and the results of earlier runs."""
    try:
        photos = list_images(folder)
    except OSError as error:
        raise listing_error(folder, error) from error
    ledger = output_folder.read_ledger(folder)
    photos = [photo for photo in photos if photo.name not in ledger]  # figures
    yield from [folder] if photos and photo_sequences else photos
    for path in sorted(folder.iterdir()):
        if (
            path.name.startswith(".")
            or path.name == "lost+found"
            or _is_result_video(path)
            or output_folder.is_backup(path)
            or (path.name in ledger and ledger[path.name].result.kind == CAPTURE_KIND and path.is_dir())  # a dataset
            or (path.name in summary.SUMMARY_FILES and summary.is_summary_file(path))
        ):
            continue
        if readers.is_batch_input(path):
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from find_recordings(path, photo_sequences)
        elif path.suffix.lower() in VIDEO_SUFFIXES:
            yield path


def _without_depth(sources: list[Path], depth: Path) -> list[Path]:
    """Depth images that belong to no other source are kept, as a recording without colour."""
    pairs = ((source.resolve(), locate_depth(depth, source).resolve()) for source in sources)
    taken = {images for source, images in pairs if images != source}
    return [source for source in sources if taken.isdisjoint((path := source.resolve(), path.parent))]


def _is_result_video(path: Path) -> bool:
    companions = (
        name for pattern, names in _RESULT_VIDEOS.items() if re.fullmatch(pattern, path.name) for name in names
    )
    return any(path.with_name(name).exists() for name in companions)


def unique_folder_names(names: dict[Path, Path]) -> list[Path]:
    """A folder name for each source: its stem; with the extension where stems collide; then with a number too.

    Names are compared without case, as some file systems do.
    """
    stems = [name if source.is_dir() else name.with_suffix("") for source, name in names.items()]
    counts = Counter(str(stem).casefold() for stem in stems)
    used = set(summary.SUMMARY_FILES)
    folders = []
    for name, stem in zip(names.values(), stems, strict=True):
        base = folder = stem if counts[str(stem).casefold()] == 1 and stem.name.strip(".") else name
        number = 1
        while str(folder).casefold() in used:
            number += 1
            folder = base.with_name(f"{base.name}-{number}")
        used.add(str(folder).casefold())
        folders.append(folder)
    return folders
