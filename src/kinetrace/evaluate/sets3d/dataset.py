"""The common representation of 3D datasets: their sequences and their evaluation protocols."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kinetrace.core.arrays import require_shape
from kinetrace.core.camera import Camera
from kinetrace.core.skeleton import Skeleton

MAX_COORDINATE = 1e6  # Metres or pixels. The squares of much larger values would overflow.


@dataclass(frozen=True)
class DatasetProtocol:
    """How results on a 3D dataset are published. The defaults are those of most papers on lifting.

    Attributes:
        layout: a description of the files that the dataset needs.
        views: the camera names, in the order in which third-party files list them.
        file_joint_order: the order of joints in the dataset's files, if it differs from `Sequence3D.skeleton`.
        mean_over_actions: whether overall metrics are means over actions rather than frames.
        pck_joints: the joints that 3DPCK and its AUC count, if not all.
        pck_mm: the threshold of 3DPCK.
        auc_mm: the thresholds over which 3DPCK is averaged for the AUC.
        rescaled_bones: (parent, child) bones, parents first, that are given their true lengths before 3DPCK.
        multi_person: whether an image has several labelled people, to whom predictions must be matched.
        absolute: whether the true distance from the camera is reliable.
        has_2d_truth: whether the dataset has ground-truth 2D keypoints to lift.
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


@dataclass(frozen=True, eq=False)
class Sequence3D:
    """One person in one take, seen by one camera.

    The views of a take share one `world` array. `positions` and `pixels` are computed on every access, so store them if
    they are needed twice.

    Attributes:
        name: unique within the dataset. Saved results are looked up by it.
        rate: frames/s.
        skeleton: a tree rooted at the pelvis, with each parent before its children.
        world: (T, J, 3) metres in world coordinates; NaN where there is no ground truth.
        placed: the camera with its extrinsics in that world, in the dataset's pixel convention.
        labels: (T, J, 2) pixels, if the dataset provides 2D keypoints as well as a camera.
        scored: (T,) mask of the frames that the protocol scores, if not all.
        first_frame, step: the video frame of the first row, from 0, and the number of frames between rows.
        video: a video file or a folder of frames, if the dataset has one.
        subsets: the parts of the dataset, besides its action, under which it is also reported.
        take, view: the name of the scene, which all its views and people share, and the name of this camera.
        actions: (T,) action names, if the action changes within the sequence.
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
        """The name of the video, which all people in that video share."""
        return ".".join(filter(None, (self.take or self.name, self.view)))

    @property
    def frames(self) -> np.ndarray:
        """The (T,) video frame numbers, from 0."""
        return self.first_frame + self.step * np.arange(len(self))

    @property
    def counted(self) -> np.ndarray:
        """A (T,) mask of the frames that are scored and have ground truth."""
        return ~np.isnan(self.world[..., 0]).all(axis=1) & (True if self.scored is None else self.scored)

    @property
    def times(self) -> np.ndarray:
        """The (T,) seconds from the first row."""
        return np.arange(len(self)) / self.rate

    @property
    def camera(self) -> Camera:
        """The camera with identity extrinsics, which projects `positions` onto `pixels`."""
        return replace(self.placed, rotation=np.eye(3), translation=np.zeros(3))

    @property
    def positions(self) -> np.ndarray:
        """The (T, J, 3) float32 metres in camera coordinates: x right, y down, z forward."""
        return to_camera_frame(self.placed, self.world).astype(np.float32)

    @property
    def pixels(self) -> np.ndarray:
        """The (T, J, 2) float32 ground-truth keypoints. A keypoint may lie outside the image."""
        if self.labels is not None:
            return np.array(self.labels, np.float32)
        return self.placed.project(self.world.reshape(-1, 3)).astype(np.float32).reshape(len(self), -1, 2)


def to_camera_frame(camera: Camera, points: np.ndarray) -> np.ndarray:
    """Applies `Camera.world_to_camera` to (..., 3) points as one flat matrix product, which is faster."""
    return camera.world_to_camera(points.reshape(-1, 3)).reshape(points.shape)


def skeleton_from_parents(joints: tuple[str, ...], parents: tuple[int, ...]) -> Skeleton:
    """Builds a skeleton from the parent index of each joint after the first."""
    return Skeleton(joints, tuple((joints[parent], child) for parent, child in zip(parents, joints[1:], strict=True)))
