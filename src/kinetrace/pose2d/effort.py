"""What each `--quality` spends."""

from dataclasses import dataclass

from kinetrace.core.options import Quality
from kinetrace.models.catalog import FULL, HEAVY, LITE, Asset


@dataclass(frozen=True)
class Effort:
    """Attributes:
    searching: the landmark network that confirms a detection.
    landmarks: the one whose keypoints are kept.
    always_mirror: every frame also gets a mirrored pass.
    spare_passes: further passes that a person earns each frame, saved up for hard moments.
    search_share: scales how many detector tiles a frame may use.
    """

    searching: Asset
    landmarks: Asset
    always_mirror: bool
    spare_passes: float
    search_share: float


EFFORTS: dict[Quality, Effort] = {
    "fast": Effort(LITE, LITE, always_mirror=False, spare_passes=0.08, search_share=0.6),
    "balanced": Effort(FULL, FULL, always_mirror=False, spare_passes=0.12, search_share=1),
    "best": Effort(FULL, HEAVY, always_mirror=True, spare_passes=2, search_share=5),
}
