"""One person's 3D motion.

One person's joint angles.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal, Self

import numpy as np

from kinetrace.core.arrays import require_shape
from kinetrace.core.skeleton import BODY
from kinetrace.core.time_series import JointSeries

MAX_FILLED_GAP_S = 0.5


class State(IntEnum):
    """Where a joint's position comes from."""

    UNSEEN = 0  # nothing is known; the position is NaN
    FILLED = 1  # inferred from nearby frames, the rest of the body, or a worn sensor
    MEASURED = 2  # seen in this frame


@dataclass(frozen=True, eq=False)
class Motion(JointSeries):
    """A row for each frame of the first view in which anything is known of the person, on the capture's clock.

    Attributes:
        positions: (T, J, 3) metres, right-handed, Z up; NaN where unseen.
        states: (T, J) values of `State`.
        origin: "world" if the floor is at Z = 0; "pelvis" if travel is unknown, and the pelvis stays at X = Y = 0.
        rotations: (T, J, 4) w, x, y, z from each joint's segment to the world, once a skeleton is fitted.
            They are never NaN: an unseen limb takes a resting pose. See `core.kinematics`.
        offsets: (J, 3) metres from each joint's parent, in the parent's segment, once a skeleton is fitted.
        contacts: (T, 2) whether the left and the right foot are on the floor, if there is a floor.
        sensed: (T, J) whether a worn sensor gave the twist of each joint's segment, if any was worn.
    """

    positions: np.ndarray
    states: np.ndarray
    origin: Literal["pelvis", "world"]
    rotations: np.ndarray | None = None
    offsets: np.ndarray | None = None
    contacts: np.ndarray | None = None
    sensed: np.ndarray | None = None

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

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        if any(part.sensed is not None for part in parts):
            unworn = [replace(part, sensed=np.zeros(part.states.shape, bool)) for part in parts]
            parts = [blank if part.sensed is None else part for part, blank in zip(parts, unworn, strict=True)]
        return super().join(parts)

    @classmethod
    def from_joints(cls, joints: dict[str, np.ndarray], frames: np.ndarray, times: np.ndarray) -> "Motion":
        """From (T, 3) positions by name, NaN where missing. `BODY` joints that are not named are unseen."""
        positions = np.stack([joints.get(name, np.full((len(times), 3), np.nan)) for name in BODY.joints], axis=1)
        missing = ~np.isfinite(positions).all(axis=-1)
        states = np.where(missing, State.UNSEEN, State.MEASURED).astype(np.uint8)
        return cls(BODY, frames, times, np.where(missing[..., None], np.nan, positions), states, "world")

    def scaled(self, factor: float) -> "Motion":
        offsets = None if self.offsets is None else self.offsets * factor
        return replace(self, positions=self.positions * factor, offsets=offsets)

    def without_empty_rows(self) -> "Motion":
        """Less the frames in which every joint is unseen, unless that is all of them."""
        known = (self.states != State.UNSEEN).any(axis=1)
        return self.take(known) if known.any() and not known.all() else self

    @property
    def bone_lengths(self) -> dict[tuple[str, str], float]:
        """Metres of each (parent, child) bone of the fitted skeleton."""
        if self.offsets is None:
            return {}
        return {bone: float(np.linalg.norm(self.offsets[self.skeleton.index(bone[1])])) for bone in self.skeleton.bones}


@dataclass(frozen=True, eq=False)
class Angles:
    """Attributes:
    names: A names, such as `left_knee_flexion`.
    degrees: (T, A), a row for each row of the motion; NaN where it was not seen or cannot be.
    """

    names: tuple[str, ...]
    degrees: np.ndarray

    def __post_init__(self) -> None:
        require_shape("degrees", self.degrees, len(self.degrees), len(self.names))

    def __getitem__(self, name: str) -> np.ndarray:
        """(T,) degrees."""
        if name not in self.names:
            raise KeyError(f"no angle named {name!r}; there are {', '.join(self.names)}")
        return self.degrees[:, self.names.index(name)]
