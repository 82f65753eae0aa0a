"""The default backend and thresholds of each `--quality`."""

import math
from dataclasses import dataclass

from kinetrace.core.options import BLAZEPOSE_NAME, Quality
from kinetrace.models.catalog import BLAZEPOSE_DETECTOR, BLAZEPOSE_FULL, BLAZEPOSE_HEAVY, BLAZEPOSE_LITE, Asset
from kinetrace.pose2d.config import PoseConfig


@dataclass(frozen=True)
class BlazePoseWeights:
    """The landmark network that BlazePose uses in each role.

    Attributes:
        pose: confirms detections, and runs on every frame.
        refinement: runs again on the hard frames of a video, and on every photo.
    """

    pose: Asset
    refinement: Asset


@dataclass(frozen=True)
class QualityPreset:
    """What a quality runs.

    Attributes:
        blazepose: the weights, wherever BlazePose is used.
        model: the default pose model, named as for `--model`.
        detector: the default detector for that model, named as for `--detector`. None leaves detection to a one-stage
            model, or else to BlazePose.
        proposal_quality: the preset with which BlazePose tracks people for another model. It only places the ROIs,
            for which its best is not worth the time.
    """

    config: PoseConfig
    blazepose: BlazePoseWeights
    model: str = BLAZEPOSE_NAME
    detector: str | None = None
    proposal_quality: Quality = "balanced"

    @property
    def default_assets(self) -> set[Asset] | None:
        """The weights of a run that names no network; None if they are not known until the networks are loaded."""
        if self.model != BLAZEPOSE_NAME or self.detector:
            return None
        return {BLAZEPOSE_DETECTOR, self.blazepose.pose, self.blazepose.refinement}


PRESETS: dict[Quality, QualityPreset] = {
    "fast": QualityPreset(
        PoseConfig().override(
            scheduler={"budget_scale": 0.6},
            follower={"refinement_per_frame": 0.03},
            box_tracker={"use_flow": True},
        ),
        BlazePoseWeights(BLAZEPOSE_LITE, BLAZEPOSE_FULL),
        proposal_quality="fast",
    ),
    "balanced": QualityPreset(PoseConfig(), BlazePoseWeights(BLAZEPOSE_FULL, BLAZEPOSE_HEAVY)),
    "best": QualityPreset(
        PoseConfig().override(
            search={"dense_in_multi_view": True},
            image={"early_stop_score": math.inf, "early_stop_agreement": math.inf},
            scheduler={"budget_scale": 4},
            follower={"refinement_per_frame": 1, "flip_test": True, "use_flow": False},
            box_tracker={"detect_every_frame": True},
            chunks={"max_poses": 800},
        ),
        BlazePoseWeights(BLAZEPOSE_HEAVY, BLAZEPOSE_HEAVY),
    ),
}
