"""The presets: the default backend and thresholds of each `--quality`, and the stages of each `--method`."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kinetrace.core.options import (
    BLAZEPOSE_NAME,
    DEFAULT_RUBRIC,
    Fusion,
    Method,
    NetworkOptions,
    People,
    Quality,
    Rubric,
)
from kinetrace.models import store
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


PRESETS: dict[Quality, QualityPreset] = {
    "fast": QualityPreset(
        PoseConfig().override(
            photo_search={
                "accept_score": 0.55,
                "convergence_min_scores": (0.12, 0.2),
                "centre_filled_score": 0.45,
                "explaining_score": 0.5,
                "explained_face_distance": 0.08,
            },
            image={"single_pass": True},
            scheduler={"budget_scale": 0.6},
            follower={"refinement_per_frame": 0.03},
            box_tracker={"use_flow": True},
            linking={"convincing_score": 0.5},  # the lite network gives the same person a lower score
        ),
        BlazePoseWeights(BLAZEPOSE_LITE, BLAZEPOSE_FULL),
        proposal_quality="fast",
    ),
    "balanced": QualityPreset(PoseConfig(), BlazePoseWeights(BLAZEPOSE_FULL, BLAZEPOSE_HEAVY)),
    "best": QualityPreset(
        PoseConfig().override(
            search={"dense_in_multi_view": True},
            photo_search={"accept_score": math.inf, "centre_filled_score": 0.6, "explaining_score": 0.65},
            image={"early_stop_score": math.inf, "early_stop_agreement": math.inf},
            scheduler={"budget_scale": 4},
            follower={"refinement_per_frame": 1, "flip_test": True, "use_flow": False, "min_striding_fps": math.inf},
            box_tracker={"detect_every_frame": True},
            chunks={"max_poses": 800},
        ),
        BlazePoseWeights(BLAZEPOSE_HEAVY, BLAZEPOSE_HEAVY),
    ),
}


def find_default_assets(options: NetworkOptions) -> set[Asset] | None:
    """The weights of a run that names no network, if all are on this machine. Any others are known only once loaded."""
    preset = PRESETS[options.quality]
    if options != NetworkOptions(options.quality) or preset.model != BLAZEPOSE_NAME or preset.detector:
        return None
    assets = {BLAZEPOSE_DETECTOR, preset.blazepose.pose, preset.blazepose.refinement}
    return assets if all(map(store.find, assets)) else None


@dataclass(frozen=True)
class MethodPreset:
    """The stages of a published system.

    Attributes:
        weights: for the options `detector`, `model` and `lifter`, the patterns of the file names under which the
            published networks are looked for in the models folders.
        lifter: the shipped lifter that runs if the user has no other.
        fusion, fusion_without_imus: the heatmap methods.
    """

    weights: dict[str, tuple[str, ...]]
    lifter: str | None = None
    people: People = "all"
    fusion: Fusion = "auto"
    fusion_without_imus: Fusion = "auto"
    rubric: Rubric = DEFAULT_RUBRIC

    def options(self, has_imus: bool) -> dict[str, Any]:
        """The options of a capture that run these stages, with the published networks that are on this machine."""
        fusion = self.fusion if has_imus else self.fusion_without_imus
        found = {name: path for name, patterns in self.weights.items() if (path := _find_largest(patterns))}
        return {"lifter": self.lifter, "people": self.people, "fusion": fusion} | found


METHODS: dict[Method, MethodPreset] = {
    "yolov5-hr-tcm": MethodPreset(
        {"detector": ("yolov5*.onnx",), "model": ("hrnet*.onnx", "pose_hrnet*.onnx"), "lifter": ("temporal243*.onnx",)},
        lifter="temporal243",
        people="tallest",
        rubric="dance",
    ),
    "multi-branch-transformer": MethodPreset({"lifter": ("transformer*.onnx",)}, lifter="transformer"),
    "geofuse++": MethodPreset(
        {"model": ("simplebaseline*.onnx", "pose_resnet*.onnx")}, fusion="orn+,orpsm+", fusion_without_imus="psm+"
    ),
}


def _find_largest(patterns: tuple[str, ...]) -> Path | None:
    """The largest match in the first models folder that has any. The papers use the large network of each family."""
    for folder in store.search_folders():
        if files := sorted(file for pattern in patterns for file in folder.glob(pattern) if file.is_file()):
            return max(files, key=lambda file: file.stat().st_size)
    return None
