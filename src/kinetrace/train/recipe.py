"""What decides a training run. Importable without torch."""

from dataclasses import dataclass

from kinetrace.core.errors import InputError


@dataclass(frozen=True)
class Recipe:
    """The defaults made the shipped lifter.

    Attributes:
        blocks: residual blocks; the network sees 3 ** (blocks + 1) frames.
        batch: stretches of motion in a step, each of which gives several targets.
    """

    blocks: int = 3
    channels: int = 384
    steps: int = 3500
    batch: int = 256
    learning_rate: float = 3e-3
    dropout: float = 0.0  # no stretch is ever drawn twice, so there is little to overfit
    seed: int = 0

    def __post_init__(self) -> None:
        if not 1 <= self.blocks <= 4:
            raise InputError(f"--blocks is from 1 (9 frames) to 4 (243 frames); got {self.blocks}.")
        if min(self.channels, self.steps, self.batch) < 1 or self.seed < 0:
            raise InputError("--channels, --steps and --batch are 1 or more, and --seed is 0 or more.")
