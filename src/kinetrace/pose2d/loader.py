"""Loads the backend that the options name, or else the quality's default.

The model families are imported only when a model is named, to keep the default start-up short.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from kinetrace.core.custom_stages import OwnDetector, OwnModel
from kinetrace.core.errors import InputError
from kinetrace.core.options import BLAZEPOSE_NAME, NO_DETECTOR, NetworkOptions, Progress, no_progress
from kinetrace.models.catalog import DEFAULT_ASSETS
from kinetrace.pose2d.backend import PoseBackend
from kinetrace.pose2d.blazepose.backend import BlazePoseBackend
from kinetrace.pose2d.interfaces import Detector
from kinetrace.pose2d.presets import PRESETS

if TYPE_CHECKING:
    from kinetrace.pose2d.families.table import FamilyModel


def load_backend(options: NetworkOptions, progress: Progress = no_progress) -> PoseBackend:
    """Downloads missing weights.

    Raises:
        InputError: a model, the device or a combination of options cannot be used.
        ModelError: weights are missing and cannot be fetched.
    """
    preset = PRESETS[options.quality]
    if options.device == "cuda":
        from kinetrace.models.runtimes import cuda

        cuda.import_onnxruntime()
    model_name, detector_name = options.model, options.detector
    if model_name is None:
        model_name, detector_name = preset.model, preset.detector if detector_name is None else detector_name
    _reject_blazepose_weights(model_name, detector_name)
    model = _open_pose_model(model_name, options, progress) if _is_named(model_name) else None
    _reject_unused_options(options, model)
    detects = _is_named(detector_name) and str(detector_name).lower() != NO_DETECTOR
    detector = _open_detector(detector_name, options, progress) if detector_name and detects else None
    if model is None:
        return BlazePoseBackend.load(options.quality, progress, detector, detector_on_gpu=options.device == "cuda")

    from kinetrace.pose2d.families.backends import OneStageBackend, TopDownBackend, TwoPassBackend

    if model.detects_people:
        return OneStageBackend(preset.config, model)
    if _is_named(detector_name):
        return TopDownBackend(preset.config, model, detector)
    return TwoPassBackend(preset.config, model, BlazePoseBackend.load(preset.proposal_quality, progress))


def _is_named(name: str | OwnModel | OwnDetector | None) -> bool:
    """Returns whether an option asks for anything but BlazePose."""
    return name.lower() not in ("", BLAZEPOSE_NAME) if isinstance(name, str) else name is not None


def _open_pose_model(name: str | OwnModel, options: NetworkOptions, progress: Progress) -> "FamilyModel":
    from kinetrace.pose2d.families.own import FunctionPoseModel

    model = _open_named(name, options, progress) if isinstance(name, str) else FunctionPoseModel(name, options)
    if model.skeleton is None:
        raise InputError(f"{name}: this network finds bounding boxes, not keypoints. Pass it as `detector`.")
    return model


def _open_detector(name: str | OwnDetector, options: NetworkOptions, progress: Progress) -> Detector:
    from kinetrace.pose2d.families.own import FunctionDetector

    if not isinstance(name, str):
        return FunctionDetector(name)
    # The other options describe the pose model.
    model = _open_named(name, replace(options, decoder=None, flip_test=None, colour_order=None), progress)
    if model.detects_people:
        return model
    raise InputError(f"{name}: this network estimates keypoints in a box, and detects nobody. Pass it as `model`.")


def _open_named(name: str, options: NetworkOptions, progress: Progress) -> "FamilyModel":
    from kinetrace.models.resolver import resolve_model
    from kinetrace.pose2d.families.table import open_model

    return open_model(resolve_model(name, progress), options)


def _reject_blazepose_weights(*names: object) -> None:
    for name in names:
        if isinstance(name, str) and name.lower() in DEFAULT_ASSETS:
            raise InputError(f"{name} cannot be chosen by name. Leave the option out, and choose with `quality`.")


def _reject_unused_options(options: NetworkOptions, model: "FamilyModel | None") -> None:
    """Raises InputError for an option that would change nothing."""
    one_stage = model is not None and model.detects_people
    for given, applies, rule in (
        (options.decoder, model and model.has_decoder, "`decoder` is for a `model` that outputs heatmaps"),
        (options.flip_test, model and not one_stage, "`flip_test` is for a top-down `model`"),
        (options.colour_order, model, "`colour_order` is for a named `model`"),
        (options.detector, not one_stage, "`detector` is for models that do not detect people themselves"),
        (str(options.detector or "").lower() == NO_DETECTOR, model, '`detector="none"` is for a top-down `model`'),
        (
            options.device == "cuda",
            model or _is_named(options.detector),
            '`device="cuda"` is for a `model` or a `detector` in ONNX',
        ),
    ):
        if given and not applies:
            name = model.network.name if model else "BlazePose"
            raise InputError(f"{rule}, and the model is {name}. Leave the option out.")
