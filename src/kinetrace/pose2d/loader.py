"""The networks that the options name, in place of BlazePose or beside it."""

from dataclasses import dataclass

from kinetrace.core.custom_stages import OwnDetector, OwnModel
from kinetrace.core.errors import InputError
from kinetrace.core.options import BLAZEPOSE_NAME, NO_DETECTOR, NetworkOptions, Progress, no_progress
from kinetrace.core.skeleton import LIMB_JOINTS, Skeleton
from kinetrace.models import resolver
from kinetrace.models.catalog import DEFAULT_ASSETS
from kinetrace.models.runtimes import cuda
from kinetrace.pose2d.blazepose.backend import BlazePoseBackend
from kinetrace.pose2d.families.full_image import FullImageModel
from kinetrace.pose2d.families.heatmaps import HeatmapModel
from kinetrace.pose2d.families.own import adopted
from kinetrace.pose2d.families.table import open_model
from kinetrace.pose2d.families.top_down import TopDownModel
from kinetrace.pose2d.presets import PRESETS, QualityPreset


@dataclass(frozen=True)
class NamedModelBackend:
    """Another pose model than BlazePose.

    Attributes:
        finder: for a top-down model, a detector, or BlazePose, or None to read the whole picture as one box.
            A one-stage model finds people itself.
    """

    effort: QualityPreset
    model: TopDownModel | FullImageModel
    finder: FullImageModel | BlazePoseBackend | None

    @property
    def skeleton(self) -> Skeleton:
        assert self.model.skeleton is not None
        return self.model.skeleton

    @property
    def reader(self) -> TopDownModel | None:
        """What can read someone at a given place."""
        return self.model if isinstance(self.model, TopDownModel) else None

    @property
    def hashes(self) -> dict[str, str]:
        hashes = self.finder.hashes if isinstance(self.finder, BlazePoseBackend) else {}
        models = (model for model in (self.finder, self.model) if isinstance(model, TopDownModel | FullImageModel))
        return hashes | {model.network.name: model.network.sha256 for model in models}

    @property
    def precision(self) -> str:
        return self.model.network.precision

    @property
    def notes(self) -> list[str]:
        name, have = self.model.network.name, set(self.skeleton.joints)
        if missing := [joint for joint in LIMB_JOINTS if joint not in have]:
            lacked = "shoulders, elbows, wrists, hips, knees or ankles" if missing[11:] else ", ".join(missing)
            return [
                f"{name} names no {lacked}, so there are 2D keypoints, but no 3D joints, angles or measures of those."
            ]
        if "left_toe" not in have:
            return [f"{name} has no toes, so the feet and the ankles' angles are not measured."]
        return []


PoseBackend = BlazePoseBackend | NamedModelBackend
_Named = str | OwnModel | OwnDetector


def load_backend(choices: NetworkOptions, progress: Progress = no_progress) -> PoseBackend:
    """Fetches what is missing. Raises InputError for a model, a device or a mix of options that cannot be used."""
    if choices.device == "cuda":
        cuda.import_onnxruntime()
    model, detector = (_other_than_blazepose(name) for name in (choices.model, choices.detector))
    reader = _opened(model, choices, progress) if model else None
    if reader and reader.skeleton is None:
        raise InputError(f"{model}: this network finds boxes, not joints. Give it as --detector.")
    _require_fitting_options(choices, reader, detector)
    if isinstance(reader, FullImageModel):
        return NamedModelBackend(PRESETS[choices.quality], reader, reader)
    finder = _finder(detector, choices, progress) if detector and str(detector).lower() != NO_DETECTOR else None
    if reader is None:
        return BlazePoseBackend.load(choices.quality, progress, finder)
    # BlazePose need only aim the crops, for which its best is not worth the time.
    aiming = None if detector else BlazePoseBackend.load("fast" if choices.quality == "fast" else "balanced", progress)
    return NamedModelBackend(PRESETS[choices.quality], reader, aiming or finder)


def _opened(name: _Named, choices: NetworkOptions, progress: Progress) -> TopDownModel | FullImageModel:
    return (
        open_model(resolver.resolve_model(name, progress), choices) if isinstance(name, str) else adopted(name, choices)
    )


def _finder(name: _Named, choices: NetworkOptions, progress: Progress) -> FullImageModel:
    finder = _opened(name, NetworkOptions(choices.quality, device=choices.device), progress)
    if isinstance(finder, TopDownModel):
        raise InputError(f"{name}: this network reads joints in a box, and finds no one. Give it as --model.")
    return finder


def _other_than_blazepose(name: _Named | None) -> _Named | None:
    if not isinstance(name, str):
        return name
    if name.lower() in DEFAULT_ASSETS:
        raise InputError(f"{name} is not chosen by name. Leave the option out, and choose with --quality.")
    return None if name.lower() == BLAZEPOSE_NAME else name


def _require_fitting_options(
    choices: NetworkOptions, model: TopDownModel | FullImageModel | None, detector: _Named | None
) -> None:
    """An option that would change nothing is refused."""
    name = model.network.name if model else "BlazePose"
    for given, fits, complaint in (
        (choices.decoder, isinstance(model, HeatmapModel), "--decoder is for a --model that gives heatmaps"),
        (choices.flip_test, isinstance(model, TopDownModel), "--flip-test is for a top-down --model"),
        (choices.colour_order, model, "--colour-order is for a --model"),
        (choices.detector, not isinstance(model, FullImageModel), "--detector is for models that do not find people"),
        (str(detector or "").lower() == NO_DETECTOR, model, "--detector none is for a top-down --model"),
        (choices.device == "cuda", model or detector, "--device cuda is for a --model or a --detector in ONNX"),
    ):
        if given and not fits:
            raise InputError(f"{complaint}, and the model is {name}. Leave the option out.")
