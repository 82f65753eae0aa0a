"""Markerless motion capture on an ordinary computer."""

import importlib
from typing import TYPE_CHECKING

from kinetrace.core.errors import InputError, KinetraceError, ModelError
from kinetrace.core.version import VERSION as __version__

if TYPE_CHECKING:
    from kinetrace.analysis.kinematics.derive import Kinematics, derive_kinematics
    from kinetrace.analysis.measures.measure import measure
    from kinetrace.analysis.measures.results import Measures
    from kinetrace.analysis.scoring.matching import Recognition
    from kinetrace.batch.outcome import Outcome
    from kinetrace.batch.runner import run
    from kinetrace.body.parts.hands import hand_motion
    from kinetrace.core.capture import Edit, Person
    from kinetrace.core.custom_stages import OwnDetector, OwnLifter, OwnModel
    from kinetrace.core.keypoints import Keypoints
    from kinetrace.core.motion import Motion, State
    from kinetrace.evaluate.result import Evaluation
    from kinetrace.evaluate.runner2d import evaluate_2d
    from kinetrace.evaluate.runner3d import evaluate_3d
    from kinetrace.models.resolver import fetch_models
    from kinetrace.pipeline.calibrate import Calibrated, calibrate
    from kinetrace.pipeline.class_scores import ClassScores, score_class
    from kinetrace.pipeline.corrections.job import edit
    from kinetrace.pipeline.export import export
    from kinetrace.pipeline.multi_view import fuse
    from kinetrace.pipeline.networks import load_pose_networks
    from kinetrace.pipeline.result import Capture, load
    from kinetrace.pipeline.score import Score, recognise, score
    from kinetrace.pipeline.sessions import ChangeReport, GaitReport, analyse_gait, compare
    from kinetrace.pipeline.single_view import capture
    from kinetrace.pose2d.backend import PoseBackend
    from kinetrace.realtime.instant import Instant
    from kinetrace.realtime.session import Live, live


__all__ = [
    "Calibrated",
    "Capture",
    "ChangeReport",
    "ClassScores",
    "Edit",
    "Evaluation",
    "GaitReport",
    "InputError",
    "Instant",
    "Keypoints",
    "Kinematics",
    "KinetraceError",
    "Live",
    "Measures",
    "ModelError",
    "Motion",
    "Outcome",
    "OwnDetector",
    "OwnLifter",
    "OwnModel",
    "Person",
    "PoseBackend",
    "Recognition",
    "Score",
    "State",
    "__version__",
    "analyse_gait",
    "calibrate",
    "capture",
    "compare",
    "derive_kinematics",
    "edit",
    "evaluate_2d",
    "evaluate_3d",
    "export",
    "fetch_models",
    "fuse",
    "hand_motion",
    "live",
    "load",
    "load_pose_networks",
    "measure",
    "recognise",
    "run",
    "score",
    "score_class",
]

# Each name is imported on first use, so that `kinetrace --help` loads no numerical library.
_MODULE_OF = {
    "Calibrated": "pipeline.calibrate",
    "Capture": "pipeline.result",
    "ChangeReport": "pipeline.sessions",
    "ClassScores": "pipeline.class_scores",
    "Edit": "core.capture",
    "Evaluation": "evaluate.result",
    "GaitReport": "pipeline.sessions",
    "Instant": "realtime.instant",
    "Keypoints": "core.keypoints",
    "Kinematics": "analysis.kinematics.derive",
    "Live": "realtime.session",
    "Measures": "analysis.measures.results",
    "Motion": "core.motion",
    "Outcome": "batch.outcome",
    "OwnDetector": "core.custom_stages",
    "OwnLifter": "core.custom_stages",
    "OwnModel": "core.custom_stages",
    "Person": "core.capture",
    "PoseBackend": "pose2d.backend",
    "Recognition": "analysis.scoring.matching",
    "Score": "pipeline.score",
    "State": "core.motion",
    "analyse_gait": "pipeline.sessions",
    "calibrate": "pipeline.calibrate",
    "capture": "pipeline.single_view",
    "compare": "pipeline.sessions",
    "derive_kinematics": "analysis.kinematics.derive",
    "edit": "pipeline.corrections.job",
    "evaluate_2d": "evaluate.runner2d",
    "evaluate_3d": "evaluate.runner3d",
    "export": "pipeline.export",
    "fetch_models": "models.resolver",
    "fuse": "pipeline.multi_view",
    "hand_motion": "body.parts.hands",
    "live": "realtime.session",
    "load": "pipeline.result",
    "load_pose_networks": "pipeline.networks",
    "measure": "analysis.measures.measure",
    "recognise": "pipeline.score",
    "run": "batch.runner",
    "score": "pipeline.score",
    "score_class": "pipeline.class_scores",
}


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'kinetrace' has no attribute {name!r}")
    return getattr(importlib.import_module(f"kinetrace.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
