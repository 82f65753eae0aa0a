"""The options of a capture. Imports no numerical library, because the commands build their `--help` from it.

To add an option, add a field to `CaptureOptions`, and its name to `CaptureKeywords` and `core.errors.FLAGS`.
"""

import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, get_args

from kinetrace.core.errors import InputError
from kinetrace.core.options import (
    DEFAULT_ANIMATION,
    NAMED_LIFTERS,
    AnimationOptions,
    Fusion,
    Method,
    NetworkKeywords,
    NetworkOptions,
    OptionSpec,
    PathLike,
    People,
    declared_options,
)
from kinetrace.core.version import VERSION

if TYPE_CHECKING:
    from kinetrace.core.custom_stages import OwnLifter
    from kinetrace.pose2d.backend import PoseBackend
    from kinetrace.pose2d.estimation import ChunkCache


POSE2SIM_FOLDERS = ("videos", "pose")  # Pose2Sim keeps a trial's views in subfolders of these names
SINGLE_VIEW_OPTIONS = ("rotate", "mirrored", "depth", "focal")
METHOD_NOTE_PREFIX = "Method "  # of the note that says what a method ran
_FILTER_DESCRIPTION = "zero-lag jerk penalty, set by each joint's noise (about 6 Hz at 5 mm)"
_Result = TypeVar("_Result")


def _in_range(low: float, high: float, meaning: str) -> Callable[[float], str | None]:
    return lambda value: None if low <= value <= high else f"is {meaning}, from {low} to {high}; got {value:g}."


def _check_height(height: float) -> str | None:
    problem = _in_range(0.4, 2.75, "in metres")(height)
    if problem and 90 <= height <= 275:
        return f"{problem} For {height:g} centimetres, give {height / 100:g}."
    return problem


def _check_people(people: object) -> str | None:
    valid = people in ("all", "tallest") or (isinstance(people, Integral) and int(people) >= 1)
    return None if valid else f"must be all, tallest, or a number from 1; got {people!r}."


def _check_part(seconds: float) -> str | None:
    return None if seconds > 0 else f"is the seconds of video between checkpoints, above 0; got {seconds:g}."


def _check_angles(angles: str) -> None:
    from kinetrace.formats.capture.overlay_angles import parse_angles

    parse_angles(angles)


def _check_rotation(degrees: object) -> str | None:
    valid = isinstance(degrees, Integral) and degrees in (0, 90, 180, 270)
    return None if valid else f"must be 0, 90, 180 or 270 degrees clockwise; got {degrees!r}."


def _parse_people(text: str) -> int | str:
    return int(text) if text.isdecimal() else text.lower()


def join_names(names: Iterable[str] | str) -> str:
    return names if isinstance(names, str) else ",".join(names)


class StageCache:
    """Where the pipeline may keep the results of its slow stages. This one keeps none; see `batch.checkpoints`."""

    def chunks(self, source_sha256: str, backend: "PoseBackend", options: "CaptureOptions") -> "ChunkCache | None":
        """The cache of a video's tracked chunks."""
        return None

    def wrap(
        self, stage: Callable[..., _Result], result_type: type[_Result], weights_sha256: str = ""
    ) -> Callable[..., _Result]:
        """A caching version of a function whose first argument is one person's track."""
        return stage


