"""One person's 3D motion and joint angles."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from kinetrace.core.api import plots, tables
from kinetrace.core.api.arguments import public, suggest_name
from kinetrace.core.api.values import describe_span
from kinetrace.core.arrays import require_shape
from kinetrace.core.errors import InputError
from kinetrace.core.skeleton import BODY, both_sides
from kinetrace.core.time_series import JointSeries

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

MAX_FILLED_GAP_S = 0.5
_PLOTTED_BY_DEFAULT = ("knee_flexion", "hip_flexion", "wrist_flexion")


class State(IntEnum):
    """Where a joint's position comes from."""

    UNSEEN = 0  # nothing is known; the position is NaN
    FILLED = 1  # inferred from nearby frames, the rest of the body, or an IMU
    MEASURED = 2  # observed in this frame


@dataclass(frozen=True, eq=False)
class Motion(JointSeries):
    """One person's 3D joints, with a row for each frame of the first view in which any of them is known.

    Times are on the capture's clock. `rotations` and `offsets` are None until a skeleton has been fitted.

    Attributes:
        positions: (T, J, 3) metres, right-handed, Z up; NaN where unseen.
        states: (T, J) values of `State`.
        origin: "world" if the floor is at Z = 0; "pelvis" if the trajectory is unknown, and the pelvis stays at X = Y =
            0.
        rotations: (T, J, 4) quaternions (w, x, y, z) from each joint's segment to the world. They are never NaN,
            because an unseen limb takes a resting pose. See `core.kinematics`.
        offsets: (J, 3) metres from each joint's parent, in the parent's segment frame.
        contacts: (T, 2) whether the left and the right foot are on the floor; None if there is no floor.
        sensed: (T, J) whether an IMU measured the axial rotation of each joint's segment; None without IMUs.
        cuts: in an edited video, the time of the first frame after each cut. The motion is not continuous there.
    """

    positions: np.ndarray
    states: np.ndarray
    origin: Literal["pelvis", "world"]
    rotations: np.ndarray | None = None
    offsets: np.ndarray | None = None
    contacts: np.ndarray | None = None
    sensed: np.ndarray | None = None
    cuts: tuple[float, ...] = ()

    PER_FRAME = ("positions", "states", "rotations", "contacts", "sensed")

    def __post_init__(self) -> None:
        rows, joints = len(self.frames), len(self.skeleton)
        super().__post_init__()
        require_shape("positions", self.positions, rows, joints, 3)
        require_shape("states", self.states, rows, joints)
        require_shape("rotations", self.rotations, rows, joints, 4)
        require_shape("offsets", self.offsets, joints, 3)
        require_shape("contacts", self.contacts, rows, 2)
        require_shape("sensed", self.sensed, rows, joints)

    def __getitem__(self, joint: str) -> np.ndarray:
        """Returns one joint as (T, 3) metres."""
        return self.positions[:, self._column(joint)]

    def __repr__(self) -> str:
        return f"Motion({len(self.skeleton)} joints, {describe_span(self.times)}, origin={self.origin!r})"

    def to_dataframe(self) -> "DataFrame":
        """The columns of `joints3d.csv`, indexed by frame."""
        quantities = {f"{axis}_m": self.positions[..., n] for n, axis in enumerate("xyz")}
        quantities["state"] = np.array([state.name.lower() for state in State], object)[self.states]
        return tables.frame_table(self.frames, self.times, tables.joint_columns(self.skeleton.joints, quantities))

    @public
    def plot(self, frame: int | None = None, ax: "Axes | None" = None) -> "Axes":
        """Plots the skeleton in this frame, or in the first, on 3D axes."""
        return plots.plot_pose(self.skeleton, self.positions[self._require_row(frame)], ax)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        if any(part.sensed is not None for part in parts):
            without_imus = [replace(part, sensed=np.zeros(part.states.shape, bool)) for part in parts]
            parts = [blank if part.sensed is None else part for part, blank in zip(parts, without_imus, strict=True)]
        return super().join(parts)

    @classmethod
    def from_joints(cls, joints: dict[str, np.ndarray], frames: np.ndarray, times: np.ndarray) -> "Motion":
        """Makes a `BODY` motion from (T, 3) positions by joint name. Absent joints and NaN positions are unseen."""
        positions = np.stack([joints.get(name, np.full((len(times), 3), np.nan)) for name in BODY.joints], axis=1)
        missing = ~np.isfinite(positions).all(axis=-1)
        states = np.where(missing, State.UNSEEN, State.MEASURED).astype(np.uint8)
        return cls(BODY, frames, times, np.where(missing[..., None], np.nan, positions), states, "world")

    def scaled(self, factor: float) -> "Motion":
        offsets = None if self.offsets is None else self.offsets * factor
        return replace(self, positions=self.positions * factor, offsets=offsets)

    def without_empty_rows(self) -> "Motion":
        """Drops the frames in which every joint is unseen, unless that would drop them all."""
        known = (self.states != State.UNSEEN).any(axis=1)
        return self.take(known) if known.any() and not known.all() else self

    @property
    def bone_lengths(self) -> dict[tuple[str, str], float]:
        """The length in metres of each (parent, child) bone of the fitted skeleton."""
        if self.offsets is None:
            return {}
        return {bone: float(np.linalg.norm(self.offsets[self.skeleton.index(bone[1])])) for bone in self.skeleton.bones}


