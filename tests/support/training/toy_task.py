"""A tiny training task whose answer is known, for tests of the training loop."""

import numpy as np
import torch
from torch import nn

from kinetrace.train import trainer
from kinetrace.train.schedule import Schedule

SCHEDULE = Schedule(steps=120, learning_rate=0.03)


class SumTask:
    """Learns to add three numbers, with batch norm, dropout and a matrix that Muon trains."""

    def __init__(self, nan_after=2):
        torch.manual_seed(0)
        hidden = nn.Sequential(nn.Linear(3, 16), nn.Linear(16, 16), nn.BatchNorm1d(16), nn.Dropout(0.02))
        self.network = nn.ModuleDict({"hidden": hidden, "head": nn.Linear(16, 1)})
        self.nan_after = nan_after

    @staticmethod
    def sampler(rng):
        return {"x": rng.normal(size=(64, 3)).astype(np.float32)}

    def losses(self, batch, done):
        error = self.network["head"](self.network["hidden"](batch["x"]))[:, 0] - batch["x"].sum(dim=1)
        return {"error": error.abs().mean() * (np.nan if done > self.nan_after else 1)}

    def validate(self):
        return {
            "error": self.losses(trainer.to_tensors(self.sampler(np.random.default_rng(9)), self.network), 0)[
                "error"
            ].item()
        }


def fit_sum_task(output, schedule=SCHEDULE, task=None, **options):
    task = task or SumTask()

    def write(history):
        output.write_bytes(b"".join(value.numpy().tobytes() for value in task.network.state_dict().values()))

    return trainer.fit(task, schedule, output, {"task": "sums"}, write, **options)
