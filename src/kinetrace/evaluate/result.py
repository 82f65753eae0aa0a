"""The result of an evaluation."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from kinetrace.core.api import tables
from kinetrace.core.api.arguments import public
from kinetrace.core.api.values import short_repr

if TYPE_CHECKING:
    from pandas import DataFrame

MetricValues = dict[str, float]  # By metric name. A name ends in its unit, unless it is a percentage or a count.
MetricTable = dict[str, MetricValues]


@dataclass(frozen=True)
class Evaluation:
    """The metrics on one dataset, with the context needed to compare them with other results.

    Attributes:
        measured: the model, lifter or results file that was evaluated.
        size: how much was scored, such as {"sequences": 18, "frames": 1500}.
        joints: the joints that were scored.
        methods: a description of each metric's alignment or normaliser.
        ground_truth: a description of each way in which the labels helped the predictions; empty if they did not.
        per_action: the metrics for each action, or for whichever categories the dataset has.
        subsets: the metrics for other parts of the dataset that are reported separately.
        networks: the parameters of each network that ran, and its millions of FLOPs for one image or frame.
        frames_per_second: of the predictions, on this machine; None for saved results.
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
    networks: MetricTable = field(default_factory=dict)
    frames_per_second: float | None = field(default=None, compare=False)

    def as_dict(self) -> dict[str, Any]:
        """Returns the fields in a form that can be written as JSON."""
        return asdict(self)

    __repr__ = short_repr

    @public
    def to_dataframe(self, table: Literal["metrics", "per_joint", "per_action", "subsets"] = "metrics") -> "DataFrame":
        """A column for each metric, and a row for the dataset or for each of its parts."""
        rows = {self.dataset: self.metrics} if table == "metrics" else getattr(self, table)
        return tables.make_table(list(rows.values()), index=list(rows))
