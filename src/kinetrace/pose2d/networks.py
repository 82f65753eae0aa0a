"""The networks of one quality."""

from dataclasses import dataclass, replace

from kinetrace.core.errors import ModelError
from kinetrace.core.options import Progress, Quality
from kinetrace.core.skeleton import BLAZEPOSE, Skeleton
from kinetrace.models import store
from kinetrace.models.catalog import DETECTOR, FULL, HEAVY
from kinetrace.models.cuda import CudaNetwork
from kinetrace.pose2d.blazepose import Detector, Landmarker
from kinetrace.pose2d.effort import EFFORTS, Effort
from kinetrace.pose2d.families.whole import WholePicture


@dataclass(frozen=True)
class Networks:
    """BlazePose. See `Effort` for the roles; a `finder` of boxes takes the place of the detector's tiles."""

    effort: Effort
    detector: Detector
    searching: Landmarker
    following: Landmarker
    referee: Landmarker
    finder: WholePicture | None = None

    @classmethod
    def load(cls, quality: Quality, progress: Progress, finder: WholePicture | None = None) -> "Networks":
        """Fetches what is missing. A referee out of reach does not stop a run, as a PyPI mirror has the rest."""
        effort = EFFORTS[quality]
        if finder and effort.searching is HEAVY:  # a box is tried from several starts, which need only aim the referee
            effort = replace(effort, searching=FULL)
        needed = list(dict.fromkeys([DETECTOR, effort.searching, effort.following]))
        if not all(map(store.find, needed)):
            try:
                store.fetch(list(dict.fromkeys([*needed, effort.referee])), progress)
            except ModelError:
                if not all(map(store.find, needed)):
                    raise
        detector, *paths = store.fetch(needed, progress)
        loaded = {asset: Landmarker(path) for asset, path in zip(needed[1:], paths, strict=True)}
        if effort.referee not in loaded:
            path = store.find(effort.referee)
            loaded[effort.referee] = Landmarker(path) if path else loaded[effort.following]
        landmarkers = loaded[effort.searching], loaded[effort.following], loaded[effort.referee]
        return cls(effort, Detector(detector), *landmarkers, finder)

    @property
    def skeleton(self) -> Skeleton:
        return BLAZEPOSE

    @property
    def reader(self) -> Landmarker:
        """What best reads someone at a given place."""
        return self.referee

    @property
    def precision(self) -> str:
        return self.following.network.precision

    @property
    def hashes(self) -> dict[str, str]:
        models = (self.finder, self.detector, self.searching, self.following, self.referee)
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
