"""Markerless motion capture on an ordinary computer."""

import importlib
from types import FunctionType
from typing import TYPE_CHECKING

from kinetrace.core.errors import InputError, KinetraceError, ModelError
from kinetrace.core.version import VERSION as __version__

if TYPE_CHECKING:
    from kinetrace import stages
    from kinetrace.analysis.clinical.changes import Change
    from kinetrace.analysis.clinical.gait_analysis import GaitAnalysis, GaitCurve
    from kinetrace.analysis.kinematics.derive import Kinematics, derive_kinematics
    from kinetrace.analysis.kinematics.signals import Signals
    from kinetrace.analysis.measures.estimates import Estimate
    from kinetrace.analysis.measures.measure import measure
    from kinetrace.analysis.measures.results import Fall, Gait, GaitCycle, GaitStep, Jump, Measures, Repetition
    from kinetrace.analysis.scoring.matching import Recognition, ReferenceCandidate
    from kinetrace.analysis.scoring.performers import Performer
    from kinetrace.analysis.scoring.results import (
        FrameDeviations,
        FrameMarks,
        PartScore,
        ScoredRepetition,
        TimingScore,
        WorstMoment,
    )
    from kinetrace.batch.outcome import Outcome
    from kinetrace.batch.runner import run
    from kinetrace.body.parts.hands import hand_motion
    from kinetrace.core.camera import BackgroundMotion, Camera, CameraPath
    from kinetrace.core.capture import Edit, FitContext, Person, Recording, Repair, View
    from kinetrace.core.custom_stages import OwnDetector, OwnLifter, OwnModel
    from kinetrace.core.keypoints import JointHeatmaps, Keypoints
    from kinetrace.core.motion import Angles, Motion, State
    from kinetrace.core.parts.values import PartKeypoints, TrackedPart
    from kinetrace.core.sensors import ImuCalibration
    from kinetrace.core.skeleton import Skeleton
    from kinetrace.evaluate.result import Evaluation
    from kinetrace.evaluate.runner2d import evaluate_2d
    from kinetrace.evaluate.runner3d import evaluate_3d
    from kinetrace.formats.keypoints.supervision_keypoints import from_supervision
    from kinetrace.lift.forecasting import predict_motion
    from kinetrace.media.color import ColorSpace
    from kinetrace.media.frame import Frame
    from kinetrace.models.resolver import fetch_models
    from kinetrace.pipeline.calibrate import Calibrated, calibrate
    from kinetrace.pipeline.class_scores import ClassScores, score_class
    from kinetrace.pipeline.corrections.job import edit
    from kinetrace.pipeline.export import export
    from kinetrace.pipeline.multi_view import fuse
    from kinetrace.pipeline.networks import load_pose_networks
    from kinetrace.pipeline.result import Capture, load
    from kinetrace.pipeline.score import Score, recognise, score
    from kinetrace.pipeline.sessions import ChangeReport, GaitReport, SessionTrial, analyse_gait, compare
    from kinetrace.pipeline.single_view import capture
    from kinetrace.pose2d.backend import PoseBackend
    from kinetrace.realtime.instant import Instant
    from kinetrace.realtime.scoring import RunningScore, Tally
    from kinetrace.realtime.session import Live, live


__all__ = [
    "Angles",
    "BackgroundMotion",
    "Calibrated",
    "Camera",
    "CameraPath",
    "Capture",
    "Change",
    "ChangeReport",
    "ClassScores",
    "ColorSpace",
    "Edit",
    "Estimate",
    "Evaluation",
    "Fall",
    "FitContext",
    "Frame",
    "FrameDeviations",
    "FrameMarks",
    "Gait",
    "GaitAnalysis",
    "GaitCurve",
    "GaitCycle",
    "GaitReport",
    "GaitStep",
    "ImuCalibration",
    "InputError",
    "Instant",
    "JointHeatmaps",
    "Jump",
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
    "PartKeypoints",
    "PartScore",
    "Performer",
    "Person",
    "PoseBackend",
    "Recognition",
    "Recording",
    "ReferenceCandidate",
    "Repair",
    "Repetition",
    "RunningScore",
    "Score",
    "ScoredRepetition",
    "SessionTrial",
    "Signals",
    "Skeleton",
    "State",
    "Tally",
    "TimingScore",
    "TrackedPart",
    "View",
    "WorstMoment",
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
    "from_supervision",
    "fuse",
    "hand_motion",
    "live",
    "load",
    "load_pose_networks",
    "measure",
    "predict_motion",
    "recognise",
    "run",
    "score",
    "score_class",
    "stages",
]

