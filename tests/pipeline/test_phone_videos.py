"""Trials as phones name, store and start them."""

from dataclasses import replace

import av
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.rigs import STATURE, cameras_around, wandering, write_view

import kinetrace
from kinetrace.batch import trials
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.formats.calibration import derive_camera_names, write_calibration
from kinetrace.formats.capture.csv_writer import write_keypoints
from kinetrace.pipeline.networks import load_lifter
from kinetrace.rig.sync import clocks
from kinetrace.rig.sync.lifted_tracks import lift_tracks
from kinetrace.rig.sync.pairwise import match_track
from kinetrace.rig.view import CameraView

CAMERAS = cameras_around(4)
LIMBS = BODY.indices(LIMB_JOINTS)


def dated(path, start, seconds=10):
    """A video that began so many seconds after ten o'clock, dated as an iPhone or an Android phone would."""

    def clock(second):
        return f"2026-05-04T10:{second // 60:02}:{second % 60:02}"

    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w", options={"movflags": "use_metadata_tags"}) as file:
        if path.suffix == ".MOV":
            exported = {"creation_time": "2026-06-01T08:00:00Z"}
            file.metadata.update(exported | {"com.apple.quicktime.creationdate": f"{clock(start)}+0000"})
        else:
            file.metadata.update({"creation_time": f"{clock(start + seconds)}Z", "com.android.version": "14"})
        stream = file.add_stream("mpeg4", 1, width=16, height=16)
        for _ in range(seconds):
            file.mux(stream.encode(av.VideoFrame(16, 16, "yuv420p")))
        file.mux(stream.encode(None))


def planned(*folders):
    found = trials.find_trials(folders, folders[0] / "out")
    return {trial.output.name: [view.stem for view in trial.sources] for trial in found}


@pytest.mark.parametrize("folders", [("anna/DCIM/100APPLE", "ben", "spare/DCIM/Camera"), ("", "", "")])
def test_videos_in_a_folder_a_phone_or_all_in_one_are_sorted_into_takes_by_their_dates(tmp_path, folders):
    first, second, third = (tmp_path / folder for folder in folders)
    for take, start in enumerate((0, 15, 30)):
        dated(first / f"IMG_041{take}.MOV", start)
        dated(third / f"VID_900{take}.mp4", start + 4, 7)
    dated(second / "IMG_7000.MOV", 2)
    dated(second / "IMG_7001.MOV", 33)
    dated(second / "IMG_7002.MOV", 300)
    (second / "IMG_7003.MOV").write_bytes(b"cut short")
    assert planned(tmp_path) == {
        "IMG_0410": ["IMG_0410", "IMG_7000", "VID_9000"],
        "IMG_0411": ["IMG_0411", "VID_9001"],
        "IMG_0412": ["IMG_0412", "IMG_7001", "VID_9002"],
        "IMG_7002": ["IMG_7002"],
        "IMG_7003": ["IMG_7003"],
    }


def test_a_trials_folder_stays_whole_though_its_cameras_clocks_differ(tmp_path):
    for trial, start in (("jump", 0), ("run", 120)):
        for n, (name, late) in enumerate([("IMG_{}.MOV", 0), ("GX01{}.mp4", 120)] * 2):
            dated(tmp_path / trial / name.format(1000 + n), start + late)
    whole = ["GX011001", "GX011003", "IMG_1000", "IMG_1002"]
    assert planned(tmp_path) == {"jump": whole, "run": whole}


def test_undated_videos_in_folders_named_for_cameras_are_paired_by_name_or_else_by_order(tmp_path):
    def make(day, names):
        for name in names.split():
            (tmp_path / day / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / day / f"{name}.mp4").touch()
        return tmp_path / day

    named = make("named", "cam1/hop cam1/run cam2/hop cam2/run cam3/run")
    assert planned(named) == planned(*sorted(named.iterdir())) == {"hop": ["hop"] * 2, "run": ["run"] * 3}
    counted = make("counted", "phoneA/C0008 phoneA/C0009 phoneB/C0009 phoneB/C0010")
    assert list(planned(counted).values()) == [["C0008", "C0009"], ["C0009", "C0010"]]
    with pytest.raises(kinetrace.InputError, match="phoneA has 2, phoneB has 3"):
        planned(make("counted", "phoneB/C0011"))


