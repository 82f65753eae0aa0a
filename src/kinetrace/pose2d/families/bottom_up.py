"""Networks that map everyone's joints at once, with part affinity fields or tags to group them by."""

import numpy as np

from kinetrace.core import geometry
from kinetrace.core.errors import InputError
from kinetrace.pose2d import grouping
from kinetrace.pose2d.families.full_image import FullImageModel
from kinetrace.pose2d.families.model_file import IMAGENET, METADATA_PREFIX, ModelFile

_LEAST_JOINTS = 3


class BottomUpModel(FullImageModel):
    centred = distinct = True

    @staticmethod
    def fits(card: ModelFile) -> bool:
        """Heatmaps with offsets can have the same shapes, so the file must name its grouping."""
        match card.shapes:
            case [(int(), int(), int()), (int(), int(), int())]:
                return METADATA_PREFIX + "grouping" in card.layout.metadata
        return False

    def __init__(self, card: ModelFile) -> None:
        (joints, height, width), second = card.shapes
        self.size, self.skeleton = card.size, card.skeleton(joints or 0)
        self._limbs = (
            grouping.skeleton_limbs(self.skeleton) if card.word("grouping", ("paf", "tags")) == "paf" else None
        )
        if second != (wanted := (joints if self._limbs is None else 2 * len(self._limbs), height, width)):
            raise InputError(f"{card.path}: for its grouping and bones, the second output must be {wanted}.")
        self.network, self._step = card.network([0, 1], IMAGENET), np.array(self.size) / [width, height]

    def rows(self, outputs: list[np.ndarray], least: float) -> np.ndarray:
        """A joint that was not found lies amid the others, with no confidence."""
        maps, second = outputs
        people = (
            grouping.decode_tags(maps, second)
            if self._limbs is None
            else grouping.decode_affinity_fields(maps, second, self._limbs)
        )
        rows = []
        for person in people:
            there = np.isfinite(person[:, 2])
            score = person[there, 2].mean() * min(2 * there.mean(), 1) ** 0.5
            if there.sum() >= min(_LEAST_JOINTS, len(maps)) and score >= least:
                person[:, :2] = person[:, :2] * self._step + 0.5
                person[~there] = [*person[there, :2].mean(axis=0), 0]
                rows.append([*geometry.box_around_keypoints(person[:, :2]), score, *person.ravel()])
        return np.array(rows).reshape(-1, 5 + 3 * len(maps))
