"""The results of `measure`. Times are seconds on the capture's clock, and None means that a value is unknown."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

from kinetrace.analysis.kinematics.signals import sd_name
from kinetrace.core.api import tables
from kinetrace.core.api.arguments import public
from kinetrace.core.api.values import short_repr
from kinetrace.core.skeleton import SIDES, both_sides

if TYPE_CHECKING:
    from pandas import DataFrame

FootSide = Literal["left", "right"]
RepetitionStatus = Literal["complete", "single", "cut_off"]
# The angles whose range of motion appears in a batch's summary.
MAIN_ANGLES = both_sides("knee_flexion", "hip_flexion", "elbow_flexion", "shoulder_elevation")


@dataclass(frozen=True)
class Repetition:
    """A movement from a resting pose to its turning point at `turn_s`, and back.

    Attributes:
        set: the number of its set, from 1. All repetitions in a set are of the same movement.
        angle: the name of the joint angle that moves most in the set, as in `Angles`.
        range_deg: that angle's range of motion in this repetition.
        status: "single" if it is the only one of its set; "cut_off" if the recording misses its start or its end.
        deepest_s: when the hips are lowest, or `turn_s` if they do not drop.
        values, sd: the further columns of `repetitions.csv`, such as `depth_m`, and their standard deviations.
    """

    set: int
    start_s: float
    turn_s: float
    end_s: float
    angle: str
    range_deg: float | None
    status: RepetitionStatus = "complete"
    deepest_s: float | None = None
    values: dict[str, float | None] = field(default_factory=dict, compare=False, repr=False)
    sd: dict[str, float | None] = field(default_factory=dict, compare=False, repr=False)

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s

    @property
    def details(self) -> dict[str, float | None]:
        """The `values` and then their standard deviations, by column name."""
        return {**self.values, **{sd_name(name): sd for name, sd in self.sd.items()}}

    @property
    def works_the_arms(self) -> bool:
        """False for a squat or a lunge in which the arms swing, even if they swing further than the legs bend."""

        def extent(angle: str) -> float:
            return (self.values.get(f"{angle}_max_deg") or 0) - (self.values.get(f"{angle}_min_deg") or 0)

        legs = max(extent(f"{side}_hip_flexion") + extent(f"{side}_knee_flexion") for side in SIDES) / 2
        return ("shoulder" in self.angle or "elbow" in self.angle) and legs <= (self.range_deg or 0) / 2


def whole_repetitions(repetitions: Sequence[Repetition]) -> Sequence[Repetition]:
    """Those that belong in a set's means: all that are not cut off, unless that leaves none."""
    return [repetition for repetition in repetitions if repetition.status != "cut_off"] or repetitions


@dataclass(frozen=True)
class GaitStep:
    """A foot strike and the following toe-off. Step duration and length are measured from the other foot's strike.

    Attributes:
        stride_s: the time until this foot's next strike.
        stance_pct: the contact time in per cent of the stride, or of the walk's mean stride for the last steps.
        double_support_s: the time from this strike until the other foot's toe-off; 0 in running.
    """

    side: FootSide
    strike_s: float
    off_s: float | None
    duration_s: float | None
    length_m: float | None
    stride_s: float | None = None
    stance_pct: float | None = None
    double_support_s: float | None = None

    @property
    def contact_s(self) -> float | None:
        return None if self.off_s is None else self.off_s - self.strike_s

    @property
    def swing_s(self) -> float | None:
        return None if self.stride_s is None or self.contact_s is None else self.stride_s - self.contact_s


@dataclass(frozen=True, eq=False)
class GaitCycle:
    """One side's angles from a foot strike to that foot's next.

    Attributes:
        complete: False if one of the two strikes was not recorded, and is estimated from the cadence.
        degrees, sd: (101, G) each of `gait_cycles.GAIT_ANGLES` at 0 to 100 % of the cycle; NaN where unknown.
    """

    side: FootSide
    start_s: float
    end_s: float
    complete: bool
    degrees: np.ndarray = field(repr=False)
    sd: np.ndarray = field(repr=False)


@dataclass(frozen=True)
class Gait:
    """Spatiotemporal gait parameters, averaged over steps. Symmetry is the smaller side's mean over the larger's."""

    steps: tuple[GaitStep, ...]
    cadence_per_min: float
    step_length_m: float | None
    speed_m_s: float | None
    time_symmetry_pct: float | None
    length_symmetry_pct: float | None
    cycles: tuple[GaitCycle, ...] = field(default=(), compare=False, repr=False)

    @property
    def step_count(self) -> int:
        return len(self.steps)

    __repr__ = short_repr


@dataclass(frozen=True)
class Jump:
    """One flight.

    Attributes:
        contact_s: the ground contact time before it, if it is a rebound, as in a drop jump.
        time_sd_s: the standard deviation of the flight time and of the contact time.
    """

    takeoff_s: float
    landing_s: float
    height_m: float | None
    contact_s: float | None = None
    time_sd_s: float = 0.0

    @property
    def flight_s(self) -> float:
        return self.landing_s - self.takeoff_s

    @property
    def height_sd_m(self) -> float | None:
        """The height grows with the square of the flight time."""
        return None if self.height_m is None else 2 * self.height_m * self.time_sd_s / self.flight_s

    @property
    def reactive_strength_m_s(self) -> float | None:
        """The reactive strength index (RSI): the height over the contact time."""
        return self.height_m / self.contact_s if self.height_m is not None and self.contact_s else None

    @property
    def reactive_strength_sd_m_s(self) -> float | None:
        """An early take-off both lengthens the flight and shortens the contact, so the two errors add."""
        if self.reactive_strength_m_s is None or not self.contact_s:
            return None
        return self.reactive_strength_m_s * self.time_sd_s * (2 / self.flight_s + 1 / self.contact_s)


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

    __repr__ = short_repr

    @public
    def to_dataframe(self, table: Literal["repetitions", "steps", "jumps", "falls"] = "repetitions") -> "DataFrame":
        """A row for each repetition, step, jump or fall."""
        if table == "steps":
            return tables.record_table(self.gait.steps if self.gait else (), GaitStep)
        if table == "repetitions":
            details = tables.make_table([repetition.details for repetition in self.repetitions], dtype=float)
            return tables.record_table(self.repetitions, Repetition).assign(**details)
        return tables.record_table(self.jumps, Jump) if table == "jumps" else tables.record_table(self.falls, Fall)
