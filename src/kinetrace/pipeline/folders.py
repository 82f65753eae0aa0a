"""Finds the camera views in a folder."""

from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.core.files import natural_sort_key
from kinetrace.formats import readers
from kinetrace.formats.capture import capture_npz
from kinetrace.media.source import VIDEO_SUFFIXES


def find_views(folder: Path) -> tuple[Path, ...]:
    """The folder's videos, or else its keypoint files, in natural order. Empty if there are fewer than two."""
    views = list_recordings(folder, min_videos=2)
    return views if len(views) > 1 else ()


def list_recordings(folder: Path, min_videos: int) -> tuple[Path, ...]:
    """The folder's videos if it has enough, or else its keypoint files. A folder of results has neither."""
    if not folder.is_dir() or capture_npz.find(folder):
        return ()
    paths = list_folder(folder)
    videos = tuple(path for path in paths if path.suffix.lower() in VIDEO_SUFFIXES)
    return videos if len(videos) >= min_videos else tuple(filter(readers.is_keypoint_input, paths))


def list_folder(folder: Path) -> list[Path]:
    """The entries that are not hidden, in natural order."""
    try:
        paths = [path for path in folder.iterdir() if not path.name.startswith(".") and path.name != "lost+found"]
    except OSError as error:
        raise listing_error(folder, error) from error
    return sorted(paths, key=lambda path: natural_sort_key(path.name))


def listing_error(folder: Path, error: OSError) -> InputError:
    return InputError(f"{folder}: it cannot be listed ({error.strerror}). Check its permissions, or name other inputs.")
