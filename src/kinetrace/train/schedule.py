"""The length and the learning rate schedule of a training run. This module does not need torch."""

from dataclasses import dataclass
from typing import Literal

from kinetrace.core.errors import InputError

_WARMUP_FRACTION, _COOLDOWN_FRACTION = 0.02, 0.8
_DROP_FRACTIONS = (20 / 30, 25 / 30)


@dataclass(frozen=True)
class Schedule:
    """The run ends after `steps` or `minutes`, whichever comes first, and the learning rate decays over that span.

    Attributes:
        steps: a run that is limited by steps is reproducible. One that is limited by time is not.
        decay: "linear" warms up, holds, and falls to 0; "exponential" ends at `last_share` times the initial rate;
            "drops" divides it by ten at two thirds of the run, and again at five sixths.
        last_momentum: batch norm's momentum decays exponentially from 0.1 to this value.
    """

    steps: int | None = None
    minutes: float | None = None
    learning_rate: float = 3e-3
    optimizer: Literal["muon", "adamw", "adam", "amsgrad"] = "muon"
    decay: Literal["linear", "exponential", "drops"] = "linear"
    last_share: float = 1.0
    last_momentum: float = 0.1
    seed: int = 0

    def __post_init__(self) -> None:
        if self.steps is not None and self.steps < 1:
            raise InputError(f"`steps` must be at least 1; got {self.steps}.")
        if self.minutes is not None and not 0 < self.minutes < float("inf"):
            raise InputError(f"`minutes` must be positive; got {self.minutes:g}.")
        if not 0 < self.learning_rate < float("inf"):
            raise InputError(f"`learning_rate` must be positive; got {self.learning_rate:g}.")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"`seed` must be from 0 to {2**32 - 1}; got {self.seed}.")

    def fraction_done(self, step: float, seconds: float) -> float:
        return max(step / self.steps if self.steps else 0, seconds / (60 * self.minutes) if self.minutes else 0)

    def learning_rate_at(self, done: float) -> float:
        if self.decay == "linear":
            return self.learning_rate * max(0, min(done / _WARMUP_FRACTION, 1, (1 - done) / _COOLDOWN_FRACTION))
        if self.decay == "exponential":
            return self.learning_rate * self.last_share**done
        return self.learning_rate * 0.1 ** sum(done >= drop for drop in _DROP_FRACTIONS)

    def momentum_at(self, done: float) -> float:
        return 0.1 * (self.last_momentum / 0.1) ** done
