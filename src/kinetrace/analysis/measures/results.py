"""What a person did, in figures. Times are seconds on the capture's clock; None is a figure that was not seen."""

from dataclasses import dataclass
from typing import Literal

from kinetrace.core.skeleton import both_sides

FootSide = Literal["left", "right"]
MAIN_ANGLES = both_sides("knee_flexion", "hip_flexion", "elbow_flexion", "shoulder_elevation")


@dataclass(frozen=True)
class Repetition:
    """From a resting pose, through the furthest point at `turn_s`, and back.

    Attributes:
        set: counts from 1; the repetitions of a set are of one movement.
        angle: the joint angle that moves most in the set, named as in `Angles`.
    """

    set: int
    start_s: float
    turn_s: float
    end_s: float
    angle: str
    range_deg: float | None

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s


@dataclass(frozen=True)
class GaitStep:
    """A foot's strike, and when it next leaves the floor. Duration and length are from the other foot's strike."""

    side: FootSide
    strike_s: float
    off_s: float | None
    duration_s: float | None
    length_m: float | None

    @property
    def contact_s(self) -> float | None:
        return None if self.off_s is None else self.off_s - self.strike_s


@dataclass(frozen=True)
class Gait:
    """Means over the steps. A symmetry is 100 times the lesser side's mean over the greater's."""

    steps: tuple[GaitStep, ...]
    cadence_per_min: float
    step_length_m: float | None
    speed_m_s: float | None
    time_symmetry_pct: float | None
    length_symmetry_pct: float | None

    @property
    def step_count(self) -> int:
        return len(self.steps)


@dataclass(frozen=True)
class Jump:
    """`contact_s` is the time on the ground before a rebound, as in a drop jump."""

    takeoff_s: float
    landing_s: float
    height_m: float | None
    contact_s: float | None = None

    @property
    def flight_s(self) -> float:
        return self.landing_s - self.takeoff_s


@dataclass(frozen=True)
class Fall:
    """`drop_m` and `speed_m_s` are the trunk's, down to the floor: the greater of the pelvis's and the mid-trunk's."""

    start_s: float
    impact_s: float
    drop_m: float
    speed_m_s: float


@dataclass(frozen=True)
class Measures:
    """Each is empty, or None, where that movement is not there."""

    repetitions: tuple[Repetition, ...] = ()
    gait: Gait | None = None
    jumps: tuple[Jump, ...] = ()
    falls: tuple[Fall, ...] = ()
