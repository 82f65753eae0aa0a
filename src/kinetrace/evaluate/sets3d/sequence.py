"""What every 3D set is read into."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kinetrace.core.arrays import require_shape
from kinetrace.core.camera import Camera
from kinetrace.core.skeleton import Skeleton


@dataclass(frozen=True, eq=False)
class Sequence3D:
    """One person in one take, as one camera saw them.

    The views of a take share its `world`, and work out `positions` and `pixels` each time they are asked for:
    keep those if they are needed twice.

    Attributes:
        name: unique in its set, and the name under which saved results are looked up.
        rate: frames/s.
        world: (T, J, 3) metres; NaN where the set has no truth.
        placed: the camera in that world. Its pixels count as the set's own do.
        labels: (T, J, 2) pixels, where the set gives them and not just their camera.
        scored: (T,) the frames that the set's protocol scores, if not all.
        first_frame: the frame of the video, from 0, that the first row belongs to.
        video: a video or a folder of frames, if the set has one.
        subsets: the parts of the set, besides its action, that it is also reported under.
    """

    name: str
    subject: str
    action: str
    rate: float
    skeleton: Skeleton
    world: np.ndarray
    placed: Camera
    labels: np.ndarray | None = None
    scored: np.ndarray | None = None
    first_frame: int = 0
    video: Path | None = None
    subsets: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require_shape("world", self.world, len(self), len(self.skeleton), 3)
        require_shape("labels", self.labels, len(self), len(self.skeleton), 2)
        require_shape("scored", self.scored, len(self))

    def __len__(self) -> int:
        return len(self.world)

    @property
    def times(self) -> np.ndarray:
        """(T,) seconds from the first row."""
        return np.arange(len(self)) / self.rate

    @property
    def camera(self) -> Camera:
        """At the origin and not turned, so that it projects `positions` onto `pixels`."""
        return replace(self.placed, rotation=np.eye(3), translation=np.zeros(3))

    @property
    def positions(self) -> np.ndarray:
        """(T, J, 3) float32 metres from the camera: x right, y down, z forward."""
        turned = self.world.reshape(-1, 3) @ self.placed.rotation.T + self.placed.translation
        return turned.astype(np.float32).reshape(self.world.shape)

    @property
    def pixels(self) -> np.ndarray:
        """(T, J, 2) float32, the true 2D. A joint may lie outside the picture."""
        if self.labels is not None:
            return self.labels.astype(np.float32)
        return self.placed.project(self.world.reshape(-1, 3)).astype(np.float32).reshape(len(self), -1, 2)
