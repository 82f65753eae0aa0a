"""Markerless motion capture on an ordinary computer."""

import importlib
from typing import TYPE_CHECKING

from kinetrace.core.errors import InputError, KinetraceError, ModelError
from kinetrace.core.version import VERSION as __version__

if TYPE_CHECKING:
    from kinetrace.analysis.measures import Measures
    from kinetrace.analysis.measuring import measure
    from kinetrace.analysis.recognition import Recognition
    from kinetrace.core.capture import Person
    from kinetrace.core.keypoints import Keypoints
    from kinetrace.core.motion import Motion, State
    from kinetrace.core.own import OwnDetector, OwnLifter, OwnModel
    from kinetrace.evaluate.result import Evaluation
    from kinetrace.models.fetching import fetch_models
    from kinetrace.pipeline.calibrating import Calibrated, calibrate
    from kinetrace.pipeline.evaluating2d import evaluate_2d
    from kinetrace.pipeline.evaluating3d import evaluate_3d
    from kinetrace.pipeline.exporting import export
    from kinetrace.pipeline.fusing import fuse
    from kinetrace.pipeline.loading import load
    from kinetrace.pipeline.outcome import Outcome
    from kinetrace.pipeline.result import Capture
    from kinetrace.pipeline.running import run
    from kinetrace.pipeline.scoring import Score, recognise, score
    from kinetrace.pipeline.single_view import capture
    from kinetrace.realtime.instant import Instant
    from kinetrace.realtime.session import Live, live

__all__ = [
    "Calibrated",
    "Capture",
    "Evaluation",
    "InputError",
    "Instant",
    "Keypoints",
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
    "Recognition",
    "Score",
    "State",
    "__version__",
    "calibrate",
    "capture",
    "evaluate_2d",
    "evaluate_3d",
    "export",
    "fetch_models",
    "fuse",
    "live",
    "load",
    "measure",
    "recognise",
    "run",
    "score",
]

# Imported on first use, so that `kinetrace --help` loads no numerical library.
_HOMES = {
    "Calibrated": "pipeline.calibrating",
    "Capture": "pipeline.result",
    "Evaluation": "evaluate.result",
    "Instant": "realtime.instant",
    "Keypoints": "core.keypoints",
    "Live": "realtime.session",
    "Measures": "analysis.measures",
    "Motion": "core.motion",
    "Outcome": "pipeline.outcome",
    "OwnDetector": "core.own",
    "OwnLifter": "core.own",
    "OwnModel": "core.own",
    "Person": "core.capture",
    "Recognition": "analysis.recognition",
    "Score": "pipeline.scoring",
    "State": "core.motion",
    "calibrate": "pipeline.calibrating",
    "capture": "pipeline.single_view",
    "evaluate_2d": "pipeline.evaluating2d",
    "evaluate_3d": "pipeline.evaluating3d",
    "export": "pipeline.exporting",
    "fetch_models": "models.fetching",
    "fuse": "pipeline.fusing",
    "live": "realtime.session",
    "load": "pipeline.loading",
    "measure": "analysis.measuring",
    "recognise": "pipeline.scoring",
    "run": "pipeline.running",
    "score": "pipeline.scoring",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'kinetrace' has no attribute {name!r}")
    return getattr(importlib.import_module(f"kinetrace.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
