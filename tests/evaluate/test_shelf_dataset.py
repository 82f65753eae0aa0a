"""The Shelf reader and the PCP3D metric, which the benchmarks use."""

import numpy as np
from support.walkers import walking

from benchmarks.support import shelf_dataset
from benchmarks.support.shelf_dataset import correct_parts
from kinetrace.core.skeleton import BODY


def test_a_part_is_correct_within_half_its_length():
    truth = np.array([[0.0, 0, 0], [0, 0, 1]])
    guesses = truth + np.array([[0.4, 0.59], [0.4, 0.61], [0, np.nan]])[..., None] * [1, 0, 0]
    assert correct_parts(guesses, truth, np.array([[0, 1]]))[:, 0].tolist() == [True, False, False]


def test_shelf_is_read_and_a_missing_frame_counts_as_wrong(tmp_path):
    poses = [shelf_dataset.to_shelf_joints(BODY, walking((n, 0))(np.arange(2) / 25)) for n in range(3)]
    lines = ["15 2"]
    for frame in range(2):
        lines += ["3", *(" ".join(map(str, [n, *pose[frame].T.ravel(), *[1] * 15])) for n, pose in enumerate(poses))]
    (tmp_path / "gt.txt").write_text("\n".join(lines))
    people = [(np.arange(2), poses[2]), (np.arange(1), poses[1][:1]), (np.arange(2), poses[0])]
    assert shelf_dataset.pcp(shelf_dataset.match_actors(people, shelf_dataset.read_truth(tmp_path))).tolist() == [
        100,
        50,
        100,
    ]
