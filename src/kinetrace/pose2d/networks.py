"""The networks of one quality."""

from contextlib import suppress
from dataclasses import dataclass

from kinetrace.core.errors import ModelError
from kinetrace.core.options import Progress, Quality
from kinetrace.models import store
from kinetrace.models.catalog import DETECTOR
from kinetrace.pose2d.blazepose import Detector, Landmarker
from kinetrace.pose2d.effort import EFFORTS, Effort


@dataclass(frozen=True)
class Networks:
    """See `Effort` for the roles."""

    effort: Effort
    detector: Detector
    searching: Landmarker
    following: Landmarker
    referee: Landmarker

    @classmethod
    def load(cls, quality: Quality, progress: Progress) -> "Networks":
        """Fetches what is missing. A referee out of reach does not stop a run, as a PyPI mirror has the rest."""
        effort = EFFORTS[quality]
        needed = list(dict.fromkeys([DETECTOR, effort.searching, effort.following]))
        if not all(map(store.find, needed)):
            with suppress(ModelError):
                store.fetch(list(dict.fromkeys([effort.referee, *needed])), progress)
        detector, *paths = store.fetch(needed, progress)
        loaded = {asset: Landmarker(path) for asset, path in zip(needed[1:], paths, strict=True)}
        if effort.referee not in loaded:
            path = store.find(effort.referee)
            loaded[effort.referee] = Landmarker(path) if path else loaded[effort.following]
        return cls(
            effort, Detector(detector), loaded[effort.searching], loaded[effort.following], loaded[effort.referee]
        )

    @property
    def hashes(self) -> dict[str, str]:
        models = (self.detector, self.searching, self.following, self.referee)
        return {model.network.name: model.network.sha256 for model in models}

    @property
    def notes(self) -> list[str]:
        wanted = self.effort.referee
        if wanted.filename in self.hashes:
            return []
        return [f"Hard frames are less exact without {wanted.filename}: run `kinetrace models fetch {wanted.name}`."]