def test_a_camera_is_named_after_its_folder_if_its_files_are_only_counted(tmp_path):
    views = [tmp_path / "anna/DCIM/100APPLE/IMG_0410.MOV", tmp_path / "ben/DCIM/100APPLE/IMG_7000.MOV"]
    assert derive_camera_names(views) == ["anna", "ben"]
    assert derive_camera_names([tmp_path / view.name for view in views]) == ["IMG_0410", "IMG_7000"]


@pytest.fixture
def rig(tmp_path):
    write_calibration(tmp_path / "rig.toml", {f"IMG_{n}000": one for n, one in enumerate(CAMERAS)}, [0.0] * 4)
    return tmp_path / "rig.toml"


def error_of(capture, start=0.0):
    motion = capture.people[0].motion
    return np.nanmean(np.linalg.norm(motion.positions - wandering(motion.times + start), axis=-1)[:, LIMBS])


@pytest.mark.parametrize("cameras", [(2, 0, 3, 1), (3, 1, 0), (2, 1)])
def test_views_whose_names_tell_nothing_find_their_cameras_though_some_are_missing(tmp_path, rig, cameras):
    views = [write_view(tmp_path / f"VID_555{at}.csv", CAMERAS[n], 0.2 * at, 3) for at, n in enumerate(cameras)]
    capture = kinetrace.fuse(views, calibration=rig)
    assert all(f"VID_555{at} is IMG_{n}000" in capture.notes[0] for at, n in enumerate(cameras))
    assert all(view.used for view in capture.views) and error_of(capture) < 0.02


def test_a_symmetric_rig_keeps_the_given_order_and_refuses_any_other(tmp_path):
    turns = Rotation.from_euler("z", [[0], [90], [180], [270]], degrees=True).as_matrix()
    cameras = [replace(CAMERAS[0], rotation=CAMERAS[0].rotation @ turn) for turn in turns]
    rig = tmp_path / "rig.toml"
    write_calibration(rig, dict(zip(("north", "east", "south", "west"), cameras, strict=True)), [0.0] * 4)
    views = [write_view(tmp_path / f"IMG_100{n}.csv", camera, seconds=4) for n, camera in enumerate(cameras)]
    capture = kinetrace.fuse(views, calibration=rig)
    assert "by order: IMG_1000 is north, IMG_1001 is east" in capture.notes[0] and error_of(capture) < 0.02
    for some in ((0, 2, 1, 3), (0, 1, 2)):
        with pytest.raises(kinetrace.InputError, match="so symmetrically"):
            kinetrace.fuse([views[n] for n in some], calibration=rig)


def test_a_first_view_that_lacks_much_of_the_take_is_not_the_clock(tmp_path, rig):
    spans = [(2.0, 2), (0.0, 5.5), (0.3, 5)]
    views = [write_view(tmp_path / f"IMG_{n}000.csv", CAMERAS[n], *span) for n, span in enumerate(spans)]
    capture = kinetrace.fuse(views, calibration=rig)
    assert [view.source for view in capture.views] == [str(views[n]) for n in (1, 0, 2)]
    assert [view.clock_offset for view in capture.views] == pytest.approx([0, 2, 0.3], abs=0.01)
    assert np.ptp(capture.people[0].motion.times) > 4.9 and error_of(capture) < 0.02


def test_views_that_nothing_puts_in_step_are_left_out_even_if_they_are_half(tmp_path, rig):
    starts = (30, 0, 0.3, 50)
    views = [write_view(tmp_path / f"IMG_{n}000.csv", CAMERAS[n], start, 3 + n / 4) for n, start in enumerate(starts)]
    capture = kinetrace.fuse(views, calibration=rig)
    assert [view.source for view in capture.views if view.used] == [str(views[1]), str(views[2])]
    assert error_of(capture) < 0.02


@pytest.mark.parametrize("calibrated", [False, True])
def test_another_try_at_the_same_movement_is_no_view_of_the_first(tmp_path, rig, calibrated):
    def again(times):
        return wandering(times + 0.07 * np.sin(2 * times))

    pair = [
        write_view(tmp_path / f"IMG_{n}000.csv", CAMERAS[n], motion=one) for n, one in enumerate((wandering, again))
    ]
    with pytest.raises(kinetrace.InputError, match="two tries"):
        kinetrace.fuse(pair, calibration=rig if calibrated else None)


