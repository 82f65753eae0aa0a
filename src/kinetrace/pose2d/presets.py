"""What each `--quality` spends."""

from dataclasses import dataclass

from kinetrace.core.options import Quality
from kinetrace.models.catalog import BLAZEPOSE_FULL, BLAZEPOSE_HEAVY, BLAZEPOSE_LITE, Asset


@dataclass(frozen=True)
class QualityPreset:
    """Attributes:
    searching: the landmark network that confirms a detection.
    following: the one that reads every frame.
    referee: the one that gives a second opinion on hard frames, and on every photo.
    thorough: every frame gets two passes, plain and mirrored, and no optical flow; every photo gets all its passes.
    second_looks: how many of them a person earns each frame, saved up for hard moments.
    search_share: scales how many detector tiles a frame may use.
    crowds: whether the first frame is also searched for tiny people and for those in a crowd with no face in view.
    hasty: whether optical flow spares a brought model the frames in which someone is calm.
    """

    searching: Asset
    following: Asset
    referee: Asset
    thorough: bool
    second_looks: float
    search_share: float
    crowds: bool = True
    hasty: bool = False


PRESETS: dict[Quality, QualityPreset] = {
    "fast": QualityPreset(
        BLAZEPOSE_LITE, BLAZEPOSE_LITE, BLAZEPOSE_FULL, thorough=False, second_looks=0.03, search_share=0.6, hasty=True
    ),
    "balanced": QualityPreset(
        BLAZEPOSE_FULL, BLAZEPOSE_FULL, BLAZEPOSE_HEAVY, thorough=False, second_looks=0.025, search_share=1
    ),
    "best": QualityPreset(
        BLAZEPOSE_HEAVY, BLAZEPOSE_HEAVY, BLAZEPOSE_HEAVY, thorough=True, second_looks=1, search_share=4
    ),
}
