from dataclasses import replace

import numpy as np
import pytest
from support.rigs import cameras_around, wandering, write_view

import kinetrace
from kinetrace import InputError, stages
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.formats.calibration import write_calibration

LIMBS = BODY.indices(LIMB_JOINTS)


@pytest.fixture(scope="module")
def recording(walking):
    return stages.track(walking, fps=30)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder, cameras = tmp_path_factory.mktemp("rig"), cameras_around(3)
    write_calibration(folder / "rig.toml", dict(zip("abc", cameras, strict=True)), [0.0] * 3)
    files = [write_view(folder / f"{n}.csv", camera, start=0.5 * n, seconds=3) for n, camera in enumerate(cameras)]
    return [stages.track(file).keypoints[0] for file in files], cameras, folder / "rig.toml"


def test_the_detected_box_holds_the_tracked_person(walking, recording):
    ((left, top, right, bottom, _),) = stages.detect(walking[10])
    x, y = recording.keypoints[0]["left_hip"][10]
    assert left < x < right and top < y < bottom


def test_capture_finishes_a_tracked_recording_as_it_would_the_frames(walking, recording):
    staged, whole = kinetrace.capture(recording, height=1.8), kinetrace.capture(walking, fps=30, height=1.8)
    np.testing.assert_array_equal(staged.people[0].motion.positions, whole.people[0].motion.positions)


def test_lifting_and_fitting_agree_with_the_whole_pipeline(recording):
    lifted = stages.lift(recording.keypoints[0], recording.size, height=1.8)
    person, whole = stages.fit(lifted), kinetrace.capture(recording, height=1.8).people[0]
    assert lifted.origin == "pelvis" and person.quality["stature_m"] == pytest.approx(1.8, abs=0.03)
    about_pelvis = whole.motion.positions - whole.motion.positions[:, :1]
    assert np.nanmean(np.linalg.norm(lifted.positions - about_pelvis, axis=-1)[:, LIMBS]) < 0.07
    assert np.nanmean(np.abs(person.angles["left_knee_flexion"] - whole.angles["left_knee_flexion"])) < 6


def test_triangulating_read_only_keypoints_finds_the_true_motion_with_one_compiled_kernel(rig):
    from kinetrace.rig.triangulation_kernels import triangulate_batch

    views, cameras, file = rig
    assert not views[0].points.flags.writeable
    for calibration in (cameras, file):
        (motion,) = stages.triangulate(views, calibration, clock_offsets=[0, 0.5, 1])
        fitted = stages.fit(motion).motion
        assert np.nanmean(np.linalg.norm(fitted.positions - wandering(fitted.times), axis=-1)[:, LIMBS]) < 0.02
    assert len(triangulate_batch.signatures) == 1


def test_stages_name_what_does_not_fit(rig):
    views, cameras, _ = rig
    for call, message in [
        (lambda: stages.triangulate(views, cameras[:2]), "`cameras` must have one entry"),
        (lambda: stages.triangulate(views, cameras[::-1]), "agree on nobody"),
        (lambda: stages.triangulate(views[:1], cameras[:1]), "`views` must have two"),
        (lambda: stages.lift(views[0], 640), "`camera` must be"),
        (
            lambda: stages.lift(replace(views[0], confidence=0 * views[0].confidence), cameras[0]),
            "`keypoints` is empty",
        ),
        (lambda: stages.fit(views[0]), "`motion` must be a Motion; got a Keypoints"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
