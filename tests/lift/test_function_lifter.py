"""A lifter that is a Python function."""

import numpy as np
import pytest
from support.rigs import cameras_around, write_view
from support.training.lifter_recipes import write_walks

import kinetrace
from kinetrace.core.custom_stages import OwnLifter
from kinetrace.core.skeleton import H36M
from kinetrace.evaluate.sets3d import read_set
from kinetrace.lift.features import normalize_image_points


def test_a_lifter_that_looks_up_the_truth_has_no_error(tmp_path):
    sequences = read_set(write_walks(tmp_path), "val")
    known = np.concatenate([normalize_image_points(sequence.pixels, sequence.camera.size) for sequence in sequences])
    truth = np.concatenate([sequence.positions for sequence in sequences])

    def look_up(points):
        return truth[np.abs(points[:, 2:-1, None] @ [1, 1j] - known).sum(axis=-1).argmin(axis=-1)]

    result = kinetrace.evaluate_3d(
        tmp_path, split="val", lifter=OwnLifter(look_up, rate=30, behind=2, ahead=1), flip=False
    )
    assert result.metrics["mpjpe_mm"] < 0.01 and result.measured.startswith("look_up")


def test_a_lifter_gets_each_person_at_its_training_size_and_its_output_is_fitted(tmp_path):
    sizes = []

    def flat(points):
        sizes.append(np.std(points @ [1, 1j], axis=-1).mean())
        return np.pad(2.3 * (points - points[:, :, :1]), ((0, 0), (0, 0), (0, 0), (0, 1)))

    view = write_view(tmp_path / "a.csv", cameras_around(1)[0], seconds=1)
    (person,) = kinetrace.capture(view, lifter=OwnLifter(flat, H36M.joints)).people
    assert sizes == [pytest.approx(0.2, rel=0.05)] and np.isfinite(person.angles["left_knee_flexion"]).all()
