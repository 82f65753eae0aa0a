"""One person's 3D motion."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np

from kinetrace.core.arrays import require_shape
from kinetrace.core.rows import Rows


class State(IntEnum):
    """Where a joint's position comes from."""

    UNSEEN = 0  # nothing is known; the position is NaN
    FILLED = 1  # inferred from nearby frames and the rest of the body
    MEASURED = 2  # seen in this frame


@dataclass(frozen=True, eq=False)
class Motion(Rows):
    """A row for each frame of the first view in which anything is known of the person, on the capture's clock.

    Attributes:
        positions: (T, J, 3) metres, right-handed, Z up; NaN where unseen.
        states: (T, J) values of `State`.
        origin: "pelvis" if every frame has the pelvis at 0, "world" if the floor is at Z = 0.
        rotations: (T, J, 4) w, x, y, z from each joint's segment to the world, if a skeleton was fitted.
        bone_lengths: (B,) metres of `skeleton.bones`, if a skeleton was fitted.
        contacts: (T, 2) whether the left and the right foot are on the floor, if there is a floor.
    """

    positions: np.ndarray
    states: np.ndarray
    origin: Literal["pelvis", "world"]
    rotations: np.ndarray | None = None
    bone_lengths: np.ndarray | None = None
    contacts: np.ndarray | None = None

    PER_FRAME = ("positions", "states", "rotations", "contacts")

    def __post_init__(self) -> None:
        rows, joints = len(self.frames), len(self.skeleton)
        super().__post_init__()
        require_shape("positions", self.positions, rows, joints, 3)
        require_shape("states", self.states, rows, joints)
        require_shape("rotations", self.rotations, rows, joints, 4)
        require_shape("bone_lengths", self.bone_lengths, len(self.skeleton.bones))
        require_shape("contacts", self.contacts, rows, 2)
