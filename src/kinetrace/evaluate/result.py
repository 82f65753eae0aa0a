"""What an evaluation found, and the sums behind it."""

from dataclasses import asdict, dataclass, field
from typing import Any

MetricValues = dict[str, float]  # by metric. A name ends in its unit; one with none is per cent, or a count
MetricTable = dict[str, MetricValues]


@dataclass(frozen=True)
class Evaluation:
    """Figures on one data set, with all that is needed to compare them with others.

    Attributes:
        measured: the model, lifter or file of results.
        size: how much was scored, such as {"sequences": 18, "frames": 1500}.
        joints: those scored.
        methods: each metric's alignment or normaliser, in words.
        ground_truth: each way in which the labels helped the predictions, in words; empty if in none.
        per_action: by action, or by whatever else the set is divided into.
        subsets: parts of the set that are also reported apart.
    """

    dataset: str
    split: str
    measured: str
    size: dict[str, int]
    joints: tuple[str, ...]
    metrics: MetricValues
    methods: dict[str, str]
    ground_truth: tuple[str, ...] = ()
    per_joint: MetricTable = field(default_factory=dict)
    per_action: MetricTable = field(default_factory=dict)
    subsets: MetricTable = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        return asdict(self)
