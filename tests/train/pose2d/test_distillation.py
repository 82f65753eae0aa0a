"""Pseudo-labels from a teacher."""

from dataclasses import replace

import numpy as np
import pytest
from support.training.puppets import write_puppets

import kinetrace
from kinetrace import InputError
from kinetrace.core.skeleton import BLAZEPOSE, LIMB_JOINTS, Skeleton
from kinetrace.train.pose2d.dataset import load_dataset
from kinetrace.train.pose2d.distillation import hash_teacher_inputs, pseudo_label
from kinetrace.train.pose2d.recipe import Sources, named

RECIPE = replace(named(), size=(64, 64), holdout=0)


def test_a_teacher_labels_video_on_the_joints_that_it_shares(walking_clip, tmp_path):
    labels, skeleton = write_puppets(tmp_path)[0], Skeleton((*LIMB_JOINTS, "tail"))
    _, samples = pseudo_label(Sources(labels, videos=[walking_clip]), skeleton, RECIPE, lambda *_: None)
    keypoints, scale = kinetrace.capture(walking_clip).people[0].keypoints, samples[0].roi[2:] / (360, 240)
    assert len(samples) == len(keypoints.frames)
    assert scale.max() < 1
    true = keypoints.points[0, BLAZEPOSE.indices(LIMB_JOINTS)]
    np.testing.assert_allclose((samples[0].points[0, :12] + 0.5) / scale, true, atol=0.01)
    assert samples[0].weights[0, :12].mean() > 0.5
    assert samples[0].weights[0, 12] == 0
    with pytest.raises(InputError, match="BlazePose has no head, left_paw"):
        load_dataset(Sources(labels, videos=[walking_clip]), RECIPE)


def test_a_video_is_identified_by_its_contents_and_not_its_name(sample, tmp_path):
    def hashes(name, contents):
        (tmp_path / name).write_bytes(contents)
        return hash_teacher_inputs(Sources(videos=[tmp_path / name]))

    assert hashes("a.mp4", b"one") == hashes("b.mp4", b"one") != hashes("a.mp4", b"other")
