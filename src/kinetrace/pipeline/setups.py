"""All that a result depends on besides its input: the version, the weights, the settings and the files they name."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Literal

from kinetrace.core.errors import InputError
from kinetrace.core.options import Progress, no_progress
from kinetrace.core.version import VERSION
from kinetrace.formats import imports
from kinetrace.media.photos import PHOTO_SUFFIXES
from kinetrace.models import store
from kinetrace.models.catalog import DETECTOR
from kinetrace.pipeline.options import Options, located
from kinetrace.pipeline.receipts import Stamp, digest, files_at
from kinetrace.pose2d.choices import Choices
from kinetrace.pose2d.effort import EFFORTS

Kind = Literal["video", "photo", "file"]
_FILES, _NAMES = ("calibration", "lifter"), ("model", "detector")
# A file of the first kind is read together with these, which lie beside it.
_COMPANIONS = {"*.amc": "*.[aA][sS][fF]", "*[ie][nx]tri*.y*ml": "*[ie][nx]tri*.y*ml", "*.onnx": "*.onnx?data"}


def kind_of(sources: Sequence[Path]) -> Kind:
    if all(map(imports.is_recording, sources)):
        return "file"
    return "photo" if all(path.suffix.lower() in PHOTO_SUFFIXES for path in sources) else "video"


def anywhere(options: Options, source: Path) -> Options:
    """For this source, with absolute paths, since a worker may have another working folder."""
    paths: dict = {name: path.absolute() for name in _FILES if (path := getattr(options, name))}
    paths["imu"] = options.imu and located(options.imu, source).absolute()
    named = {name: Path(given).expanduser() for name in _NAMES if (given := getattr(options, name))}
    paths |= {name: str(path.absolute()) for name, path in named.items() if path.exists()}
    return replace(options, **paths)


def inputs_of(sources: Sequence[Path], imu: Path | None) -> list[Path]:
    """Every file that one recording is read from. An XML file beside its sensors may say where they are worn."""
    sensors = [*files_at(imu), *sorted(imu.parent.glob("*.[xX][mM][lL]"))] if imu else []
    return [*(file for source in sources for file in _read_with(source)), *sensors]


def _read_with(path: Path) -> list[Path]:
    """The files that are read when this one, or this folder, is named."""
    patterns = [beside for kind, beside in _COMPANIONS.items() if Path(path.name.lower() or "_").match(kind)]
    return sorted({*files_at(path), *(file for one in patterns for file in path.parent.glob(one))})


@functools.lru_cache(maxsize=4)
def remembered_key(options: Options, kind: Kind) -> str:
    return key_of(options, kind, no_progress)


def key_of(options: Options, kind: Kind, progress: Progress) -> str:
    """The 2D networks count unless the input is a file of keypoints or motion, and are fetched if they are missing."""
    # The networks count by their hashes, and each trial has its own sensors, among its inputs.
    settings = options.as_settings() | dict.fromkeys((*_NAMES, "imu"))
    for name in _FILES:
        if path := getattr(options, name):
            try:
                path.stat()
                settings[name] = Stamp.of(_read_with(path)).content
            except OSError as error:
                raise InputError(f"{path}: it cannot be opened ({error.strerror}). Check --{name}.") from error
    shipped = Stamp.of(files_at(Path(str(resources.files("kinetrace.lift") / "weights")))).content
    return digest(VERSION, settings, shipped, None if kind == "file" else _networks(options, progress))


def _networks(options: Options, progress: Progress) -> dict[str, str]:
    effort = EFFORTS[options.quality]
    assets = {DETECTOR, effort.searching, effort.following, effort.referee}
    if options.choices == Choices(options.quality) and all(map(store.find, assets)):
        return {asset.filename: asset.sha256 for asset in assets}  # in a fraction of the time that OpenVINO takes
    from kinetrace.pipeline.reading import networks_for

    options = replace(options, device="cpu")  # whoever hands out the work needs no GPU
    return networks_for(options, progress).hashes
