"""`fuse` on views as phones give them: started by hand, with file names that do not identify the cameras."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.rigs import STATURE, cameras_around, wandering, write_view

import kinetrace
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.formats.calibration import write_calibration
from kinetrace.formats.capture.csv_writer import write_keypoints

CAMERAS = cameras_around(4)
LIMBS = BODY.indices(LIMB_JOINTS)


@pytest.fixture
def rig(tmp_path):
    write_calibration(tmp_path / "rig.toml", {f"IMG_{n}000": camera for n, camera in enumerate(CAMERAS)}, [0.0] * 4)
    return tmp_path / "rig.toml"


def limb_error(capture, start=0.0):
    motion = capture.people[0].motion
    return np.nanmean(np.linalg.norm(motion.positions - wandering(motion.times + start), axis=-1)[:, LIMBS])


@pytest.mark.parametrize("cameras", [(2, 0, 3, 1), (3, 1, 0), (2, 1)])
def test_unnamed_views_are_matched_to_their_cameras_even_if_some_are_missing(tmp_path, rig, cameras):
    views = [write_view(tmp_path / f"VID_555{at}.csv", CAMERAS[n], 0.2 * at, 3) for at, n in enumerate(cameras)]
    capture = kinetrace.fuse(views, calibration=rig)
    assert all(f"VID_555{at} is IMG_{n}000" in capture.notes[0] for at, n in enumerate(cameras))
    assert all(view.used for view in capture.views) and limb_error(capture) < 0.02


def test_a_symmetric_rig_keeps_the_given_order_and_refuses_any_other(tmp_path):
    turns = Rotation.from_euler("z", [[0], [90], [180], [270]], degrees=True).as_matrix()
    cameras = [replace(CAMERAS[0], rotation=CAMERAS[0].rotation @ turn) for turn in turns]
    rig = tmp_path / "rig.toml"
    write_calibration(rig, dict(zip(("north", "east", "south", "west"), cameras, strict=True)), [0.0] * 4)
    views = [write_view(tmp_path / f"IMG_100{n}.csv", camera, seconds=4) for n, camera in enumerate(cameras)]
    capture = kinetrace.fuse(views, calibration=rig)
    assert "by order: IMG_1000 is north, IMG_1001 is east" in capture.notes[0] and limb_error(capture) < 0.02
    for some in ((0, 2, 1, 3), (0, 1, 2)):
        with pytest.raises(kinetrace.InputError, match="so symmetrically"):
            kinetrace.fuse([views[n] for n in some], calibration=rig)


def test_a_first_view_that_misses_much_of_the_trial_is_not_the_reference_clock(tmp_path, rig):
    spans = [(2.0, 2), (0.0, 5.5), (0.3, 5)]
    views = [write_view(tmp_path / f"IMG_{n}000.csv", CAMERAS[n], *span) for n, span in enumerate(spans)]
    capture = kinetrace.fuse(views, calibration=rig)
    assert [view.source for view in capture.views] == [str(views[n]) for n in (1, 0, 2)]
    assert [view.clock_offset for view in capture.views] == pytest.approx([0, 2, 0.3], abs=0.01)
    assert np.ptp(capture.people[0].motion.times) > 4.9 and limb_error(capture) < 0.02


def test_views_that_cannot_be_synchronised_are_left_out_even_if_they_are_half(tmp_path, rig):
    starts = (30, 0, 0.3, 50)
    views = [write_view(tmp_path / f"IMG_{n}000.csv", CAMERAS[n], start, 3 + n / 4) for n, start in enumerate(starts)]
    capture = kinetrace.fuse(views, calibration=rig)
    assert [view.source for view in capture.views if view.used] == [str(views[1]), str(views[2])]
    assert limb_error(capture) < 0.02


@pytest.mark.parametrize("calibrated", [False, True])
def test_another_trial_of_the_same_movement_is_refused(tmp_path, rig, calibrated):
    def again(times):
        return wandering(times + 0.07 * np.sin(2 * times))

    pair = [
        write_view(tmp_path / f"IMG_{n}000.csv", CAMERAS[n], motion=motion)
        for n, motion in enumerate((wandering, again))
    ]
    with pytest.raises(kinetrace.InputError, match="different trials"):
        kinetrace.fuse(pair, calibration=rig if calibrated else None)


def test_a_height_given_later_replaces_the_height_that_a_calibration_assumed(tmp_path):
    views = [write_view(tmp_path / "walk" / f"cam{n}.csv", CAMERAS[n], seconds=3) for n in range(3)]
    kinetrace.calibrate(tmp_path / "walk").save(tmp_path / "rig.toml")
    (person,) = kinetrace.fuse(views, calibration=tmp_path / "rig.toml", height=STATURE).people
    assert person.quality["stature_m"] == pytest.approx(STATURE, abs=0.03)


def test_the_tallest_person_keeps_their_identity_in_all_views(tmp_path, rig):
    """A spotter walks about, and each view's 2D tracks switch between the two people at a different time."""
    rng, times = np.random.default_rng(0), np.arange(90) / 30
    athlete, spotter = wandering(times), 0.85 * wandering(times, seed=3) + np.outer(times - 1.5, [0.5, 0.3, 0])[:, None]
    views, keypoints = [tmp_path / f"IMG_{n}000.csv" for n in range(3)], []
    for n, path in enumerate(views):
        first, other = (
            virtual_cameras.simulate_keypoints(
                person, times, CAMERAS[n], STATURE, rng, virtual_cameras.KeypointNoise(0.003, 0.003, dropped=0)
            )
            for person in (athlete, spotter)
        )
        late = (times > 2 + 0.3 * n)[:, None, None]
        mixed = (replace(a, points=np.where(late, b.points, a.points)) for a, b in ((other, first), (first, other)))
        write_keypoints(path, dict(enumerate(mixed, start=1)))
        keypoints.append(first)
    capture = kinetrace.fuse(views, calibration=rig, people="tallest")
    (person,) = capture.people
    assert len(person.motion.frames) == 90 and limb_error(capture) < 0.02
    for estimate, true in zip(person.views, keypoints, strict=True):
        assert len(estimate.frames) >= 88
        joints = true.skeleton.indices(estimate.skeleton.joints)
        np.testing.assert_allclose(estimate.points, true.points[estimate.frames][:, joints], atol=0.1)
