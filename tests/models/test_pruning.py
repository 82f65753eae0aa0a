"""BlazePose with work taken out, against the networks as Google made them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BLAZEPOSE, LIMB_JOINTS
from kinetrace.media.frame import Frame
from kinetrace.models import pruning, store
from kinetrace.models.catalog import BLAZEPOSE_FULL, BLAZEPOSE_HEAVY, BLAZEPOSE_LITE
from kinetrace.models.runtimes.openvino_cpu import OpenVinoNetwork
from kinetrace.pose2d.blazepose import networks as blazepose_networks
from kinetrace.pose2d.blazepose.backend import BlazePoseBackend
from kinetrace.pose2d.blazepose.search import TileSearcher
from kinetrace.pose2d.roi import Roi
from kinetrace.pose2d.tracking import flow
from kinetrace.pose2d.tracking.follower import RoiFollower

LIMBS = BLAZEPOSE.indices(LIMB_JOINTS)


@pytest.fixture(scope="module")
def networks(sample):
    return BlazePoseBackend.load("balanced", no_progress)


@pytest.fixture(scope="module")
def walker(walking, networks):
    """Frames, and her pose in the first."""
    frames = [Frame.from_rgb(picture, index, index / 30) for index, picture in enumerate(walking)]
    (hit, *_) = networks.detector.detect(frames[0], Roi(240, 120, 240), 0.3)
    pose = networks.following.estimate(frames[0], hit.region)
    return frames, networks.following.estimate(frames[0], pose.region)


@pytest.mark.parametrize("asset", [BLAZEPOSE_LITE, BLAZEPOSE_FULL, BLAZEPOSE_HEAVY], ids=lambda asset: asset.name)
def test_dropping_idle_channels_changes_no_output(asset, walker):
    frames, pose = walker
    (path,) = store.fetch([asset])
    whole, trimmed = (
        OpenVinoNetwork(path, pruning.LANDMARK_OUTPUTS, (0, 1), True, pruned_width=n) for n in (None, 256)
    )
    assert pruning.PruningPlan.for_network(asset.sha256, 256).idle_masks
    for region in (pose.region, pose.region.varied(0.6, 2.0)):
        crop = frames[0].crop(region.to_image(256), (256, 256))[None]
        for theirs, ours in zip(whole(crop), trimmed(crop), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=0.02, rtol=1e-3)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_narrow_crop_gives_the_whole_crops_keypoints(networks, walker, mirrored):
    frames, pose = walker
    plain = replace(pose, peaks=np.ones(len(BLAZEPOSE)))
    whole, narrow = (networks.following.estimate(frames[0], pose.region, mirrored, like) for like in ([], [plain]))
    crop_pixels = np.linalg.norm(whole.points - narrow.points, axis=1) * 256 / pose.region.side
    assert 0 < np.median(crop_pixels[LIMBS]) < 1
    assert whole.region.mismatch(narrow.region) < 0.3


def test_someone_who_reaches_past_the_narrow_crop_is_read_again_in_the_whole(networks, walker, monkeypatch):
    frames, pose = walker
    monkeypatch.setattr(blazepose_networks, "_NARROW_BORDER_PX", 90)  # which leaves the middle 12 pixels
    plain = replace(pose, peaks=np.ones(len(BLAZEPOSE)))
    whole, tried = (networks.following.estimate(frames[0], pose.region, like=like) for like in ([], [plain]))
    np.testing.assert_array_equal(tried.points, whole.points)


def test_where_flow_fails_the_network_reads_every_frame_and_the_two_agree(networks, walker, monkeypatch):
    frames, pose = walker

    def followed():
        with ThreadPoolExecutor(1) as pool:
            poses = RoiFollower(networks, pool, 30, frames[0], pose, 0).follow(frames[1:16]).collect()
        assert sorted(poses) == list(range(1, 16))
        return np.array([poses[index].points[LIMBS] for index in sorted(poses)])

    with_flow = followed()
    monkeypatch.setattr(flow, "propagate_poses", lambda *_: None)
    apart = np.linalg.norm(followed() - with_flow, axis=-1) / pose.region.side
    assert 0 < apart.mean() < 0.01


@pytest.mark.parametrize(("found_at", "guessed"), [(Roi(400, 420, 700), False), (Roi(90, 170, 350), True)])
def test_the_middle_is_tried_blindly_unless_someone_fills_it(walker, found_at, guessed):
    """Or a bystander with a face would hide a subject with none."""
    pose, tried = replace(walker[1], peaks=np.ones(len(BLAZEPOSE)), region=found_at), []

    class Finding(TileSearcher):
        def find(self, frame, tiles, guesses=(), known=(), least_detection=0.5):
            tried.extend(guesses)
            return [pose] if tiles else []

    Finding(None, None, None).find_everyone(Frame.from_rgb(np.zeros((800, 800, 3), np.uint8)), crowds=False)
    assert {guess[:2] for guess in tried} == ({(400, 400)} if guessed else set())