@pytest.mark.parametrize(("sway", "later", "linked"), [(0.02, 3, True), (0, 60, True), (0.02, 60, False)])
def test_a_very_like_try_is_told_by_its_date_but_a_wrong_date_alone_is_no_matter(sway, later, linked):
    rng, frames = np.random.default_rng(0), np.arange(120)
    times, trails = frames / 30, []
    for n, start in enumerate((0, later)):
        motion = wandering(times + n * sway * np.sin(2 * times))
        track = virtual_cameras.simulate_keypoints(
            motion, times, CAMERAS[n], STATURE, rng, virtual_cameras.KeypointNoise(0.004, 0.004)
        )
        sight = CameraView("view", CAMERAS[n], frames, times, (track,), recorded=(start, start + 4))
        trails += lift_tracks(sight, load_lifter(None))
    assert bool(match_track(trails[0], trails[1:], False, None)) == linked


def test_a_height_that_is_given_later_replaces_the_one_that_a_calibration_assumed(tmp_path):
    views = [write_view(tmp_path / "walk" / f"cam{n}.csv", CAMERAS[n], seconds=3) for n in range(3)]
    kinetrace.calibrate(tmp_path / "walk").save(tmp_path / "rig.toml")
    (person,) = kinetrace.fuse(views, calibration=tmp_path / "rig.toml", height=STATURE).people
    assert person.quality["stature_m"] == pytest.approx(STATURE, abs=0.03)


@pytest.mark.parametrize(("knocked", "kept"), [("after", (0, 2.97)), ("before", (3, 4.97)), ("never", (0, 4.97))])
def test_a_camera_that_moves_is_used_only_while_it_stood_where_it_was_calibrated(knocked, kept):
    rng, frames = np.random.default_rng(0), np.arange(150)
    turn, times = Rotation.from_euler("x", 1, degrees=True).as_matrix(), frames / 30
    tipped = replace(CAMERAS[1], rotation=turn @ CAMERAS[1].rotation, translation=turn @ CAMERAS[1].translation)
    first, steady, wrong = (
        virtual_cameras.simulate_keypoints(
            wandering(times), times, camera, STATURE, rng, virtual_cameras.KeypointNoise(0.004, 0.004)
        )
        for camera in (*CAMERAS[:2], tipped)
    )
    rows = {"after": times >= 3, "before": times < 3, "never": times < 0}[knocked]
    second = replace(steady, points=np.where(rows[:, None, None], wrong.points, steady.points))
    sights = [
        CameraView("a", CAMERAS[0], frames, times, (first,)),
        CameraView("b", CAMERAS[1], frames, times, (second,), 0, 3.0),
    ]
    found = clocks.with_calibration(sights, [None] * 2, load_lifter(None))
    assert found.views[1].tracks[0].times[[0, -1]] == pytest.approx(kept, abs=0.01)
    assert "b seems to move at about 3.0 s" in found.notes[-1]


def test_the_chosen_person_stays_chosen_in_all_views(tmp_path, rig):
    """A spotter walks about, and each view's own tracker exchanges the two at another time."""
    rng, times = np.random.default_rng(0), np.arange(90) / 30
    athlete, spotter = wandering(times), 0.85 * wandering(times, seed=3) + np.outer(times - 1.5, [0.5, 0.3, 0])[:, None]
    views, seen = [tmp_path / f"IMG_{n}000.csv" for n in range(3)], []
    for n, path in enumerate(views):
        own, other = (
            virtual_cameras.simulate_keypoints(
                one, times, CAMERAS[n], STATURE, rng, virtual_cameras.KeypointNoise(0.003, 0.003, dropped=0)
            )
            for one in (athlete, spotter)
        )
        late = (times > 2 + 0.3 * n)[:, None, None]
        mixed = (replace(a, points=np.where(late, b.points, a.points)) for a, b in ((other, own), (own, other)))
        write_keypoints(path, dict(enumerate(mixed, start=1)))
        seen.append(own)
    capture = kinetrace.fuse(views, calibration=rig, people="tallest")
    (person,) = capture.people
    assert len(person.motion.frames) == 90 and error_of(capture) < 0.02
    for ours, true in zip(person.views, seen, strict=True):
        assert len(ours.frames) >= 88
        joints = true.skeleton.indices(ours.skeleton.joints)
        np.testing.assert_allclose(ours.points, true.points[ours.frames][:, joints], atol=0.1)
