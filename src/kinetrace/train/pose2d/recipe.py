"""Named training recipes for 2D networks, at sizes for a CPU and as published. This module does not need torch."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Literal, get_args

from kinetrace.core.errors import InputError
from kinetrace.core.options import Device, PathLike
from kinetrace.train.schedule import Schedule

Family = Literal["simplebaseline", "hrnet", "hourglass", "cpm"]
Target = Literal["gaussian", "laplace", "offsets", "coordinates", "integral", "simcc", "paf", "tags"]
STRIDE = 4  # input pixels per heatmap cell
DEFAULT_ARCH = "simplebaseline-18"
_MAX_SIDE_PX = 2048
DEFAULT_MAX_FRAMES = 30_000


@dataclass(frozen=True)
class Sources:
    """The data to train on.

    Attributes:
        labels: a file in COCO's format, or the folder of a 2D or 3D dataset, whose `train` split is used.
        images: the folder of the labels' images, if it is not next to them.
        validation: other labels, which are used only for validation.
        videos: unlabelled clips or photos, for the `teacher` to pseudo-label.
        teacher, detector: like `model` and `detector` in `kinetrace.capture`. The default is BlazePose.
        frames: the most frames to take from a 3D dataset's videos. They are held in memory as JPEG.
    """

    labels: PathLike | None = None
    images: PathLike | None = None
    validation: PathLike | None = None
    validation_images: PathLike | None = None
    videos: Sequence[PathLike] = ()
    teacher: PathLike | None = None
    detector: PathLike | None = None
    frames: int = DEFAULT_MAX_FRAMES

    def __post_init__(self) -> None:
        if self.frames < 1:
            raise InputError(f"`frames` must be at least 1; got {self.frames}.")
        if not self.labels and not self.videos:
            raise InputError("there is nothing to train on. Give labels, or unlabelled video for distillation.")
        for given, needed, problem in (
            (
                self.teacher or self.detector,
                self.videos,
                "`teacher` and `detector` need unlabelled video for distillation",
            ),
            (self.images, self.labels or self.validation, "`images` needs labels"),
            (self.validation_images, self.validation, "`validation_images` needs `validation`"),
        ):
            if given and not needed:
                raise InputError(f"{problem}. Give that too, or leave the option out.")


@dataclass(frozen=True)
class Augmentation:
    """The strength of each augmentation. 0 turns one off.

    Attributes:
        rotation: the largest rotation in either direction, in degrees.
        scale, shift, colour: the largest change, as a fraction.
        flip, occluders, masking, half_body, part: probabilities.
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
        """Returns a copy with every other augmentation turned off."""
        if unknown := set(names) - set(AUGMENTATIONS):
            raise InputError(
                f"`augmentation` must be none, or some of {','.join(AUGMENTATIONS)}; got {min(unknown)!r}."
            )
        return replace(self, **{name: 0.0 for name in AUGMENTATIONS if name not in names})


AUGMENTATIONS = tuple(augmentation.name for augmentation in fields(Augmentation))


@dataclass(frozen=True)
class Recipe:
    """Everything that determines a trained 2D network, apart from its data.

    Attributes:
        depth: for a ResNet, the blocks in each layer; for HRNet, the blocks in a module and then the modules in each
            stage; for hourglasses, the stacks and their levels; for a pose machine, the stages and the kernel size.
        width: the channels of the first layer, of the highest-resolution branch, or of each stage.
        decoder: the channels of SimpleBaseline's transposed convolutions, or of HRNet's stem.
        skips: whether those transposed convolutions have skip connections from the ResNet.
        weights: pretrained backbone weights with timm's parameter names: a Hugging Face name, or a safetensors file.
        frozen: the parts of a pretrained backbone that are not trained.
        size: the input's width and height.
        margin: the ratio of a crop's size to that of the person's bounding box.
        squared_error: use the papers' loss for heatmaps, instead of cross-entropy.
        holdout: the fraction of the images that is held out for validation, if there are no validation labels.
        epochs: the number of passes over the people, if the schedule has neither steps nor minutes.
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
            raise InputError(f"`target` must be one of {', '.join(get_args(Target))}; got {self.target!r}.")
        step = STRIDE << self.depth[1] if self.family == "hourglass" else 8 if self.family == "cpm" else 32
        if not all(0 < side <= _MAX_SIDE_PX and side % step == 0 for side in self.size):
            raise InputError(
                f"for this network, the sides of `size` must be multiples of {step} up to {_MAX_SIDE_PX}; "
                f"got {self.size[0]}x{self.size[1]}."
            )
        if self.batch < 2:
            raise InputError(f"`batch` must be at least 2; got {self.batch}.")
        if not 0 <= self.holdout < 1:
            raise InputError(f"`holdout` must be a fraction, from 0 to below 1; got {self.holdout:g}.")

    @property
    def bottom_up(self) -> bool:
        return self.target in ("paf", "tags")

    @property
    def sigma(self) -> float:
        """The target's standard deviation (or Laplace scale) in cells: 2 for a 256-pixel crop, and 3 for 384."""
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
    """Returns a recipe by name.

    The default trains in half an hour on two cores. With CUDA, the input has four times the pixels.
    """
    name = {"simplebaseline": DEFAULT_ARCH, "hrnet": "hrnet-w18"}.get(arch.lower(), arch.lower())
    if name not in ARCHITECTURES:
        raise InputError(f"`arch` must be one of {', '.join(ARCHITECTURES)}; got {arch!r}.")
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
