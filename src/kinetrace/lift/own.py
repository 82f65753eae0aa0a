"""A lifter that is a Python object."""

import numpy as np

from kinetrace.core.own import OwnLifter
from kinetrace.core.skeleton import Skeleton
from kinetrace.lift.card import Card
from kinetrace.lift.network import Lifting

# Where people are in Human3.6M's pictures, how large, and where it has the midline's joints. See `Card`.
_MIDDLE, _SIZE = (0.0, -0.09), 0.2
_RISES = (("pelvis", 0.0), ("spine", 0.52), ("thorax", 1.13), ("neck", 1.24), ("head", 1.46))


class OwnNetwork(Lifting):
    def __init__(self, own: OwnLifter) -> None:
        self._own, self.name, self.sha256 = own, str(own), ""  # an object has no file to hash
        joints = Skeleton(tuple(own.inputs)), Skeleton(tuple(own.outputs))
        self.card = Card("picture", *joints, own.rate, own.behind, own.ahead, _MIDDLE, _SIZE, _RISES)

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        count, length = batch.shape[:2]
        shape = count, length - self.card.behind - self.card.ahead, len(self.card.outputs), 3
        return [self._own.answer(batch.reshape(count, length, -1, 2), *shape)]
