"""Pruned BlazePose networks, against the originals."""

import numpy as np
import pytest

import kinetrace
from kinetrace.media.frame import Frame
from kinetrace.models import pruning, store
from kinetrace.models.catalog import BLAZEPOSE_FULL, BLAZEPOSE_HEAVY, BLAZEPOSE_LITE
from kinetrace.models.runtimes.openvino_cpu import OpenVinoNetwork
from kinetrace.pose2d.roi import Roi


@pytest.fixture(scope="module")
def crops(walking, walking_clip):
    """One crop that is centred on a person, and one that is zoomed and rotated."""
    keypoints = kinetrace.capture(walking_clip, end=0.2).people[0].keypoints
    frame = Frame.from_rgb(walking[keypoints.frames[0]])
    centred = Roi.around_keypoints(keypoints.points[0], keypoints.skeleton)
    return [frame.crop(roi.to_image(256), (256, 256))[None] for roi in (centred, centred.adjust(0.6, 2.0))]


@pytest.mark.parametrize("asset", [BLAZEPOSE_LITE, BLAZEPOSE_FULL, BLAZEPOSE_HEAVY], ids=lambda asset: asset.name)
def test_removing_idle_channels_changes_no_output(asset, crops):
    (path,) = store.fetch([asset])
    original, pruned = (
        OpenVinoNetwork(path, pruning.LANDMARK_OUTPUTS, (0, 1), True, pruned_width=width) for width in (None, 256)
    )
    assert pruning.PruningPlan.for_network(asset.sha256, 256).idle_masks
    for crop in crops:
        for expected, actual in zip(original(crop), pruned(crop), strict=True):
            np.testing.assert_allclose(actual, expected, atol=0.02, rtol=1e-3)