@dataclass(frozen=True, eq=False)
class Angles(Mapping[str, np.ndarray]):
    """One person's joint angles, as a mapping from each name to (T,) degrees.

    Attributes:
        names: the names of the A angles, such as `left_knee_flexion`.
        degrees: (T, A), with a row for each row of the motion; NaN where an angle was not or cannot be measured.
        sd: (T, A) the standard deviation of each angle's error, in degrees; NaN where the angle is. None for a motion
            file, whose accuracy is unknown, and for a capture from a release that did not estimate it.
        cutoff_hz: the cut-off of the low-pass filter that was applied after the fit, to the motion as well.
        standing: (A,) the degrees that were subtracted, if the angles were zeroed on a standing trial.
        frames, times: (T,) those of the motion. A `Person` sets them, and they are not stored.
    """

    names: tuple[str, ...]
    degrees: np.ndarray
    sd: np.ndarray | None = None
    cutoff_hz: float | None = None
    standing: np.ndarray | None = None
    frames: np.ndarray | None = field(default=None, compare=False)
    times: np.ndarray | None = field(default=None, compare=False)

    __eq__, __hash__ = object.__eq__, object.__hash__  # a mapping would compare its arrays

    def __post_init__(self) -> None:
        require_shape("degrees", self.degrees, len(self.degrees), len(self.names))
        require_shape("sd", self.sd, *self.degrees.shape)
        require_shape("standing", self.standing, len(self.names))
        if self.cutoff_hz is not None and not self.cutoff_hz > 0:
            raise ValueError("cutoff_hz must be positive")

    def __getitem__(self, name: str) -> np.ndarray:
        """Returns one angle as (T,) degrees."""
        if name not in self.names:
            raise KeyError(f"no angle named {name!r}. {suggest_name(name, self.names)}")
        return self.degrees[:, self.names.index(name)]

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        span = f"{len(self.degrees)} frames" if self.times is None else describe_span(self.times)
        return f"Angles({len(self.names)} angles, {span})"

    def take(self, rows: np.ndarray | slice) -> "Angles":
        """Returns a copy that has only these rows."""
        sd, frames, times = (None if array is None else array[rows] for array in (self.sd, self.frames, self.times))
        return replace(self, degrees=self.degrees[rows], sd=sd, frames=frames, times=times)

    def to_dataframe(self, sd: bool = False) -> "DataFrame":
        """The columns of `angles.csv`, indexed by frame. With `sd`, also each `<name>_sd_deg`."""
        quantities = {"deg": self.degrees}
        if sd:
            quantities["sd_deg"] = np.full(self.degrees.shape, np.nan) if self.sd is None else self.sd
        return tables.frame_table(self.frames, self.times, tables.joint_columns(self.names, quantities))

    @public
    def plot(self, *names: str, ax: "Axes | None" = None) -> "Axes":
        """Plots these angles against time. A name without its side stands for both sides.

        By default they are a body's knee and hip flexion, the hands' wrist flexion, or all of a head's angles.
        """
        chosen, usual = [], [name for name in _PLOTTED_BY_DEFAULT if f"left_{name}" in self]
        for name in names or usual[:2] or self.names:
            if not (matches := [full for full in (name, *both_sides(name)) if full in self]):
                raise InputError(f"`names`: there is no angle {name!r}. {suggest_name(name, self.names)}")
            chosen += matches
        times = np.arange(len(self.degrees)) if self.times is None else self.times
        sds = None if self.sd is None else dict(zip(self.names, self.sd.T, strict=True))
        return plots.plot_curves(times, {name: self[name] for name in chosen}, "angle (°)", ax, sds)
