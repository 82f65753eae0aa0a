"""What a lifter's ONNX file says of itself."""

import json
from dataclasses import asdict, dataclass
from typing import Literal

from kinetrace.core import limits
from kinetrace.core.skeleton import Skeleton

LifterEncoding = Literal["body", "picture"]
_KEY = "lifter"
_LONGEST_WINDOW = 3**7  # frames


@dataclass(frozen=True)
class LifterSpec:
    """The network takes (N, T, features) and gives (N, T - behind - ahead, J, 3) metres in the camera's axes.

    Attributes:
        encoding: "body" is `features.encode`; "picture" is `features.in_picture`.
        rate: frames/s.
        behind, ahead: the frames that it reads before and after the one that it answers for.
        middle, size: for "picture", where the joints of its training data usually were, and their RMS spread.
        rises: for "picture", how far each midline joint was from mid-hip (0) towards mid-shoulder (1).
    """

    encoding: LifterEncoding
    inputs: Skeleton
    outputs: Skeleton
    rate: float
    behind: int
    ahead: int
    middle: tuple[float, float] = (0.0, 0.0)
    size: float = 1.0
    rises: tuple[tuple[str, float], ...] = ()

    def as_metadata(self) -> dict[str, str]:
        return {_KEY: json.dumps(asdict(self) | {"inputs": self.inputs.joints, "outputs": self.outputs.joints})}

    @classmethod
    def from_metadata(cls, metadata: dict[str, str]) -> "LifterSpec":
        """Raises KeyError, TypeError or ValueError if the file has no card."""
        said = json.loads(metadata[_KEY])
        card = cls(**said | {name: Skeleton(tuple(said[name])) for name in ("inputs", "outputs")})
        reach_fits = min(card.behind, card.ahead) >= 0 and card.behind + card.ahead < _LONGEST_WINDOW
        if not (reach_fits and 0 < card.rate <= limits.FRAME_RATE.maximum):
            raise ValueError(card)
        return card
