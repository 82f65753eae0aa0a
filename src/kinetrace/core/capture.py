"""The result of motion capture (`CaptureData`), and the tracked or imported input that it is made from (`Recording`).

Neither holds any images.
"""

from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from kinetrace.core.api import tables
from kinetrace.core.api.values import count_people, describe_span, short_repr
from kinetrace.core.arrays import require_shape, require_timeline
from kinetrace.core.camera import BackgroundMotion, Camera, CameraPath
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Angles, Motion
from kinetrace.core.parts.values import TrackedPart
from kinetrace.core.sensors import ImuCalibration
from kinetrace.core.time_series import rows_by_shot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

SourceKind = Literal["video", "photo", "sequence", "keypoints", "motion"]
EditKind = Literal["move", "hide", "swap", "join", "split", "exchange", "remove"]


@dataclass(frozen=True, eq=False)
class Recording:
    """The keypoints or 3D joints of one source, before a body is fitted to them.

    Either `keypoints` or `motions` has an entry for each person.

    Attributes:
        frames: (T,) numbers of all frames, including those with nobody in them.
        times: (T,) seconds.
        keypoints: a joint has its name in `BLAZEPOSE` or `BODY` if it is the same anatomical point.
        motions: unfitted `BODY` joints in metres with Z up. A joint that the source lacks is NaN and unseen.
        size: the image's width and height, if known.
        ids: each person's ID, if the source numbers people as we do.
        notes: sentences for the user, about what was assumed or skipped while reading.
        camera_moves_at: the time at which camera motion was first detected, if it was.
        background_motion: in each of `frames`; None if the camera is fixed, or if this was not measured.
        cuts: in an edited video, the number of the first frame after each cut.
        cleaned: whether the keypoints' swaps and outliers are already corrected, as in a finished capture.
    """

    frames: np.ndarray
    times: np.ndarray
    keypoints: tuple[Keypoints, ...] = ()
    motions: tuple[Motion, ...] = ()
    size: tuple[int, int] | None = None
    ids: tuple[int, ...] | None = None
    notes: tuple[str, ...] = ()
    camera_moves_at: float | None = None
    background_motion: BackgroundMotion | None = None
    cuts: tuple[int, ...] = ()
    cleaned: bool = False

    def __post_init__(self) -> None:
        require_timeline(self.frames, self.times)

    def __repr__(self) -> str:
        return f"Recording({count_people(len(self.keypoints or self.motions))}, {describe_span(self.times)})"


@dataclass(frozen=True, eq=False)
class FitContext:
    """What the fit to a single view was given besides the keypoints, so that it can be repeated after an edit.

    Attributes:
        recording: without its keypoints and its notes.
        camera: before its focal length was refined and its pose was estimated.
        notes: those of the capture's notes that the fit added.
    """

    recording: Recording
    camera: Camera
    focal_length_known: bool
    notes: tuple[str, ...] = ()

    __repr__ = short_repr


