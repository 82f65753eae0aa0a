"""`fuse` and `calibrate` from end to end, on simulated keypoint files."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.bodies import walking_poses
from support.movements import gait_motion
from support.rigs import STATURE, cameras_around, wandering, write_view

import kinetrace
from benchmarks.support.reference_metrics import camera_rotation_errors
from kinetrace.core.geometry import align_similarity
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.formats.calibration import write_calibration

LIMBS = BODY.indices(LIMB_JOINTS)
CAMERAS = cameras_around(4)
STARTS, RATES = (1.0, 0.283, 1.61, 0.05), (30, 25, 60, 30)


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trial")
    return [
        write_view(folder / f"cam{n}.csv", camera, start, 5 + n / 2, rate)
        for n, (camera, start, rate) in enumerate(zip(CAMERAS, STARTS, RATES, strict=True))
    ]


def write_rig(folder, cameras=CAMERAS):
    write_calibration(
        folder / "rig.toml", {f"cam{n}": camera for n, camera in enumerate(cameras)}, [0.0] * len(cameras)
    )
    return folder / "rig.toml"


def limbs_and_truth(capture):
    motion = capture.people[0].motion
    return motion.positions[:, LIMBS], wandering(motion.times + STARTS[0])[:, LIMBS]


def offsets(capture):
    return [view.clock_offset for view in capture.views]


def test_calibrated_views_of_any_start_length_and_rate_give_the_true_motion(views, tmp_path):
    capture = kinetrace.fuse(views, calibration=write_rig(tmp_path))
    estimate, truth = limbs_and_truth(capture)
    assert np.linalg.norm(estimate - truth, axis=-1).mean() < 0.015
    assert offsets(capture) == pytest.approx(np.subtract(STARTS, STARTS[0]), abs=0.006)
    assert all(view.used and view.quality["sync_confidence"] > 0.8 for view in capture.views)
    assert all(2 < view.quality["error_mm"] < 20 for view in capture.views)
    capture.export(tmp_path / "out")
    assert kinetrace.load(tmp_path / "out").views[2].quality == capture.views[2].quality


def test_self_calibration_gives_cameras_scale_and_floor(views):
    capture = kinetrace.fuse(views, height=STATURE)
    result = [view.camera for view in capture.views]
    estimate, truth = limbs_and_truth(capture)
    assert camera_rotation_errors(result, CAMERAS).max() < 1.5
    assert [camera.matrix[0, 0] for camera in result] == pytest.approx(
        [camera.matrix[0, 0] for camera in CAMERAS], rel=0.1
    )
    assert offsets(capture) == pytest.approx(np.subtract(STARTS, STARTS[0]), abs=0.006)
    aligned = align_similarity(estimate.reshape(-1, 3), truth.reshape(-1, 3))
    assert np.linalg.norm(aligned - truth.reshape(-1, 3), axis=-1).mean() < 0.015
    assert np.abs(estimate[..., 2] - truth[..., 2]).mean() < 0.05


@pytest.mark.parametrize(
    ("turn", "scale", "drop"),
    [((90, 0, 0), 1, 0), ((0, 0, 0), 0.01, 0), ((115, 20, 40), 1, 1.3), ((0, 0, 0), 0.054, 0)],
)
def test_a_calibration_in_any_axes_and_unit_gives_metres_with_z_up(views, tmp_path, turn, scale, drop):
    rotation = Rotation.from_euler("xyz", turn, degrees=True).as_matrix()
    transformed = [
        replace(
            camera,
            rotation=camera.rotation @ rotation,
            translation=(camera.translation + camera.rotation[:, 2] * drop) / scale,
        )
        for camera in CAMERAS
    ]
    estimate, truth = limbs_and_truth(
        kinetrace.fuse(views, calibration=write_rig(tmp_path, transformed), height=STATURE)
    )
    assert np.abs(estimate[..., 2] - truth[..., 2]).mean() < (0.05 if drop or scale == 0.054 else 0.01)


def test_the_person_gives_up_and_floor_for_a_calibration_whose_origin_is_a_camera(tmp_path):
    def circling(times):
        return gait_motion(times, radius=1.0).positions

    views = [write_view(tmp_path / f"cam{n}.csv", CAMERAS[n], motion=circling) for n in range(3)]
    askew = Rotation.from_euler("x", 2.5, degrees=True).as_matrix()
    rough = [camera.with_world_frame(askew, CAMERAS[0].centre) for camera in CAMERAS]
    capture = kinetrace.fuse(views, calibration=write_rig(tmp_path, rough))
    motion = capture.people[0].motion
    assert np.degrees(np.arccos(capture.views[0].camera.rotation[:, 2] @ CAMERAS[0].rotation[:, 2])) < 1.5
    assert np.nanmean(np.abs(motion.positions - circling(motion.times))[:, LIMBS, 2]) < 0.04


@pytest.mark.parametrize("calibrated", [False, True])
def test_a_person_who_lies_down_throughout_is_not_turned_upright(tmp_path, calibrated):
    def lying(times):
        positions = wandering(times)[..., [2, 1, 0]] * [-1, 1, 1]
        return positions - positions[:, :1] * [0, 0, 1] + [0.8, 0, 0.4]

    paths = [write_view(tmp_path / f"cam{n}.csv", CAMERAS[n], motion=lying) for n in range(4)]
    capture = kinetrace.fuse(paths, calibration=write_rig(tmp_path) if calibrated else None)
    ups = [view.camera.rotation[:, 2] @ true.rotation[:, 2] for view, true in zip(capture.views, CAMERAS, strict=True)]
    assert np.degrees(np.arccos(min(*ups, 1))) < (4 if not calibrated else 0.01)


def test_self_calibration_keeps_the_camera_names_when_a_view_is_left_out(views, tmp_path):
    other = write_view(tmp_path / "other.csv", CAMERAS[0], motion=lambda times: wandering(times, seed=7))
    result = kinetrace.calibrate([other, *views[1:]])
    cameras = result.cameras
    assert any("other is left out" in note for note in result.notes) and all(2 < mm < 20 for mm in result.errors_mm)
    assert (
        list(cameras) == ["cam1", "cam2", "cam3"]
        and camera_rotation_errors(list(cameras.values()), CAMERAS[1:]).max() < 2
    )


def test_a_first_camera_that_has_moved_is_still_the_reference_clock(views, tmp_path):
    turn = Rotation.from_euler("x", 6, degrees=True).as_matrix()
    moved = replace(CAMERAS[0], rotation=turn @ CAMERAS[0].rotation, translation=turn @ CAMERAS[0].translation)
    capture = kinetrace.fuse(views, calibration=write_rig(tmp_path, [moved, *CAMERAS[1:]]))
    assert not capture.views[0].used and offsets(capture) == pytest.approx(np.subtract(STARTS, STARTS[0]), abs=0.01)


def test_a_camera_that_has_moved_is_dropped_and_named(views, tmp_path):
    moved = replace(CAMERAS[2], rotation=Rotation.from_euler("x", 4, degrees=True).as_matrix() @ CAMERAS[2].rotation)
    moved = replace(moved, translation=-moved.rotation @ CAMERAS[2].centre)
    capture = kinetrace.fuse(views[:3], calibration=write_rig(tmp_path, [*CAMERAS[:2], moved]))
    assert [view.used for view in capture.views] == [True, True, False]
    assert any(note.startswith("cam2 is left out") for note in capture.notes)
    assert np.nanmean(np.linalg.norm(np.subtract(*limbs_and_truth(capture)), axis=-1)) < 0.02


def test_a_view_of_another_scene_is_left_out_even_if_it_comes_first(views, tmp_path):
    other = write_view(tmp_path / "other.csv", CAMERAS[3], motion=lambda times: wandering(times, seed=7))
    capture = kinetrace.fuse([other, *views[:3]])
    assert [view.used for view in capture.views] == [True, True, True, False]
    assert capture.views[-1].source == str(other) and not len(capture.people[0].views[-1].frames)
    assert any(note.startswith("other is left out") for note in capture.notes)


@pytest.mark.parametrize("calibrated", [False, True])
@pytest.mark.parametrize("second", [{"motion": lambda times: wandering(times, seed=7)}, {"start": 40.0}])
def test_other_scenes_and_other_times_are_refused(tmp_path, second, calibrated):
    pair = [write_view(tmp_path / "cam0.csv", CAMERAS[0]), write_view(tmp_path / "cam1.csv", CAMERAS[1], **second)]
    with pytest.raises(kinetrace.InputError, match="different scenes, do not overlap"):
        kinetrace.fuse(pair, calibration=write_rig(tmp_path) if calibrated else None)


def test_a_wrong_calibration_is_distinguished_from_wrong_views(views, tmp_path):
    with pytest.raises(kinetrace.InputError, match=r"rig\.toml: this calibration does not fit"):
        kinetrace.fuse(views[:2], calibration=write_rig(tmp_path, [CAMERAS[2], CAMERAS[1]]))


def test_a_motionless_person_needs_a_calibration(tmp_path):
    still = [write_view(tmp_path / f"cam{n}.csv", CAMERAS[n], motion=lambda t: wandering(0 * t)) for n in range(3)]
    with pytest.raises(kinetrace.InputError, match="nobody moves enough"):
        kinetrace.fuse(still)
    motion = kinetrace.fuse(still, calibration=write_rig(tmp_path)).people[0].motion
    assert np.linalg.norm(motion.positions - wandering(np.zeros(1)), axis=-1)[:, LIMBS].mean() < 0.015


def test_a_repeating_stride_is_reported_as_ambiguous(tmp_path):
    def on_the_spot(times):
        return walking_poses(times) + np.array([0, 0, 0.9])

    pair = [write_view(tmp_path / f"cam{n}.csv", CAMERAS[n], 0.4 * n, 8, motion=on_the_spot) for n in range(2)]
    capture = kinetrace.fuse(pair, calibration=write_rig(tmp_path))
    assert capture.views[1].quality["sync_confidence"] < 0.5 and any("stride" in note for note in capture.notes)


@pytest.mark.parametrize(("gain", "calibrated"), [(0.003, True), (-0.01, False), (0, True)])
def test_clock_drift_is_reported_and_corrected(tmp_path, gain, calibrated):
    pair = [
        write_view(tmp_path / "cam0.csv", CAMERAS[0], 0, 24, 15),
        write_view(tmp_path / "cam1.csv", CAMERAS[1], 0, 24, 15, motion=lambda t: wandering(0.4 + t * (1 + gain))),
    ]
    capture = kinetrace.fuse(pair, calibration=write_rig(tmp_path) if calibrated else None)
    reported = [int(note.split(" ms")[0].split()[-1]) for note in capture.notes if "drifts" in note]
    assert reported == pytest.approx([24_000 * abs(gain)] * bool(gain), abs=12)
    second = capture.views[1]
    assert second.times + second.clock_offset == pytest.approx(0.4 + second.frames / 15 * (1 + gain), abs=0.008)


@pytest.mark.parametrize(("skipped", "calibrated"), [(0.8, False), (-0.4, True)])
def test_a_clock_that_jumps_is_reported_and_corrected(tmp_path, skipped, calibrated):
    def true_times(times):
        return 0.4 + times + skipped * (times > 7.3)

    pair = [
        write_view(tmp_path / "cam0.csv", CAMERAS[0], 0, 12, 15),
        write_view(tmp_path / "cam1.csv", CAMERAS[1], 0, 12, 15, motion=lambda t: wandering(true_times(t))),
    ]
    capture = kinetrace.fuse(pair, calibration=write_rig(tmp_path) if calibrated else None)
    assert any(note.startswith(f"cam{int(skipped > 0)} seems to skip") for note in capture.notes)
    second, used = capture.views[1], capture.people[0].views[1]
    assert used.times + second.clock_offset == pytest.approx(true_times(used.frames / 15), abs=0.015)
    assert len(used.frames) > 0.7 * len(second.frames)


def test_a_single_view_or_a_repeated_view_is_refused(views):
    with pytest.raises(kinetrace.InputError, match="needs two or more"):
        kinetrace.fuse(views[:1])
    with pytest.raises(kinetrace.InputError, match="given twice"):
        kinetrace.fuse([views[0], views[0]])


def test_trials_share_a_calibration_and_a_failure_does_not_stop_the_others(tmp_path, command):
    for name, seeds in (("day/jump 1", (0, 0)), ("day/jump 2/pose", (1, 1)), ("day/mixed", (2, 3))):
        for n, seed in enumerate(seeds):
            write_view(tmp_path / name / f"cam{n}.csv", CAMERAS[n], seconds=3, motion=lambda t, s=seed: wandering(t, s))
    done = command("fuse", tmp_path / "day", "--calibration", write_rig(tmp_path), "-o", tmp_path / "out")
    assert done.returncode == 1 and "mixed: " in done.stderr and "cam1.csv: time offset +0.000 s" in done.stdout
    assert sorted(path.parent.name for path in tmp_path.glob("out/*/report.html")) == ["jump 1", "jump 2"]


def test_merging_two_ids_gives_one_person_with_one_skeleton(views, tmp_path, command):
    whole = kinetrace.fuse(views, calibration=write_rig(tmp_path))
    (person,) = whole.people

    def part(id_, start, end):
        keypoints = tuple(view.take((view.times >= start) & (view.times < end)) for view in person.views)
        rows = (person.motion.times >= start) & (person.motion.times < end)
        angles = replace(person.angles, degrees=person.angles.degrees[rows], sd=person.angles.sd[rows])
        return replace(person, id=id_, views=keypoints, motion=person.motion.take(rows), angles=angles)

    replace(whole, people=(part(1, 3, 9), part(2, 2, 4), part(3, 0, 1.9))).export(tmp_path / "out", [])
    assert "seen together for 1.0 s" in command("merge", tmp_path / "out", 1, 2).stderr
    assert command("merge", tmp_path / "out", 3, 1, "--export", "csv").returncode == 0
    first, second = kinetrace.load(tmp_path / "out" / "merged").people
    assert (first.id, second.id, len(kinetrace.load(tmp_path / "out").people)) == (1, 2, 3)
    expected = person.motion.take(np.isin(person.motion.frames, first.motion.frames))
    assert len(first.motion.frames) == 117 and np.abs(first.motion.positions - expected.positions).max() < 0.01
    assert len(first.views[2].frames) == len(part(1, 3, 9).views[2].frames) + len(part(3, 0, 1.9).views[2].frames)


def test_self_calibration_is_deterministic(views, tmp_path):
    for name in ("first.toml", "second.toml"):
        kinetrace.calibrate(views[:2], height=STATURE).save(tmp_path / name)
    assert (tmp_path / "first.toml").read_text() == (tmp_path / "second.toml").read_text()
