"""Named training recipes for lifters. This module does not need torch."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from kinetrace.core.errors import InputError
from kinetrace.train.schedule import Schedule

Branch = Literal["attention", "convolution"]


@dataclass(frozen=True)
class LifterRecipe:
    """Everything that determines a trained lifter, apart from its data.

    Attributes:
        family: the module in `networks` whose `network_for(skeleton, recipe, sample)` builds the network.
        simulated: train on motion capture, with simulated 2D keypoints. Otherwise use a dataset's own joints and
            cameras, as the papers do.
        context: also simulate BlazePose's own errors, and give the network each window's `features.TrackContext`.
        blocks: the number of residual blocks, or of layers in each branch. A temporal network's receptive field is 3 **
            (blocks + 1) frames.
        depth: the number of further blocks of kernel size 1 in a temporal network.
        hidden: the width of the transformer's penultimate layer.
        batch: the number of windows in a batch.
        strides, targets: a window has `targets` target frames, 3 ** strides apart, which share most of the computation.
        epochs: the number of passes over the dataset, if the schedule has neither steps nor minutes.
        augment: randomise each labelled window's heading, position and body, and project it again.
        noise_px: the standard deviation of noise added to the dataset's 2D keypoints.
        labels: the fraction of the dataset whose 3D labels are used.
        semi_supervised: also train on the rest of the dataset, by reprojection.
    """

    family: str = "temporal"
    single_frame: bool = False
    simulated: bool = False
    context: bool = False
    blocks: int = 2
    channels: int = 256
    depth: int = 0
    causal: bool = False
    dropout: float = 0.0
    branches: tuple[Branch, ...] = ("attention", "convolution")
    hidden: int = 512
    virtual_bones: bool = True
    length_loss: bool = True
    batch: int = 256
    strides: int = 0
    targets: int = 1
    epochs: int | None = None
    augment: bool = True
    noise_px: float = 0.0
    labels: float = 1.0
    semi_supervised: bool = False
    schedule: Schedule = field(default_factory=Schedule)

    def __post_init__(self) -> None:
        if self.channels < 1 or self.batch < 2:
            raise InputError(
                f"`channels` must be at least 1, and `batch` at least 2; got {self.channels} and {self.batch}."
            )
        if not 0 < self.labels <= 1:
            raise InputError(f"`labels` must be a fraction, such as 0.05 for 5 %; got {self.labels:g}.")
        if not 0 <= self.noise_px < 1000:
            raise InputError(f"`noise_px` is in pixels, from 0 to 1000; got {self.noise_px:g}.")
        if self.simulated and (self.noise_px or self.labels < 1 or self.semi_supervised or not self.augment):
            raise InputError(
                "`noise_px`, `labels`, `augment=False` and `semi_supervised` apply only to the published lifters. "
                "Choose one with `arch`."
            )
        if self.semi_supervised and (self.family != "temporal" or self.labels == 1):
            raise InputError("`semi_supervised` needs a temporal or causal `arch`, and `labels` below 1.")

    @property
    def mirrors(self) -> bool:
        """Whether half of a dataset's windows are mirrored. Of the papers, only the temporal network's does that."""
        return self.augment or not self.single_frame

    @property
    def window(self) -> int:
        """The receptive field, in frames."""
        return 1 if self.single_frame else 3 ** (self.blocks + 1)

    @property
    def ahead(self) -> int:
        """The number of future frames in the receptive field."""
        return 0 if self.causal else self.window // 2

    @property
    def behind(self) -> int:
        return self.window - 1 - self.ahead

    @property
    def frames(self) -> int:
        """The number of frames in a training window."""
        return self.window + 3**self.strides * (self.targets - 1)

    @property
    def target_frames(self) -> slice:
        return slice(self.behind, self.frames - self.ahead, 3**self.strides)


def _temporal(blocks: int, batch: int, targets: int, steps: int) -> tuple[LifterRecipe, LifterRecipe]:
    small = LifterRecipe(blocks=blocks, batch=batch, strides=2, targets=targets, schedule=Schedule(steps))
    paper = Schedule(None, None, 1e-3, "amsgrad", "exponential", last_share=0.95**80, last_momentum=0.001)
    return small, LifterRecipe(
        blocks=blocks, channels=1024, dropout=0.25, batch=1024, strides=blocks + 1, epochs=80, schedule=paper
    )


def _replace_both(pair: tuple[LifterRecipe, LifterRecipe], **changes: Any) -> tuple[LifterRecipe, LifterRecipe]:
    return replace(pair[0], **changes), replace(pair[1], **changes)


def _single_frame(family: str, **settings: Any) -> LifterRecipe:
    return LifterRecipe(family, single_frame=True, **settings)


def _adam(rate: float, last_share: float = 1.0) -> Schedule:
    return Schedule(None, None, rate, "adam", "exponential", last_share)


_TEMPORAL = {27: _temporal(2, 256, 6, 8000), 81: _temporal(3, 128, 12, 8000), 243: _temporal(4, 64, 24, 6000)}
_TRANSFORMER = (
    _single_frame(
        "transformer", blocks=2, channels=64, hidden=256, batch=512, schedule=Schedule(6000, learning_rate=8e-3)
    ),
    _single_frame("transformer", blocks=4, channels=256, hidden=1024, batch=512, epochs=80, schedule=_adam(1e-5)),
)
# Each name has a small recipe, which trains on a CPU in minutes, and the paper's recipe.
_PUBLISHED = {
    **{f"temporal{frames}": pair for frames, pair in _TEMPORAL.items()},
    **{f"causal{frames}": _replace_both(pair, causal=True) for frames, pair in _TEMPORAL.items()},
    "trajectory": _replace_both((_TEMPORAL[27][0], _TEMPORAL[243][1]), family="trajectory"),
    "transformer": _TRANSFORMER,
    "transformer-attention": _replace_both(_TRANSFORMER, branches=("attention",)),
    "transformer-convolution": _replace_both(_TRANSFORMER, branches=("convolution",)),
    "transformer-no-virtual": _replace_both(_TRANSFORMER, virtual_bones=False),
    "transformer-no-length": _replace_both(_TRANSFORMER, length_loss=False),
    "martinez": (
        _single_frame("martinez", channels=384, batch=1024, schedule=Schedule(3000)),
        _single_frame("martinez", channels=1024, dropout=0.5, batch=64, epochs=200, schedule=_adam(1e-3, 0.14)),
    ),
    "semgcn": (
        _single_frame("semgcn", blocks=4, channels=64, schedule=Schedule(3000, learning_rate=0.01)),
        _single_frame("semgcn", blocks=4, channels=128, batch=64, epochs=100, schedule=_adam(1e-3, 0.37)),
    ),
}
_SHIPPED = LifterRecipe(
    simulated=True, context=True, blocks=3, channels=448, depth=3, strides=2, targets=9, schedule=Schedule(8925)
)
_BUILT_IN = {
    "shipped": _SHIPPED,
    "shipped-causal": replace(_SHIPPED, causal=True, context=False, channels=256, depth=2, schedule=Schedule(3917)),
    "shipped-temporal243": replace(
        _SHIPPED, blocks=4, depth=0, batch=64, targets=12, schedule=Schedule(1337, learning_rate=1e-3)
    ),
    "shipped-transformer": replace(
        _TRANSFORMER[0], simulated=True, batch=256, schedule=Schedule(3473, learning_rate=8e-3)
    ),
}
ADAPTATION_SCHEDULE = Schedule(100, learning_rate=5e-5, optimizer="adam")
LIFTER_NAMES = (*_BUILT_IN, *_PUBLISHED)


def named(name: str = "shipped", published: bool = False) -> LifterRecipe:
    """Returns a recipe by name. With `published`, it has the paper's size, optimiser and epochs, which need a GPU."""
    key = name.lower().replace("_", "-")
    if key not in LIFTER_NAMES:
        raise InputError(f"the architecture must be one of {', '.join(LIFTER_NAMES)}; got {name!r}.")
    if key in _BUILT_IN and published:
        raise InputError(f"`published` needs an `arch` from a paper: {', '.join(_PUBLISHED)}.")
    return _BUILT_IN[key] if key in _BUILT_IN else replace(_PUBLISHED[key][published], augment=not published)
