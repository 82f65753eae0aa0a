"""Everything known about one recording. It holds no frames.

What a source of keypoints or of motion holds, before a body is fitted to it.
"""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from kinetrace.core.arrays import require_timeline
from kinetrace.core.camera import Camera
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Angles, Motion
from kinetrace.core.sensors import ImuCalibration

SourceKind = Literal["video", "photo", "sequence", "keypoints", "motion"]


@dataclass(frozen=True, eq=False)
class View:
    """One camera's recording.

    Attributes:
        source: absolute path of the file or folder.
        frames: (T,) numbers of the frames that were read, counted from the start of the source.
        times: (T,) real seconds from the start of the source.
        camera: None for a file of 3D motion.
        clock_offset: seconds to add to `times` for the capture's clock.
        used: False for one of several cameras that was left out of the 3D.
        quality: of one of several cameras: `error_px`, `error_mm`, `sync_confidence` from 0 to 1, `sync_by_sound`.
        start, end: seconds, as a player shows them, between which it was read; None for the source's own ends.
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

    def __post_init__(self) -> None:
        require_timeline(self.frames, self.times)


@dataclass(frozen=True)
class Repair:
    """A change made to what was observed, from its first frame to its last."""

    kind: str
    first_frame: int
    last_frame: int
    joints: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Person:
    """One person. `views` follows `Capture.views`, with no rows where a view never saw them."""

    id: int
    views: tuple[Keypoints, ...]
    motion: Motion
    repairs: tuple[Repair, ...] = ()
    quality: dict[str, float] = field(default_factory=dict)
    angles: Angles | None = None
    sensors: tuple[ImuCalibration, ...] = ()

    @property
    def keypoints(self) -> Keypoints:
        """The 2D keypoints in the first view."""
        return self.views[0]


@dataclass(frozen=True, eq=False)
class CaptureData:
    """The people in one recording, seen from one view or several.

    Attributes:
        people: by ID, which counts from 1 in order of box height summed over frames.
        settings: the options and the version that made it.
        models: sha256 of each network used, by file name.
        notes: what a user should know of this result, in words.
    """

    views: tuple[View, ...]
    people: tuple[Person, ...]
    settings: dict[str, str | float | None] = field(default_factory=dict)
    models: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if any(len(person.views) != len(self.views) for person in self.people):
            raise ValueError(f"every person needs keypoints for each of the {len(self.views)} views")


@dataclass(frozen=True, eq=False)
class Recording:
    """Either `keypoints` or `motions` has an entry for each person.

    Attributes:
        frames: (T,) numbers of every frame, those with nobody in them too.
        times: (T,) seconds.
        keypoints: joints are named as in `BLAZEPOSE` or `BODY` where they are the same point.
        motions: of `BODY`, in metres with Z up, and NaN and unseen where the source lacks a joint; not fitted.
        size: of the picture, if known.
        ids: each person's ID, if the source numbers them as we do.
        notes: what was assumed or passed over in reading, in words.
        camera_moves_at: the time at which the background was first seen to move, if it was.
    """

    frames: np.ndarray
    times: np.ndarray
    keypoints: tuple[Keypoints, ...] = ()
    motions: tuple[Motion, ...] = ()
    size: tuple[int, int] | None = None
    ids: tuple[int, ...] | None = None
    notes: tuple[str, ...] = ()
    camera_moves_at: float | None = None

    def __post_init__(self) -> None:
        require_timeline(self.frames, self.times)
