"""What a result depends on: its input files, and a key for the version, weights, settings and the files they name."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Literal

from kinetrace.batch.manifests import FileFingerprint, hash_values, list_files
from kinetrace.core.errors import InputError
from kinetrace.core.options import DEFAULT_ANIMATION, Progress, lifter_name, no_progress
from kinetrace.core.version import VERSION
from kinetrace.formats import readers
from kinetrace.formats.capture import capture_npz
from kinetrace.media.images import IMAGE_SUFFIXES
from kinetrace.pipeline.modalities.depth import locate_depth
from kinetrace.pipeline.options import CaptureOptions, locate_beside_source
from kinetrace.pose2d.presets import find_default_assets

InputKind = Literal["video", "photo", "file"]
_FILE_OPTIONS, _MODEL_OPTIONS = ("calibration", "lifter", "standing"), ("model", "detector")
# A file that matches a key is read together with the files beside it that match the value.
_COMPANION_FILES = {"*.amc": "*.[aA][sS][fF]", "*[ie][nx]tri*.y*ml": "*[ie][nx]tri*.y*ml", "*.onnx": "*.onnx?data"}


def input_kind(sources: Sequence[Path]) -> InputKind:
    if all(readers.is_recording(path) or readers.is_imu_data(path) for path in sources):
        return "file"
    return "photo" if all(path.suffix.lower() in IMAGE_SUFFIXES for path in sources) else "video"


def with_absolute_paths(options: CaptureOptions, source: Path) -> CaptureOptions:
    """The options for this source with absolute paths, because a worker may have another working directory."""
    paths: dict = {name: path.absolute() for name, path in _named_files(options).items()}
    paths["imu"] = options.imu and locate_beside_source(options.imu, source).absolute()
    paths["depth"] = options.depth and locate_depth(options.depth, source).absolute()
    models = {name: Path(value).expanduser() for name in _MODEL_OPTIONS if (value := getattr(options, name))}
    paths |= {name: str(path.absolute()) for name, path in models.items() if path.exists()}  # the others are names
    if character := options.animation.character:
        paths["animation"] = replace(options.animation, character=character.absolute())
    return replace(options, **paths)


def _named_files(options: CaptureOptions) -> dict[str, Path]:
    """The files that the options name, by option. A shipped lifter's name is not one."""
    paths = {name: path for name in _FILE_OPTIONS if (path := getattr(options, name))}
    return {name: path for name, path in paths.items() if not (name == "lifter" and lifter_name(path))}


def list_input_files(sources: Sequence[Path], imu: Path | None, depth: Path | None = None) -> list[Path]:
    """Every file that one recording is read from. An XML file beside the IMU data may say where each is worn."""
    imu = imu or next(filter(readers.is_imu_data, sources), None)
    sensors = [*list_files(imu), *sorted(imu.parent.glob("*.[xX][mM][lL]"))] if imu else []
    depth_images = list_files(depth) if depth else []
    return [*(file for source in sources for file in _with_companion_files(source)), *sensors, *depth_images]


def _with_companion_files(path: Path) -> list[Path]:
    """The files that are read when this file or folder is named."""
    patterns = [companion for main, companion in _COMPANION_FILES.items() if Path(path.name.lower() or "_").match(main)]
    return sorted({*list_files(path), *(file for pattern in patterns for file in path.parent.glob(pattern))})


@functools.lru_cache(maxsize=4)
def cached_settings_key(options: CaptureOptions, kind: InputKind) -> str:
    """`settings_key`, computed once in each worker process."""
    return settings_key(options, kind, no_progress)


def settings_key(options: CaptureOptions, kind: InputKind, progress: Progress) -> str:
    """A hash of all that a result depends on besides its input files.

    That includes the 2D networks, which are downloaded if missing, unless no video or photo has to be tracked.
    """
    # The networks count by their hashes and not their names, and sensor data counts among each trial's input files.
    settings = options.as_settings() | dict.fromkeys((*_MODEL_OPTIONS, "imu", "depth"))
    for name, path in _named_files(options).items():
        try:
            path.stat()
            path = capture_npz.find(path) or path  # A result folder's other files are not read.
            settings[name] = FileFingerprint.of(_with_companion_files(path)).content
        except OSError as error:
            raise InputError(f"{path}: it cannot be opened ({error.strerror}). Check `{name}`.") from error
    if (animation := options.animation) != DEFAULT_ANIMATION:
        character = animation.character and FileFingerprint.of([animation.character]).content
        settings["animation"] = f"{character} {animation.root_bone} {animation.in_place}"
    lifters = FileFingerprint.of(list_files(Path(str(resources.files("kinetrace.lift") / "weights")))).content
    standing = options.standing
    is_tracked = kind != "file" or (standing and not capture_npz.find(standing) and input_kind([standing]) != "file")
    return hash_values(VERSION, settings, lifters, _hash_networks(options, progress) if is_tracked else None)


def _hash_networks(options: CaptureOptions, progress: Progress) -> dict[str, str]:
    if assets := find_default_assets(options.networks):
        return {asset.filename: asset.sha256 for asset in assets}  # much quicker than loading the networks
    from kinetrace.pipeline.networks import load_pose_backend

    options = replace(options, device="cpu")  # the machine that hands out the work need not have a GPU
    return load_pose_backend(options, progress).hashes
