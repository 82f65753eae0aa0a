"""What is trained, and how: the networks by name, at sizes for a CPU and as published. Importable without torch."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Literal, get_args

from kinetrace.core.errors import InputError
from kinetrace.core.options import Device, PathLike
from kinetrace.train.schedule import Schedule

Family = Literal["simplebaseline", "hrnet", "hourglass", "cpm"]
Target = Literal["gaussian", "laplace", "offsets", "coordinates", "integral", "simcc", "paf", "tags"]
STRIDE = 4  # pixels a cell of the maps
DEFAULT_ARCH = "simplebaseline-18"
_MAX_SIDE_PX = 2048


@dataclass(frozen=True)
class Sources:
    """What is learned from.

    Attributes:
        labels: a file in COCO's format, or the folder of a 2D set, whose `train` split is taken.
        images: the folder of their pictures, if it is not near them.
        validation: other labels, that are only measured on.
        videos: unlabelled clips or photos, in which the `teacher` finds the joints.
        teacher, detector: as `model` and `detector` in `kinetrace.capture`; BlazePose by default.
    """

    labels: PathLike | None = None
    images: PathLike | None = None
    validation: PathLike | None = None
    validation_images: PathLike | None = None
    videos: Sequence[PathLike] = ()
    teacher: PathLike | None = None
    detector: PathLike | None = None

    def __post_init__(self) -> None:
        if not self.labels and not self.videos:
            raise InputError("give labels to train on, or --distill and unlabelled video.")
        for given, needed, complaint in (
            (self.teacher or self.detector, self.videos, "--teacher and --detector are for --distill"),
            (self.images, self.labels or self.validation, "--images is for labels"),
            (self.validation_images, self.validation, "--validation-images is for --validation"),
        ):
            if given and not needed:
                raise InputError(f"{complaint}. Give that too, or leave the option out.")


@dataclass(frozen=True)
class Augmentation:
    """Attributes:
    rotation: degrees each way.
    scale, shift, colour: the greatest change, as a share.
    flip, occluders, masking, half_body, part: how often.
    """

    flip: float = 0.5
    rotation: float = 30.0
    scale: float = 0.25
    shift: float = 0.06
    colour: float = 0.3
    occluders: float = 0.2
    masking: float = 0.15
    half_body: float = 0.1
    part: float = 0.02

    def only(self, names: Collection[str]) -> "Augmentation":
        if unknown := set(names) - set(AUGMENTATIONS):
            raise InputError(f"--augment is none, or some of {','.join(AUGMENTATIONS)}; got {min(unknown)!r}.")
        return replace(self, **{name: 0.0 for name in AUGMENTATIONS if name not in names})


AUGMENTATIONS = tuple(own.name for own in fields(Augmentation))


@dataclass(frozen=True)
class Recipe:
    """Attributes:
    depth: a ResNet's blocks in each layer; HRNet's blocks between exchanges, then its exchanges in each stage;
        the number of hourglasses, and their levels; or a pose machine's stages, and its kernels' size.
    width: channels of the first layer, the finest branch, or each stage.
    decoder: channels of SimpleBaseline's transposed convolutions, or of HRNet's stem.
    skips: whether each of those convolutions is joined by the ResNet's features of its size.
    weights: the backbone's, with timm's parameter names: a name on Hugging Face, or a safetensors file.
    frozen: parts of a pretrained backbone that are not trained.
    size: the input's width and height.
    margin: a crop's size over that of the person's box.
    squared_error: the papers' loss for maps. Otherwise it is cross-entropy.
    holdout: the share of the pictures that is kept for validation, if there are no labels for that.
    epochs: passes over the people, if the schedule gives neither steps nor minutes.
    """

    family: Family
    depth: tuple[int, ...]
    width: int
    decoder: tuple[int, ...] = ()
    bottleneck: bool = False
    skips: bool = False
    weights: str | None = None
    frozen: tuple[str, ...] = ()
    target: Target = "gaussian"
    size: tuple[int, int] = (96, 128)
    margin: float = 1.1
    squared_error: bool = False
    batch: int = 16
    holdout: float = 0.05
    epochs: int | None = None
    augmentation: Augmentation = field(default_factory=Augmentation)
    schedule: Schedule = field(default_factory=lambda: Schedule(4000, learning_rate=2e-3, optimizer="adamw"))

    def __post_init__(self) -> None:
        if self.target not in get_args(Target):
            raise InputError(f"--supervision is one of {', '.join(get_args(Target))}; got {self.target!r}.")
        step = STRIDE << self.depth[1] if self.family == "hourglass" else 8 if self.family == "cpm" else 32
        if not all(0 < side <= _MAX_SIDE_PX and side % step == 0 for side in self.size):
            raise InputError(
                f"--size is WIDTHxHEIGHT, for this network in multiples of {step} up to {_MAX_SIDE_PX}; "
                f"got {self.size[0]}x{self.size[1]}."
            )
        if self.batch < 2:
            raise InputError(f"--batch is 2 or more; got {self.batch}.")
        if not 0 <= self.holdout < 1:
            raise InputError(f"--holdout is a share, from 0 and below 1; got {self.holdout:g}.")

    @property
    def bottom_up(self) -> bool:
        return self.target in ("paf", "tags")

    @property
    def sigma(self) -> float:
        """Cells; Laplace's b too. It is 2 for a person in 256 pixels, and 3 in 384."""
        return max(max(self.size) / (256 if self.bottom_up else 128), 1.25)


