"""Which trials a list of files and folders holds, and where each one's result goes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.core.files import natural_order
from kinetrace.formats import capture_npz, imports
from kinetrace.media.source import VIDEO_SUFFIXES
from kinetrace.pipeline.batch import distinct

_HOLDERS = ("videos", "pose")  # Pose2Sim keeps a trial's views in folders of these names, the first of which is used


@dataclass(frozen=True)
class Trial:
    name: str
    views: tuple[Path, ...]
    output: Path


def plan(inputs: Sequence[Path], output: Path) -> list[Trial]:
    """Views that are named one by one are a trial, and so is each folder of views under a folder that is named.

    One trial writes into `output`; several write into `output/<folder>`.
    """
    folders = [path for path in inputs if path.is_dir() and not imports.is_recording(path)]
    if not folders:
        return [Trial(f"{inputs[0].name} and {len(inputs) - 1} more", tuple(inputs), output)]
    if len(folders) < len(inputs):
        raise InputError(
            f"{folders[0]}: this folder is no view. Give either the views of one trial, or folders of trials."
        )
    found: dict[Path, tuple[Path, ...]] = {}
    names: dict[Path, Path] = {}
    for given in folders:
        if not (trials := dict(_trials(given))):
            raise InputError(
                f"{given}: no folder here holds two or more videos or keypoint files. Put each trial's in one."
            )
        found |= trials
        names |= {
            folder: Path(given.resolve().name) if folder == given else folder.relative_to(given) for folder in trials
        }
    outputs = [output / name for name in distinct(names)] if len(found) > 1 else [output]
    return [Trial(str(names[folder]), views, to) for (folder, views), to in zip(found.items(), outputs, strict=True)]


def _trials(folder: Path) -> Iterator[tuple[Path, tuple[Path, ...]]]:
    if views := next(filter(None, map(_views, (folder, *(folder / name for name in _HOLDERS)))), None):
        yield folder, views
    for path in sorted(folder.iterdir()):
        passed_over = path.name.lower().startswith((".", "calib")) or (views and path.name.startswith(_HOLDERS))
        if path.is_dir() and not (passed_over or path.is_symlink() or imports.is_recording(path)):
            yield from _trials(path)


def _views(folder: Path) -> tuple[Path, ...]:
    """Its videos, or else its keypoints, in the order of their numbers; none if it has fewer than two."""
    if not folder.is_dir() or capture_npz.stored_at(folder):
        return ()
    paths = sorted(
        (path for path in folder.iterdir() if not path.name.startswith(".")), key=lambda path: natural_order(path.name)
    )
    videos = [path for path in paths if path.suffix.lower() in VIDEO_SUFFIXES]
    views = videos if len(videos) > 1 else [path for path in paths if imports.holds_keypoints(path)]
    return tuple(views) if len(views) > 1 else ()
