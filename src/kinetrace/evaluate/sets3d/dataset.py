"""How results on a 3D set are published.

What every 3D set is read into.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kinetrace.core.arrays import require_shape
from kinetrace.core.camera import Camera
from kinetrace.core.skeleton import Skeleton


@dataclass(frozen=True)
class DatasetProtocol:
    """The defaults are those of most lifters' papers.

    Attributes:
        layout: the files that the set needs, in words.
        views: the cameras, in the order in which others' files list them.
        file_joint_order: the joints as the set's files order them, if `Sequence3D.skeleton` does not.
        mean_over_actions: whether the whole is the mean of its actions, and not of its frames.
        pck_joints: those that 3DPCK and its AUC count, if not all.
        pck_mm: the threshold of 3DPCK.
        auc_mm: the thresholds whose 3DPCK is averaged.
        rescaled_bones: (parent, child) bones, parents first, that are given their true lengths before 3DPCK.
        multi_person: whether a picture has several labelled people, to whom predictions must be matched.
        absolute: whether the truth's distance from the camera can be trusted.
        has_2d_truth: whether the set has 2D truth to lift.
    """

    title: str
    layout: str
    splits: tuple[str, ...] = ("train", "test")
    views: tuple[str, ...] = ()
    file_joint_order: tuple[str, ...] = ()
    mean_over_actions: bool = False
    pck_joints: tuple[str, ...] = ()
    pck_mm: int = 150
    auc_mm: range = range(0, 151, 5)
    rescaled_bones: tuple[tuple[str, str], ...] = ()
    multi_person: bool = False
    absolute: bool = True
    has_2d_truth: bool = True
    notes: tuple[str, ...] = ()


MAX_COORDINATE = 1e6  # metres or pixels; the squares of much more would overflow


@dataclass(frozen=True, eq=False)
class Sequence3D:
    """One person in one take, as one camera saw them.

    The views of a take share its `world`, and work out `positions` and `pixels` each time they are asked for:
    keep those if they are needed twice.

    Attributes:
        name: unique in its set, and the name under which saved results are looked up.
        rate: frames/s.
        skeleton: a tree that starts with the pelvis, each parent before its children.
        world: (T, J, 3) metres; NaN where the set has no truth.
        placed: the camera in that world. Its pixels count as the set's own do.
        labels: (T, J, 2) pixels, where the set gives them and not just their camera.
        scored: (T,) the frames that the set's protocol scores, if not all.
        first_frame, step: the frame of the video, from 0, of the first row; and the frames from row to row.
        video: a video or a folder of frames, if the set has one.
        subsets: the parts of the set, besides its action, that it is also reported under.
        take, view: the names of the scene that all its views and people share, and of this camera.
        actions: (T,) names, where the action changes within the sequence.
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
    step: int = 1
    video: Path | None = None
    subsets: tuple[str, ...] = ()
    take: str = ""
    view: str = ""
    actions: np.ndarray | None = None

    def __post_init__(self) -> None:
        require_shape("world", self.world, len(self), len(self.skeleton), 3)
        require_shape("labels", self.labels, len(self), len(self.skeleton), 2)
        require_shape("scored", self.scored, len(self))
        require_shape("actions", self.actions, len(self))
        camera = self.placed
        numbers = np.concatenate([camera.matrix, camera.distortion, camera.rotation, camera.translation], axis=None)
        if not (np.abs(numbers) < MAX_COORDINATE).all() or not np.linalg.det(camera.matrix):
            raise ValueError(f"the camera of {self.name} has a number that is missing or far too large")
        if (np.abs(self.world) > MAX_COORDINATE).any():
            raise ValueError(f"a joint of {self.name} is far too distant")

    def __len__(self) -> int:
        return len(self.world)

    @property
    def shot(self) -> str:
        """The name of its video, which everyone in that shares."""
        return ".".join(filter(None, (self.take or self.name, self.view)))

    @property
    def frames(self) -> np.ndarray:
        """(T,) of the video, from 0."""
        return self.first_frame + self.step * np.arange(len(self))

    @property
    def counted(self) -> np.ndarray:
        """(T,) whether a frame is scored and has truth."""
        return ~np.isnan(self.world[..., 0]).all(axis=1) & (True if self.scored is None else self.scored)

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
        return to_camera_frame(self.placed, self.world).astype(np.float32)

    @property
    def pixels(self) -> np.ndarray:
        """(T, J, 2) float32, the true 2D. A joint may lie outside the picture."""
        if self.labels is not None:
            return np.array(self.labels, np.float32)
        return self.placed.project(self.world.reshape(-1, 3)).astype(np.float32).reshape(len(self), -1, 2)


def to_camera_frame(camera: Camera, points: np.ndarray) -> np.ndarray:
    """(..., 3) points of the camera's world, from the camera."""
    return camera.world_to_camera(points.reshape(-1, 3)).reshape(points.shape)


def skeleton_from_parents(joints: tuple[str, ...], parents: tuple[int, ...]) -> Skeleton:
    """From the parent of each joint after the first."""
    return Skeleton(joints, tuple((joints[parent], child) for parent, child in zip(parents, joints[1:], strict=True)))
