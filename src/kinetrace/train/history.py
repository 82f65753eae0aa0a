"""The progress and loss curves of a training run."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

from kinetrace.formats.exports import atomic_output

Curves = dict[str, list[tuple[int, float]]]  # (step, value) pairs, by name


@dataclass
class TrainingHistory:
    """Steps, time and curves. `waited` is the part of `seconds` that was spent waiting for batches."""

    steps: int = 0
    seconds: float = 0.0
    waited: float = 0.0
    losses: Curves = field(default_factory=dict)
    validation: Curves = field(default_factory=dict)

    @property
    def figures(self) -> dict[str, float]:
        """The latest value of each validation metric."""
        return {name: curve[-1][1] for name, curve in self.validation.items()}

    def add_losses(self, values: dict[str, float]) -> None:
        self._add(self.losses, values)

    def add_validation(self, values: dict[str, float]) -> None:
        self._add(self.validation, values)

    def _add(self, curves: Curves, values: dict[str, float]) -> None:
        for name, value in values.items():
            curves.setdefault(name, []).append((self.steps, float(value)))

    def write_csv(self, output: Path) -> None:
        """Writes `OUTPUT.losses.csv`, with a row for each step at which something was recorded."""
        columns = {f"{name}_loss": dict(curve) for name, curve in self.losses.items()}
        columns |= {f"validation_{name}": dict(curve) for name, curve in self.validation.items()}
        with (
            atomic_output(output.parent) as stage,
            (stage / f"{output.name}.losses.csv").open("w", encoding="utf-8", newline="") as file,
        ):
            table = csv.writer(file)
            table.writerow(["step", *columns])
            for step in sorted({step for column in columns.values() for step in column}):
                table.writerow(
                    [step, *(f"{column[step]:.6g}" if step in column else "" for column in columns.values())]
                )

    def write_plot(self, output: Path) -> None:
        """Writes `OUTPUT.losses.png`."""
        from matplotlib.figure import Figure

        panels = {"Training loss": self.losses, "Validation": self.validation}
        panels = {title: curves for title, curves in panels.items() if curves}
        figure = Figure((5.5 * len(panels), 4), layout="constrained")
        for axes, (title, curves) in zip(
            figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
        ):
            for name, curve in curves.items():
                axes.plot(*zip(*curve, strict=True), marker="." if len(curve) < 30 else "", label=name)
            positive = all(value > 0 for curve in curves.values() for _, value in curve)
            axes.set(title=title, xlabel="step", yscale="log" if curves is self.losses and positive else "linear")
            axes.grid(alpha=0.3, which="both")
            axes.legend()
        with atomic_output(output.parent) as stage:
            figure.savefig(stage / f"{output.name}.losses.png", dpi=110)
