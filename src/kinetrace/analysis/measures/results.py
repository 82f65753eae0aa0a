"""The results of `measure`. Times are seconds on the capture's clock, and None means that a value is unknown."""

from dataclasses import dataclass
from typing import Literal

from kinetrace.core.skeleton import both_sides

FootSide = Literal["left", "right"]
# The angles whose range of motion appears in a batch's summary.
MAIN_ANGLES = both_sides("knee_flexion", "hip_flexion", "elbow_flexion", "shoulder_elevation")


@dataclass(frozen=True)
class Repetition:
    """A movement from a resting pose to its turning point at `turn_s`, and back.

    Attributes:
        set: the number of its set, from 1. All repetitions in a set are of the same movement.
        angle: the name of the joint angle that moves most in the set, as in `Angles`.
        range_deg: that angle's range of motion in this repetition.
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
    """A foot strike and the following toe-off. Step duration and length are measured from the other foot's strike."""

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
    """Spatiotemporal gait parameters, averaged over steps. Symmetry is the smaller side's mean over the larger's."""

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
    """One flight. `contact_s` is the ground contact time before it, if it is a rebound, as in a drop jump."""

    takeoff_s: float
    landing_s: float
    height_m: float | None
    contact_s: float | None = None

    @property
    def flight_s(self) -> float:
        return self.landing_s - self.takeoff_s


@dataclass(frozen=True)
class Fall:
    """One fall. `drop_m` and the peak downward `speed_m_s` are those of the pelvis or mid-trunk, whichever is more."""

    start_s: float
    impact_s: float
    drop_m: float
    speed_m_s: float


@dataclass(frozen=True)
class Measures:
    """All measures of one person. Each is empty, or None, if that movement does not occur.

    `notes` say why a movement that does occur has no measure, or lacks one of its values.
    """

    repetitions: tuple[Repetition, ...] = ()
    gait: Gait | None = None
    jumps: tuple[Jump, ...] = ()
    falls: tuple[Fall, ...] = ()
    notes: tuple[str, ...] = ()
