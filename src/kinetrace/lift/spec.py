"""The description of a lifter, which its ONNX file stores as metadata."""

import json
from dataclasses import asdict, dataclass
from typing import Literal

from kinetrace.core import limits
from kinetrace.core.skeleton import Skeleton

LifterEncoding = Literal["body", "picture"]
_METADATA_KEY = "lifter"
_MAX_WINDOW_FRAMES = 3**7


@dataclass(frozen=True)
class LifterSpec:
    """The network maps (N, T, features) to (N, T - behind - ahead, J, 3) metres in camera axes.

    The field names are the keys of the stored metadata, so they cannot change.

    Attributes:
        encoding: "body" for `features.encode`, or "picture" for `features.normalize_image_points`.
        rate: frames per second.
        behind, ahead: how many frames the receptive field has before and after the predicted frame.
        middle, size: for "picture", the usual centre of the joints in the training data, and their RMS spread.
        rises: for "picture", where each midline joint lay between the mid-hip (0) and the mid-shoulder (1).
        context: for "body", whether the features include those of a `features.TrackContext`.
        adapted: for "picture", whether it was trained on the output of `h36m_adapter`, and so always needs that.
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
    context: bool = False
    adapted: bool = False

    def as_metadata(self) -> dict[str, str]:
        fields = asdict(self) | {"inputs": self.inputs.joints, "outputs": self.outputs.joints}
        return {_METADATA_KEY: json.dumps(fields)}

    @classmethod
    def from_metadata(cls, metadata: dict[str, str]) -> "LifterSpec":
        """Raises KeyError, TypeError or ValueError if the metadata does not describe a lifter."""
        fields = json.loads(metadata[_METADATA_KEY])
        spec = cls(**fields | {name: Skeleton(tuple(fields[name])) for name in ("inputs", "outputs")})
        if not spec._is_valid():
            raise ValueError(spec)
        return spec

    def _is_valid(self) -> bool:
        window, rises = self.behind + self.ahead, dict(self.rises)
        return (
            all(isinstance(name, str) for name in (*self.inputs.joints, *self.outputs.joints, *rises))
            and isinstance(window, int)
            and min(self.behind, self.ahead) >= 0
            and window < _MAX_WINDOW_FRAMES
            and 0 < self.rate <= limits.FRAME_RATE.maximum
            and len(self.middle) == 2
            and self.size > 0
            and isinstance(self.context, bool)
            and all(abs(number) < 1e6 for number in (*self.middle, self.size, *rises.values()))
        )
