"""Bottom-up models: heatmaps of everyone's joints, with part affinity fields or tags by which to group them."""

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.geometry import box_around_keypoints
from kinetrace.pose2d import grouping
from kinetrace.pose2d.families.full_image import FullImageModel
from kinetrace.pose2d.families.model_file import IMAGENET, ModelFile

_MIN_KEYPOINTS = 3


class BottomUpModel(FullImageModel):
    centred = True
    needs_nms = False

    @staticmethod
    def matches(file: ModelFile) -> bool:
        """Heatmaps with offsets can have the same shapes, so the file must name its grouping."""
        match file.shapes:
            case [(int(), int(), int()), (int(), int(), int())]:
                return file.has_metadata("grouping")
        return False

    def __init__(self, file: ModelFile) -> None:
        (joint_count, height, width), second_shape = file.shapes
        self.size, self.skeleton = file.size, file.read_skeleton(joint_count or 0)
        has_fields = file.read_choice("grouping", ("paf", "tags")) == "paf"
        self._limbs = grouping.skeleton_limbs(self.skeleton) if has_fields else None
        expected = (joint_count if self._limbs is None else 2 * len(self._limbs), height, width)
        if second_shape != expected:
            raise InputError(f"{file.path}: for its grouping and bones, the second output must have shape {expected}.")
        self.network, self._stride = file.load_network([0, 1], IMAGENET), np.array(self.size) / [width, height]

    def decode(self, outputs: list[np.ndarray], min_score: float) -> np.ndarray:
        """A keypoint that was not found is put at the mean of the others, with no confidence."""
        heatmaps, grouping_maps = outputs
        if self._limbs is None:
            people = grouping.decode_tags(heatmaps, grouping_maps)
        else:
            people = grouping.decode_affinity_fields(heatmaps, grouping_maps, self._limbs)
        rows = []
        for person in people:
            found = np.isfinite(person[:, 2])
            score = person[found, 2].mean() * min(2 * found.mean(), 1) ** 0.5
            if found.sum() >= min(_MIN_KEYPOINTS, len(heatmaps)) and score >= min_score:
                person[:, :2] = person[:, :2] * self._stride + 0.5
                person[~found] = [*person[found, :2].mean(axis=0), 0]
                rows.append([*box_around_keypoints(person[:, :2]), score, *person.ravel()])
        return np.array(rows).reshape(-1, 5 + 3 * len(heatmaps))
