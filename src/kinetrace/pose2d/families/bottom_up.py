"""Networks that map everyone's joints at once, with part affinity fields or tags to group them by."""

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.pose2d import boxes, grouping
from kinetrace.pose2d.families.card import IMAGENET, PREFIX, Card
from kinetrace.pose2d.families.whole import WholePicture

_LEAST_JOINTS = 3


class BottomUp(WholePicture):
    centred = distinct = True

    @staticmethod
    def fits(card: Card) -> bool:
        """Heatmaps with offsets can have the same shapes, so the file must name its grouping."""
        match card.shapes:
            case [(int(), int(), int()), (int(), int(), int())]:
                return PREFIX + "grouping" in card.layout.metadata
        return False

    def __init__(self, card: Card) -> None:
        (joints, height, width), second = card.shapes
        self.size, self.skeleton = card.size, card.skeleton(joints or 0)
        self._limbs = grouping.limbs_of(self.skeleton) if card.word("grouping", ("paf", "tags")) == "paf" else None
        if second != (wanted := (joints if self._limbs is None else 2 * len(self._limbs), height, width)):
            raise InputError(f"{card.path}: for its grouping and bones, the second output must be {wanted}.")
        self.network, self._step = card.network([0, 1], IMAGENET), np.array(self.size) / [width, height]

    def rows(self, outputs: list[np.ndarray], least: float) -> np.ndarray:
        """A joint that was not found lies amid the others, with no confidence."""
        maps, second = outputs
        people = (
            grouping.from_tags(maps, second) if self._limbs is None else grouping.from_fields(maps, second, self._limbs)
        )
        rows = []
        for person in people:
            there = np.isfinite(person[:, 2])
            score = person[there, 2].mean() * min(2 * there.mean(), 1) ** 0.5
            if there.sum() >= min(_LEAST_JOINTS, len(maps)) and score >= least:
                person[:, :2] = person[:, :2] * self._step + 0.5
                person[~there] = [*person[there, :2].mean(axis=0), 0]
                rows.append([*boxes.around(person[:, :2]), score, *person.ravel()])
        return np.array(rows).reshape(-1, 5 + 3 * len(maps))