@dataclass(frozen=True, eq=False)
class View:
    """One camera's part in a capture.

    Attributes:
        source: absolute path of the file or folder. After loading, only its name if it was not found.
        frames: (T,) numbers of the frames that were processed, counted from the start of the source.
        times: (T,) real seconds from the start of the source.
        camera: None for a file of 3D motion. For a moving camera, this is the stabilised view; see `camera_at`.
        clock_offset: seconds to add to `times` to get times on the capture's clock.
        used: False if this is one of several cameras and was excluded from triangulation.
        quality: with several cameras, `error_px`, `error_mm`, `sync_confidence` (0 to 1) and `sync_by_sound`.
        start, end: the range that was processed, in seconds as a player shows them; None for the source's own ends.
        camera_path: a moving camera's pose in each of `frames`; None for a fixed camera, or if it is unknown.
        rotation, mirrored: the degrees clockwise by which the source's images were rotated, and whether they were then
            flipped. Keypoints and cameras are those of the result.
        cuts: in an edited video, the number of the first frame after each cut.
        fit_context: None for one of several cameras, for 3D motion, and in a capture from an earlier release.
        depth_sha256: of the depth images, if any were used. It equals `sha256` if they were the source too.
        source_hint: hashes of the folders of a source that was not found; see `formats.capture.source_paths`.
        capture_folder: the folder that the capture was loaded from, which may hold a copy of the video. Not stored.
        images: the frames of a capture that was made from arrays, if the user has attached them. Not stored.
    """

    source: str
    kind: SourceKind
    sha256: str
    frames: np.ndarray
    times: np.ndarray
    camera: Camera | None
    clock_offset: float = 0.0
    used: bool = True
    quality: dict[str, float] = field(default_factory=dict)
    start: float | None = None
    end: float | None = None
    camera_path: CameraPath | None = None
    rotation: int = 0
    mirrored: bool = False
    cuts: tuple[int, ...] = ()
    source_hint: str = ""
    fit_context: FitContext | None = None
    depth_sha256: str = ""
    capture_folder: str | None = field(default=None, compare=False)
    images: object = field(default=None, compare=False)

    def __post_init__(self) -> None:
        require_timeline(self.frames, self.times)
        if self.camera_path is not None:
            require_shape("camera_path", self.camera_path.zoom, len(self.frames))

    def __repr__(self) -> str:
        return f"View({PurePath(self.source).name!r}, {self.kind}, {describe_span(self.times)})"

    def camera_at(self, row: int) -> Camera | None:
        """The camera that projects world points into the image of `frames[row]`, whether or not it moves."""
        return self.camera_path.camera_at(row, self.camera) if self.camera and self.camera_path else self.camera

    @property
    def camera_moves(self) -> bool:
        """Whether the camera's pose or zoom is known to change within a shot."""
        if (path := self.camera_path) is None:
            return False
        shots = rows_by_shot(self.frames, self.cuts).values()
        arrays = path.rotations, path.centres, path.zoom
        return any(np.ptp(array[rows], axis=0).any() for rows in shots for array in arrays)

    def world_rays(self, pixels: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """(T, 3) world directions through one of the (T, 2) pixels in each of these frames. It needs a `camera`."""
        assert self.camera is not None
        if self.camera_path is None:
            return self.camera.world_rays(pixels)
        path, rays = self.camera_path.take(np.searchsorted(self.frames, frames)), self.camera.rays(pixels)
        rays[:, 2] *= path.zoom
        return np.einsum("ti,tij->tj", rays, path.rotations)


@dataclass(frozen=True)
class Repair:
    """A correction to the observed keypoints, such as a left/right swap, over an inclusive range of frames."""

    kind: str
    first_frame: int
    last_frame: int
    joints: tuple[str, ...] = ()


@dataclass(frozen=True)
class Edit:
    """A user's correction of a person's 2D keypoints or ID, over an inclusive range of frames.

    Attributes:
        kind: "move" puts the one joint in `joints` at `points`. "hide" marks the `joints` unseen. "swap" exchanges
            them with those of the other side. "join" makes this person and `other` one, with the lower ID. "split"
            gives the frames to a new ID, `other` or the next free one. "exchange" swaps the frames of this person
            and `other`. "remove" deletes the person from the frames.
        first_frame, last_frame: None for the start and the end. A move ends with its points, and a join has no range.
        joints: none means all.
        points: x and y in pixels, for each frame from the first.
        view: the number of the camera, from 1. None means the first for a change of keypoints, and all, by the first's
            frames, for any other change.
    """

    kind: EditKind
    person: int
    first_frame: int | None = None
    last_frame: int | None = None
    joints: tuple[str, ...] = ()
    points: tuple[tuple[float, float], ...] = ()
    other: int | None = None
    view: int | None = None


@dataclass(frozen=True, eq=False)
class Person:
    """One person. `views` is parallel to `CaptureData.views`, with empty keypoints where a view never saw them."""

    id: int
    views: tuple[Keypoints, ...]
    motion: Motion
    repairs: tuple[Repair, ...] = ()
    quality: dict[str, float] = field(default_factory=dict)
    angles: Angles | None = None
    sensors: tuple[ImuCalibration, ...] = ()
    hands: TrackedPart | None = None  # with the option `hands`
    face: TrackedPart | None = None  # with the option `face`

    def __post_init__(self) -> None:
        timeline: dict[str, Any] = {"frames": self.motion.frames, "times": self.motion.times}
        if self.angles is not None and self.angles.times is not self.motion.times:
            object.__setattr__(self, "angles", replace(self.angles, **timeline))
        for name, part in (("hands", self.hands), ("face", self.face)):
            if part is not None and part.angles.times is not self.motion.times:
                object.__setattr__(self, name, replace(part, angles=replace(part.angles, **timeline)))

    def __repr__(self) -> str:
        return f"Person(id={self.id}, {describe_span(self.motion.times)})"

    def to_dataframe(self) -> "DataFrame":
        """The columns of `angles.csv`, `joints3d.csv` and `keypoints2d.csv`, indexed by the motion's frames.

        Those of `hand_angles.csv` and `head_angles.csv` follow, if the person has them.
        """
        parts = [self.angles, self.motion, self.keypoints if len(self.keypoints.frames) else None]
        parts += [part.angles for part in (self.hands, self.face) if part]
        return tables.join_columns(part.to_dataframe() for part in parts if part is not None)

    def plot(self, *names: str, ax: "Axes | None" = None) -> "Axes":
        """Plots joint angles against time; see `Angles.plot`."""
        if self.angles is None:
            raise InputError(f"Person {self.id} has no angles, because no skeleton was fitted.")
        return self.angles.plot(*names, ax=ax)

    @property
    def keypoints(self) -> Keypoints:
        """The 2D keypoints in the first view."""
        return self.views[0]


@dataclass(frozen=True, eq=False)
class CaptureData:
    """The people in one recording, seen from one view or several. `kinetrace.Capture` adds the public methods.

    Attributes:
        people: in order of ID. IDs count from 1, in descending order of bounding box height summed over frames.
        settings: the options and the version that produced it.
        models: the sha256 of each network that was used, by file name.
        notes: sentences for the user, about what was assumed or went wrong.
        edits: the user's corrections, in the order in which they were applied.
    """

    views: tuple[View, ...]
    people: tuple[Person, ...]
    settings: dict[str, str | float | None] = field(default_factory=dict)
    models: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    edits: tuple[Edit, ...] = ()

    def __post_init__(self) -> None:
        if any(len(person.views) != len(self.views) for person in self.people):
            raise ValueError(f"every person needs keypoints for each of the {len(self.views)} views")

    def __repr__(self) -> str:
        names = [PurePath(view.source).name for view in self.views]
        source = repr(names[0]) if len(names) == 1 else f"{len(names)} views"
        span = f", {describe_span(self.views[0].times)}" if self.views else ""
        return f"Capture({source}, {count_people(len(self.people))}{span})"
