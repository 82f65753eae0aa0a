"""What a 2D network learns from, and is validated on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from kinetrace.core.skeleton import TORSO_JOINTS
from kinetrace.evaluate.metrics2d import distances, pck, torso_diameters
from kinetrace.train.pose2d.crops import Arrays, Crops
from kinetrace.train.pose2d.model import PoseModel, normalised
from kinetrace.train.trainer import Batch, tensors

_NEAR = 0.05  # of the longer side of a person's box


@dataclass(frozen=True)
class PoseLesson:
    network: PoseModel
    draw: Crops
    held_out: list[Arrays]

    def losses(self, batch: Batch, done: float) -> dict[str, torch.Tensor]:
        """Every stage is supervised."""
        stages = self.network.stages(normalised(batch["pictures"]))
        with torch.autocast(stages[0].device.type, enabled=False):  # half precision cannot count pixels
            each = [self.network.supervision.losses(maps.float(), batch) for maps in stages]
        return {name: torch.stack([losses[name] for losses in each]).mean() for name in each[0]}

    def validate(self) -> dict[str, float]:
        """Percentages of joints that lie near. Each labelled person takes the one found who is most like them."""
        pairs = [pair for batch in self.held_out for pair in self._answers(batch)]
        if not pairs:
            return {}
        answers, truth, sizes = map(np.array, zip(*pairs, strict=True))
        figures, skeleton = {f"pck_box@{_NEAR}": 100 * pck(answers, truth, sizes, _NEAR)}, self.network.skeleton
        torsos = torso_diameters(truth, skeleton) if set(TORSO_JOINTS) <= set(skeleton.joints) else 0 * sizes
        if (sized := torsos > 0).any():
            figures["pck_torso@0.2"] = 100 * pck(answers[sized], truth[sized], torsos[sized])
        return figures

    def _answers(self, batch: Arrays) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
        """Each labelled person's (J, 2) answer and truth, and their size."""
        outputs = self.network(normalised(tensors(batch, self.network)["pictures"]))
        found = self.network.supervision.people(*(output.cpu().numpy() for output in outputs))
        for crop, person in np.argwhere(batch["weights"].any(axis=-1)):
            truth = np.where(batch["weights"][crop, person, :, None] > 0, batch["points"][crop, person], np.nan)
            size, people = batch["sizes"][crop, person], np.concatenate([found[crop], [truth * np.nan]])
            yield people[(distances(people, truth) <= _NEAR * size).sum(axis=1).argmax()], truth, size