@dataclass(frozen=True)
class CaptureOptions(NetworkOptions):
    """The validated options of `capture`, `fuse`, `run` and `live`."""

    method: Annotated[
        Method | None, OptionSpec("A published system. It sets the options of its stages that are not given.")
    ] = None
    people: Annotated[
        People,
        OptionSpec(
            "Who to keep: everyone, the N most prominent, or the tallest in each frame.",
            "all|N|tallest",
            _check_people,
            flag_type=str,
            parse=_parse_people,
        ),
    ] = "all"
    height: Annotated[float | None, OptionSpec("The height of person 1.", "METRES", _check_height)] = None
    mass: Annotated[
        float | None,
        OptionSpec("The mass of person 1, for scaling an OpenSim model.", "KG", _in_range(2, 400, "in kilograms")),
    ] = None
    fps: Annotated[
        float | None,
        OptionSpec(
            "The true capture rate: for slow motion, a folder of frames, or a file that states a wrong rate or none.",
            "RATE",
            _in_range(0.1, 10_000, "the true capture rate"),
        ),
    ] = None
    start: Annotated[float | None, OptionSpec("The time to start at, as a player shows it.", "SECONDS")] = None
    end: Annotated[float | None, OptionSpec("The time to stop at.", "SECONDS")] = None
    calibration: Annotated[
        Path | None, OptionSpec("A camera calibration, from kinetrace or another program.", "FILE", convert=Path)
    ] = None
    focal: Annotated[
        float | None,
        OptionSpec(
            "The focal length in pixels of the input, if there is no calibration.",
            "PX",
            _in_range(100, 100_000, "in pixels, not millimetres"),
        ),
    ] = None
    depth: Annotated[
        Path | None,
        OptionSpec(
            "A 16-bit depth image in millimetres, or a folder with one for each frame. It may be the input too.",
            "PATH",
            convert=Path,
        ),
    ] = None
    lifter: Annotated[
        "Path | OwnLifter | None",
        OptionSpec(
            f"The 2D-to-3D network: {', '.join(NAMED_LIFTERS)}, or a file from `kinetrace train lifter`.",
            "NAME",
            convert=Path,
            flag_type=Path | None,
        ),
    ] = None
    imu: Annotated[Path | None, OptionSpec("A file or folder of body-worn IMU data.", "PATH", convert=Path)] = None
    fusion: Annotated[
        Fusion, OptionSpec("How to fuse views and IMUs: auto, or a heatmap method such as orn+,orpsm+.", "NAME")
    ] = "auto"
    plain_search: Annotated[
        bool, OptionSpec("Run a pictorial model's search as published, with no second start from the cameras' fit.")
    ] = False
    part: Annotated[
        float | None,
        OptionSpec("The length of video between checkpoints. About 50 by default.", "SECONDS", _check_part),
    ] = None
    cutoff: Annotated[
        float | None,
        OptionSpec(
            "Low-pass filter the motion and its angles, with a zero-lag Butterworth filter.",
            "HZ",
            _in_range(0.5, 100, "a frequency in hertz"),
        ),
    ] = None
    standing: Annotated[
        Path | None, OptionSpec("A standing trial, on which person 1's angles are zeroed.", "PATH", convert=Path)
    ] = None
    angles: Annotated[
        str | None,
        OptionSpec(
            "The angles to draw on the overlay video, such as knee,left_hip.", "LIST", _check_angles, join_names
        ),
    ] = None

    rotate: Annotated[
        int | None,
        OptionSpec(
            "Rotate the picture clockwise by 0, 90, 180 or 270. By default a sideways video is detected.",
            "DEGREES",
            _check_rotation,
        ),
    ] = None
    mirrored: Annotated[
        bool, OptionSpec("The picture is a mirror image, as many selfie videos are, and is to be flipped back.")
    ] = False
    hands: Annotated[
        bool, OptionSpec("Also measure the fingers, the wrists and forearm rotation, where the hands are large enough.")
    ] = False
    face: Annotated[bool, OptionSpec("Also measure the face's keypoints and the head's own rotation.")] = False

    animation: AnimationOptions = DEFAULT_ANIMATION  # for the writers, and so not among a capture's settings
    cache: StageCache = field(default=StageCache(), compare=False)  # changes no result, and so is not an option

    @classmethod
    def from_keywords(cls, **keywords: Any) -> "CaptureOptions":
        """From the library's keyword arguments, in which a file may be any kind of path."""
        from kinetrace.core.custom_stages import is_custom_stage

        if keywords.get("method") in get_args(Method):
            from kinetrace.pose2d.presets import METHODS

            given = {name: value for name, value in keywords.items() if value is not None}
            keywords = METHODS[keywords["method"]].options("imu" in given) | given
        for name, (_, _, spec) in declared_options(cls).items():
            value = keywords.get(name)
            if spec.convert and value is not None and not is_custom_stage(name, value):
                keywords[name] = spec.convert(value)
        return cls(**keywords)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= (self.start or 0) < (math.inf if self.end is None else self.end):
            raise InputError(f"`start` and `end` are seconds, with 0 <= start < end; got {self.start} and {self.end}.")
        if self.focal and self.calibration:
            raise InputError("`calibration` has its own focal length. Leave out `focal`.")
        if self.depth and self.height:
            raise InputError("`depth` measures everyone's height. Leave out `height`.")
        if self.plain_search and "psm" not in self.fusion:
            raise InputError('`plain_search` is for a pictorial model, such as `fusion="orpsm+"`. Leave it out.')

    @property
    def networks(self) -> NetworkOptions:
        """Only the options that the 2D networks depend on."""
        return NetworkOptions(**{name: getattr(self, name) for name in declared_options(NetworkOptions)})

    def refuse_single_view_options(self, what: str) -> None:
        """Raises InputError if one of `SINGLE_VIEW_OPTIONS` is given for something that cannot use it."""
        if name := next((name for name in SINGLE_VIEW_OPTIONS if getattr(self, name)), None):
            raise InputError(f"`{name}` is for one video, photo or keypoint file, and not for {what}. Leave it out.")

    def as_settings(self) -> dict[str, str | float | None]:
        """The options as captures and manifests store them."""
        from kinetrace.core.custom_stages import CustomStage

        settings: dict[str, str | float | None] = {"version": VERSION, "filter": _FILTER_DESCRIPTION}
        for name in declared_options(CaptureOptions):
            value = getattr(self, name)
            settings[name] = str(value) if isinstance(value, Path | CustomStage) else value
        return settings


class CaptureKeywords(NetworkKeywords, total=False):
    """`CaptureOptions` as keyword arguments, for type checkers."""

    method: Method | None
    people: People
    height: float | None
    mass: float | None
    fps: float | None
    start: float | None
    end: float | None
    calibration: PathLike | None
    focal: float | None
    depth: PathLike | None
    lifter: "PathLike | OwnLifter | None"
    imu: PathLike | None
    fusion: Fusion
    plain_search: bool
    part: float | None
    cutoff: float | None
    standing: PathLike | None
    angles: Iterable[str] | str | None
    rotate: int | None
    mirrored: bool
    hands: bool
    face: bool


def locate_beside_source(path: Path, source: Path) -> Path:
    """Looks beside the source for a relative path that does not exist here, so that one name serves every trial."""
    folders = [source.parent, *source.parents[1:2]] if source.parent.name in POSE2SIM_FOLDERS else [source.parent]
    candidates = (path, *(folder / path for folder in folders))
    return next((candidate for candidate in candidates if os.path.exists(candidate)), path)  # noqa: PTH110
