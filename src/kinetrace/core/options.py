"""The types and options that the command line and the library share. Imports no numerical library, for `--help`.

An option is declared once, as a dataclass field with an `OptionSpec`. The library validates its keyword arguments from
that declaration, and the command line builds its flags from it. `pipeline.options` has the rest of a capture's options.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, get_args, get_origin

from kinetrace.core.errors import InputError

if TYPE_CHECKING:
    from kinetrace.core.custom_stages import OwnDetector, OwnModel

Quality = Literal["fast", "balanced", "best"]
Device = Literal["cpu", "cuda"]
Decoder = Literal["argmax", "quarter", "dark", "udp", "daec", "soft-argmax", "integral"]
ColourOrder = Literal["rgb", "bgr"]
# A method of fusing heatmaps, a method of finding joints in them, or one of each. See docs/guides/imus.md.
Fusion = Literal[
    "auto", "psm", "psm+", "orpsm", "orpsm+",
    "orn", "orn,psm", "orn,orpsm", "orn,orpsm+",
    "orn+", "orn+,psm", "orn+,orpsm", "orn+,orpsm+",
    "same-orn", "same-orn,psm", "same-orn,orpsm", "same-orn,orpsm+",
    "same-orn+", "same-orn+,psm", "same-orn+,orpsm", "same-orn+,orpsm+",
]  # fmt: skip
Method = Literal["yolov5-hr-tcm", "multi-branch-transformer", "geofuse++"]
Rubric = Literal["movement", "dance", "gymnastics"]
DEFAULT_RUBRIC: Rubric = "movement"
PathLike = str | os.PathLike[str]
People = Literal["all", "tallest"] | int

# A progress callback takes the name of a stage, the work done, and the total work if that is known.
Progress = Callable[[str, int, int | None], None]

DEFAULT_QUALITY: Quality = "balanced"
DEFAULT_EXPORTS = ("csv", "report")
BLAZEPOSE_NAME, NO_DETECTOR = "blazepose", "none"
DIRECT_LIFTER = "direct"  # BlazePose's own 3D landmarks
NAMED_LIFTERS = ("temporal243", "transformer", DIRECT_LIFTER)  # the values of `lifter` that are not files
CORES_VARIABLE = "KINETRACE_CORES"
_MAX_USEFUL_CORES = 6  # with more, one video takes more memory and is no faster


@dataclass(frozen=True)
class OptionSpec:
    """What an option needs besides its name, type and default.

    Attributes:
        help: the text for `--help`.
        metavar: stands for the value in `--help`.
        check: takes a value that was given, and returns what is wrong with it or None. The text follows the option's
            name in the error. An option of a `Literal` type needs no check.
        convert: normalises a value from the library's caller, such as a file name to a `Path`.
        flag_type: the type on the command line, if that cannot take all that the library does.
        parse: converts the flag's text, where its type alone does not say how.
    """

    help: str
    metavar: str | None = None
    check: Callable[[Any], str | None] | None = None
    convert: Callable[[Any], Any] | None = None
    flag_type: Any = None
    parse: Callable[[str], Any] | None = None


@dataclass(frozen=True)
class NetworkOptions:
    """The options of the 2D networks. None leaves the choice to the model's file, its family, or the quality preset.

    Raises InputError for an invalid value, as every subclass does.
    """

    quality: Annotated[Quality, OptionSpec("The trade-off between speed and accuracy.")] = DEFAULT_QUALITY
    model: Annotated[
        "str | OwnModel | None",
        OptionSpec(
            "The 2D pose model: an ONNX file, a Hugging Face name, or a name from `kinetrace models`.",
            "NAME",
            convert=os.fspath,
            flag_type=str | None,
        ),
    ] = None
    detector: Annotated[
        "str | OwnDetector | None",
        OptionSpec(
            "The person detector, named like --model; or none.", "NAME", convert=os.fspath, flag_type=str | None
        ),
    ] = None
    device: Annotated[Device, OptionSpec("Where the networks run.")] = "cpu"
    decoder: Annotated[Decoder | None, OptionSpec("How the heatmaps of a --model are decoded.")] = None
    flip_test: Annotated[
        bool | None, OptionSpec("Also run each crop mirrored, and average. On by default with --quality best.")
    ] = None
    colour_order: Annotated[ColourOrder | None, OptionSpec("The channel order that a --model expects.")] = None

    def __post_init__(self) -> None:
        for name, (type_, default, spec) in declared_options(type(self)).items():
            value, choices = getattr(self, name), _literal_choices(type_)
            if value is None and default is None:
                continue
            if spec.check and (problem := spec.check(value)):
                raise InputError(f"`{name}` {problem}")
            if not spec.check and choices and value not in choices:
                raise InputError(f"`{name}` must be one of {', '.join(choices)}; got {value!r}.")


class NetworkKeywords(TypedDict, total=False):
    """`NetworkOptions` as keyword arguments. Type checkers cannot derive it from the class; a test compares them."""

    quality: Quality
    model: "PathLike | OwnModel | None"
    detector: "PathLike | OwnDetector | None"
    device: Device
    decoder: Decoder | None
    flip_test: bool | None
    colour_order: ColourOrder | None


@dataclass(frozen=True)
class AnimationOptions:
    """How the animation formats are written. These options do not change a capture.

    Attributes:
        character: a rigged GLB or VRM file, which takes the place of the mannequin.
        root_bone: whether a bone on the floor carries the travel and the heading.
        in_place: whether the travel is removed.
    """

    character: Path | None = None
    root_bone: bool = False
    in_place: bool = False

    @classmethod
    def from_keywords(cls, character: PathLike | None, root_bone: bool, in_place: bool) -> "AnimationOptions":
        if not isinstance(character, str | os.PathLike | None):
            raise InputError(f"`character` is the path of a GLB or VRM file; got {character!r}.")
        for name, value in (("root_bone", root_bone), ("in_place", in_place)):
            if value not in (True, False):
                raise InputError(f"`{name}` is True or False; got {value!r}.")
        return cls(None if character is None else Path(character), root_bone, in_place)


DEFAULT_ANIMATION = AnimationOptions()


def declared_options(options_class: type[NetworkOptions]) -> dict[str, tuple[Any, Any, OptionSpec]]:
    """The type, default and `OptionSpec` of each option, by name. A field without an `OptionSpec` is no option."""
    options = {}
    for field in fields(options_class):
        if get_origin(field.type) is Annotated:
            type_, spec = get_args(field.type)
            options[field.name] = type_, field.default, spec
    return options


def _literal_choices(type_: Any) -> tuple[str, ...]:
    """The values of a `Literal` type, or of the one in a union."""
    literals = (member for member in (type_, *get_args(type_)) if get_origin(member) is Literal)
    return get_args(next(literals, None))


def lifter_name(lifter: object) -> str | None:
    """The entry of `NAMED_LIFTERS` that a value of `lifter` selects, if any. An existing file overrides a name."""
    name = str(lifter).lower()
    return name if isinstance(lifter, Path) and name in NAMED_LIFTERS and not lifter.is_file() else None


def no_progress(stage: str, done: int, total: int | None) -> None:
    """The `Progress` callback that does nothing."""


def allowed_cores() -> int:
    """The number of cores that this process may run on, unless the environment variable overrides it."""
    if (override := os.environ.get(CORES_VARIABLE, "")).isdecimal() and int(override):
        return int(override)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_cores() -> int:
    """The number of cores to use for one video."""
    return min(allowed_cores(), _MAX_USEFUL_CORES)