# Each name is imported on first use, so that `kinetrace --help` loads no numerical library.
_MODULE_OF = {
    "Angles": "core.motion",
    "BackgroundMotion": "core.camera",
    "Calibrated": "pipeline.calibrate",
    "Camera": "core.camera",
    "CameraPath": "core.camera",
    "Capture": "pipeline.result",
    "Change": "analysis.clinical.changes",
    "ChangeReport": "pipeline.sessions",
    "ClassScores": "pipeline.class_scores",
    "ColorSpace": "media.color",
    "Edit": "core.capture",
    "Estimate": "analysis.measures.estimates",
    "Evaluation": "evaluate.result",
    "Fall": "analysis.measures.results",
    "FitContext": "core.capture",
    "Frame": "media.frame",
    "FrameDeviations": "analysis.scoring.results",
    "FrameMarks": "analysis.scoring.results",
    "Gait": "analysis.measures.results",
    "GaitAnalysis": "analysis.clinical.gait_analysis",
    "GaitCurve": "analysis.clinical.gait_analysis",
    "GaitCycle": "analysis.measures.results",
    "GaitReport": "pipeline.sessions",
    "GaitStep": "analysis.measures.results",
    "ImuCalibration": "core.sensors",
    "Instant": "realtime.instant",
    "JointHeatmaps": "core.keypoints",
    "Jump": "analysis.measures.results",
    "Keypoints": "core.keypoints",
    "Kinematics": "analysis.kinematics.derive",
    "Live": "realtime.session",
    "Measures": "analysis.measures.results",
    "Motion": "core.motion",
    "Outcome": "batch.outcome",
    "OwnDetector": "core.custom_stages",
    "OwnLifter": "core.custom_stages",
    "OwnModel": "core.custom_stages",
    "PartKeypoints": "core.parts.values",
    "PartScore": "analysis.scoring.results",
    "Performer": "analysis.scoring.performers",
    "Person": "core.capture",
    "PoseBackend": "pose2d.backend",
    "Recognition": "analysis.scoring.matching",
    "Recording": "core.capture",
    "ReferenceCandidate": "analysis.scoring.matching",
    "Repair": "core.capture",
    "Repetition": "analysis.measures.results",
    "RunningScore": "realtime.scoring",
    "Score": "pipeline.score",
    "ScoredRepetition": "analysis.scoring.results",
    "SessionTrial": "pipeline.sessions",
    "Signals": "analysis.kinematics.signals",
    "Skeleton": "core.skeleton",
    "State": "core.motion",
    "Tally": "realtime.scoring",
    "TimingScore": "analysis.scoring.results",
    "TrackedPart": "core.parts.values",
    "View": "core.capture",
    "WorstMoment": "analysis.scoring.results",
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
    "from_supervision": "formats.keypoints.supervision_keypoints",
    "fuse": "pipeline.multi_view",
    "hand_motion": "body.parts.hands",
    "live": "realtime.session",
    "predict_motion": "lift.forecasting",
    "load": "pipeline.result",
    "load_pose_networks": "pipeline.networks",
    "measure": "analysis.measures.measure",
    "recognise": "pipeline.score",
    "run": "batch.runner",
    "score": "pipeline.score",
    "score_class": "pipeline.class_scores",
}


def __getattr__(name: str) -> object:
    from kinetrace.core.api.arguments import public

    if name == "stages":
        return importlib.import_module("kinetrace.stages")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'kinetrace' has no attribute {name!r}")
    value = getattr(importlib.import_module(f"kinetrace.{_MODULE_OF[name]}"), name)
    if isinstance(value, FunctionType):
        value = public(value)
        value.__module__ = __name__  # so that pickle finds this function, and not the one that it wraps
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return __all__
