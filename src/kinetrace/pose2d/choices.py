"""What a user may choose of the 2D stage. Light enough to import for `--help`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from kinetrace.core.options import DEFAULT_QUALITY, Device, Quality

if TYPE_CHECKING:
    from kinetrace.core.own import OwnDetector, OwnModel

Decoder = Literal["argmax", "quarter", "dark", "udp", "daec", "soft-argmax", "integral"]
ColourOrder = Literal["rgb", "bgr"]
BLAZEPOSE_NAME, NO_DETECTOR = "blazepose", "none"


@dataclass(frozen=True)
class Choices:
    """As `kinetrace.capture` takes them. None leaves the choice to the model's file, its family, or the quality."""

    quality: Quality = DEFAULT_QUALITY
    model: "str | OwnModel | None" = None
    detector: "str | OwnDetector | None" = None
    device: Device = "cpu"
    decoder: Decoder | None = None
    flip_test: bool | None = None
    colour_order: ColourOrder | None = None