def _resnet(layers: int, *depth: int) -> Recipe:
    weights, frozen = f"timm/resnet{layers}.a1_in1k", ("conv1", "bn1", "layer1")
    return Recipe("simplebaseline", depth, 64, (128, 64, 64), layers >= 50, True, weights, frozen)


def _hrnet(width: int, weights: str, depth: tuple[int, ...] = (4, 1, 4, 3)) -> Recipe:
    frozen = ("conv1", "bn1", "conv2", "bn2", "layer1")
    return Recipe("hrnet", depth, width, (64,), weights=f"timm/{weights}", frozen=frozen)


ARCHITECTURES = {
    "simplebaseline-18": _resnet(18, 2, 2, 2, 2),
    "simplebaseline-34": _resnet(34, 3, 4, 6, 3),
    "simplebaseline-50": _resnet(50, 3, 4, 6, 3),
    "simplebaseline-101": _resnet(101, 3, 4, 23, 3),
    "simplebaseline-152": _resnet(152, 3, 8, 36, 3),
    "hrnet-w18": _hrnet(18, "hrnet_w18.ms_aug_in1k"),
    **{f"hrnet-w{width}": _hrnet(width, f"hrnet_w{width}.ms_in1k") for width in (30, 32, 40, 44, 48)},
    "hourglass": Recipe("hourglass", (2, 3), 64),
    "cpm": Recipe("cpm", (3, 3), 48),
}
_PUBLISHED: dict[Family, dict] = {
    "simplebaseline": {"decoder": (256, 256, 256), "skips": False},
    "hrnet": {},
    "hourglass": {"depth": (8, 4), "width": 256, "size": (256, 256)},
    "cpm": {"depth": (6, 9), "width": 128, "size": (368, 368)},
}


def named(
    arch: str = DEFAULT_ARCH, target: Target = "gaussian", published: bool = False, device: Device = "cpu"
) -> Recipe:
    """By default, a size for half an hour on two cores. With CUDA, it sees four times the pixels."""
    name = {"simplebaseline": DEFAULT_ARCH, "hrnet": "hrnet-w18"}.get(arch.lower(), arch.lower())
    if name not in ARCHITECTURES:
        raise InputError(f"--arch is one of {', '.join(ARCHITECTURES)}; got {arch!r}.")
    recipe = replace(ARCHITECTURES[name], target=target)
    if published or device == "cuda":
        augmentation = Augmentation(scale=0.35, half_body=0.3, part=0.05)
        recipe = replace(recipe, size=(192, 256), margin=1.25, frozen=(), batch=32, augmentation=augmentation)
    if published:
        schedule = Schedule(learning_rate=1e-3, optimizer="adam", decay="drops")
        epochs = 210 if recipe.family == "hrnet" else 140
        recipe = replace(recipe, squared_error=True, epochs=epochs, schedule=schedule, **_PUBLISHED[recipe.family])
    if recipe.bottom_up:
        side = 512 if published or device == "cuda" else 256
        recipe = replace(recipe, size=(side, side), margin=1.0, batch=recipe.batch // 2)
    return recipe
