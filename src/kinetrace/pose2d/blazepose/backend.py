"""The networks of one quality."""

from dataclasses import dataclass, replace

from kinetrace.core.errors import ModelError
from kinetrace.core.options import Progress, Quality
from kinetrace.core.skeleton import BLAZEPOSE, Skeleton
from kinetrace.models import store
from kinetrace.models.catalog import BLAZEPOSE_DETECTOR, BLAZEPOSE_FULL, BLAZEPOSE_HEAVY
from kinetrace.models.runtimes.cuda import CudaNetwork
from kinetrace.pose2d.blazepose.networks import BlazePoseDetector, BlazePoseLandmarker
from kinetrace.pose2d.families.full_image import FullImageModel
from kinetrace.pose2d.presets import PRESETS, QualityPreset


@dataclass(frozen=True)
class BlazePoseBackend:
    """BlazePose. See `QualityPreset` for the roles; a `finder` of boxes takes the place of the detector's tiles."""

    effort: QualityPreset
    detector: BlazePoseDetector
    search_model: BlazePoseLandmarker
    pose_model: BlazePoseLandmarker
    refinement_model: BlazePoseLandmarker
    finder: FullImageModel | None = None

    @classmethod
    def load(cls, quality: Quality, progress: Progress, finder: FullImageModel | None = None) -> "BlazePoseBackend":
        """Fetches what is missing. A referee out of reach does not stop a run, as a PyPI mirror has the rest."""
        effort = PRESETS[quality]
        if (
            finder and effort.searching is BLAZEPOSE_HEAVY
        ):  # a box is tried from several starts, which need only aim the referee
            effort = replace(effort, searching=BLAZEPOSE_FULL)
        needed = list(dict.fromkeys([BLAZEPOSE_DETECTOR, effort.searching, effort.following]))
        if not all(map(store.find, needed)):
            try:
                store.fetch(list(dict.fromkeys([*needed, effort.referee])), progress)
            except ModelError:
                if not all(map(store.find, needed)):
                    raise
        detector, *paths = store.fetch(needed, progress)
        loaded = {asset: BlazePoseLandmarker(path) for asset, path in zip(needed[1:], paths, strict=True)}
        if effort.referee not in loaded:
            path = store.find(effort.referee)
            loaded[effort.referee] = BlazePoseLandmarker(path) if path else loaded[effort.following]
        landmarkers = loaded[effort.searching], loaded[effort.following], loaded[effort.referee]
        return cls(effort, BlazePoseDetector(detector), *landmarkers, finder)

    @property
    def skeleton(self) -> Skeleton:
        return BLAZEPOSE

    @property
    def reader(self) -> BlazePoseLandmarker:
        """What best reads someone at a given place."""
        return self.refinement_model

    @property
    def precision(self) -> str:
        return self.pose_model.network.precision

    @property
    def hashes(self) -> dict[str, str]:
        models = (self.finder, self.detector, self.search_model, self.pose_model, self.refinement_model)
        return {model.network.name: model.network.sha256 for model in models if model}

    @property
    def notes(self) -> list[str]:
        wanted = self.effort.referee
        on_gpu = self.finder is not None and isinstance(self.finder.network, CudaNetwork)
        notes = ["Only the detector ran on the GPU: BlazePose runs on the CPU."] * on_gpu
        if wanted.filename not in self.hashes:
            notes += [
                f"Hard frames are less exact without {wanted.filename}: run `kinetrace models fetch {wanted.name}`."
            ]
        return notes
