from dataclasses import replace

import av
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.bodies import walking_poses
from support.movements import gait_motion
from support.rigs import STATURE, cameras_around, wandering, write_view
from support.videos import numbered, write_video

import kinetrace
from benchmarks.support.reference_metrics import camera_rotation_errors
from kinetrace.batch import trials
from kinetrace.core.geometry import align_similarity
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.evaluate.simulation import virtual_cameras
from kinetrace.formats.calibration import write_calibration
from kinetrace.media.decode.video import Video
from kinetrace.pipeline.networks import load_lifter, load_pose_backend
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pose2d.guided import ExpectedKeypoints, reestimate_keypoints
from kinetrace.rig.sync import clocks
from kinetrace.rig.sync.audio import AudioOffset, estimate_audio_offsets
from kinetrace.rig.view import CameraView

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


def calibration(folder, cameras=CAMERAS):
    write_calibration(folder / "rig.toml", {f"cam{n}": one for n, one in enumerate(cameras)}, [0.0] * len(cameras))
    return folder / "rig.toml"


def limbs_and_truth(capture):
    motion = capture.people[0].motion
    return motion.positions[:, LIMBS], wandering(motion.times + STARTS[0])[:, LIMBS]


def offsets(capture):
    return [view.clock_offset for view in capture.views]


def test_calibrated_views_of_any_start_length_and_rate_give_the_true_motion(views, tmp_path):
    capture = kinetrace.fuse(views, calibration=calibration(tmp_path))
    ours, truth = limbs_and_truth(capture)
    assert np.linalg.norm(ours - truth, axis=-1).mean() < 0.015
    assert offsets(capture) == pytest.approx(np.subtract(STARTS, STARTS[0]), abs=0.006)
    assert all(view.used and view.quality["sync_confidence"] > 0.8 for view in capture.views)
    assert all(2 < view.quality["error_mm"] < 20 for view in capture.views)
    capture.export(tmp_path / "out")
    assert kinetrace.load(tmp_path / "out").views[2].quality == capture.views[2].quality


def test_the_person_alone_gives_cameras_scale_and_floor(views):
    capture = kinetrace.fuse(views, height=STATURE)
    found = [view.camera for view in capture.views]
    ours, truth = limbs_and_truth(capture)
    assert camera_rotation_errors(found, CAMERAS).max() < 1.5
    assert [one.matrix[0, 0] for one in found] == pytest.approx([one.matrix[0, 0] for one in CAMERAS], rel=0.1)
    assert offsets(capture) == pytest.approx(np.subtract(STARTS, STARTS[0]), abs=0.006)
    ours_aligned = align_similarity(ours.reshape(-1, 3), truth.reshape(-1, 3))
    assert np.linalg.norm(ours_aligned - truth.reshape(-1, 3), axis=-1).mean() < 0.015
    assert np.abs(ours[..., 2] - truth[..., 2]).mean() < 0.05


@pytest.mark.parametrize(
    ("turn", "scale", "drop"),
    [((90, 0, 0), 1, 0), ((0, 0, 0), 0.01, 0), ((115, 20, 40), 1, 1.3), ((0, 0, 0), 0.054, 0)],
)
def test_a_calibration_in_any_axes_and_unit_stands_the_person_up_in_metres(views, tmp_path, turn, scale, drop):
    rotation = Rotation.from_euler("xyz", turn, degrees=True).as_matrix()
    odd = [
        replace(
            one, rotation=one.rotation @ rotation, translation=(one.translation + one.rotation[:, 2] * drop) / scale
        )
        for one in CAMERAS
    ]
    ours, truth = limbs_and_truth(kinetrace.fuse(views, calibration=calibration(tmp_path, odd), height=STATURE))
    assert np.abs(ours[..., 2] - truth[..., 2]).mean() < (0.05 if drop or scale == 0.054 else 0.01)


def test_after_a_board_that_stayed_upright_the_person_gives_up_and_the_floor(tmp_path):
    def circling(times):
        return gait_motion(times, radius=1.0).positions

    views = [write_view(tmp_path / f"cam{n}.csv", CAMERAS[n], motion=circling) for n in range(3)]
    askew = Rotation.from_euler("x", 2.5, degrees=True).as_matrix()
    rough = [one.with_world_frame(askew, CAMERAS[0].centre) for one in CAMERAS]
    capture = kinetrace.fuse(views, calibration=calibration(tmp_path, rough))
    motion = capture.people[0].motion
    assert np.degrees(np.arccos(capture.views[0].camera.rotation[:, 2] @ CAMERAS[0].rotation[:, 2])) < 1.5
    assert np.nanmean(np.abs(motion.positions - circling(motion.times))[:, LIMBS, 2]) < 0.04


@pytest.mark.parametrize("calibrated", [False, True])
def test_someone_who_lies_down_throughout_stays_lying(tmp_path, calibrated):
    def lying(times):
        positions = wandering(times)[..., [2, 1, 0]] * [-1, 1, 1]
        return positions - positions[:, :1] * [0, 0, 1] + [0.8, 0, 0.4]

    paths = [write_view(tmp_path / f"cam{n}.csv", CAMERAS[n], motion=lying) for n in range(4)]
    capture = kinetrace.fuse(paths, calibration=calibration(tmp_path) if calibrated else None)
    ups = [view.camera.rotation[:, 2] @ true.rotation[:, 2] for view, true in zip(capture.views, CAMERAS, strict=True)]
    assert np.degrees(np.arccos(min(*ups, 1))) < (4 if not calibrated else 0.01)


def test_a_calibration_from_the_person_keeps_its_names_when_a_view_is_left_out(views, tmp_path):
    other = write_view(tmp_path / "other.csv", CAMERAS[0], motion=lambda times: wandering(times, seed=7))
    result = kinetrace.calibrate([other, *views[1:]])
    cameras = result.cameras
    assert any("other is left out" in note for note in result.notes) and all(2 < mm < 20 for mm in result.errors_mm)
    assert (
        list(cameras) == ["cam1", "cam2", "cam3"]
        and camera_rotation_errors(list(cameras.values()), CAMERAS[1:]).max() < 2
    )


def test_a_knocked_first_camera_is_still_the_clock(views, tmp_path):
    turn = Rotation.from_euler("x", 6, degrees=True).as_matrix()
    knocked = replace(CAMERAS[0], rotation=turn @ CAMERAS[0].rotation, translation=turn @ CAMERAS[0].translation)
    capture = kinetrace.fuse(views, calibration=calibration(tmp_path, [knocked, *CAMERAS[1:]]))
    assert not capture.views[0].used and offsets(capture) == pytest.approx(np.subtract(STARTS, STARTS[0]), abs=0.01)


def test_a_camera_that_was_knocked_is_dropped_and_named(views, tmp_path):
    knocked = replace(CAMERAS[2], rotation=Rotation.from_euler("x", 4, degrees=True).as_matrix() @ CAMERAS[2].rotation)
    knocked = replace(knocked, translation=-knocked.rotation @ CAMERAS[2].centre)
    capture = kinetrace.fuse(views[:3], calibration=calibration(tmp_path, [*CAMERAS[:2], knocked]))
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
        kinetrace.fuse(pair, calibration=calibration(tmp_path) if calibrated else None)


def test_the_wrong_calibration_is_told_from_the_wrong_views(views, tmp_path):
    with pytest.raises(kinetrace.InputError, match=r"rig\.toml: this calibration does not fit"):
        kinetrace.fuse(views[:2], calibration=calibration(tmp_path, [CAMERAS[2], CAMERAS[1]]))


def test_someone_still_needs_a_calibration(tmp_path):
    still = [write_view(tmp_path / f"cam{n}.csv", CAMERAS[n], motion=lambda t: wandering(0 * t)) for n in range(3)]
    with pytest.raises(kinetrace.InputError, match="nobody moves enough"):
        kinetrace.fuse(still)
    motion = kinetrace.fuse(still, calibration=calibration(tmp_path)).people[0].motion
    assert np.linalg.norm(motion.positions - wandering(np.zeros(1)), axis=-1)[:, LIMBS].mean() < 0.015


def test_a_stride_that_repeats_is_reported(tmp_path):
    def on_the_spot(times):
        return walking_poses(times) + np.array([0, 0, 0.9])

    pair = [write_view(tmp_path / f"cam{n}.csv", CAMERAS[n], 0.4 * n, 8, motion=on_the_spot) for n in range(2)]
    capture = kinetrace.fuse(pair, calibration=calibration(tmp_path))
    assert capture.views[1].quality["sync_confidence"] < 0.5 and any("stride" in note for note in capture.notes)


@pytest.mark.parametrize(("gain", "calibrated"), [(0.003, True), (-0.01, False), (0, True)])
def test_a_clock_that_drifts_is_reported_and_corrected(tmp_path, gain, calibrated):
    pair = [
        write_view(tmp_path / "cam0.csv", CAMERAS[0], 0, 24, 15),
        write_view(tmp_path / "cam1.csv", CAMERAS[1], 0, 24, 15, motion=lambda t: wandering(0.4 + t * (1 + gain))),
    ]
    capture = kinetrace.fuse(pair, calibration=calibration(tmp_path) if calibrated else None)
    told = [int(note.split(" ms")[0].split()[-1]) for note in capture.notes if "drifts" in note]
    assert told == pytest.approx([24_000 * abs(gain)] * bool(gain), abs=12)
    second = capture.views[1]
    assert second.times + second.clock_offset == pytest.approx(0.4 + second.frames / 15 * (1 + gain), abs=0.008)


def test_too_few_views_or_one_twice_are_refused(views):
    with pytest.raises(kinetrace.InputError, match="needs two or more"):
        kinetrace.fuse(views[:1])
    with pytest.raises(kinetrace.InputError, match="given twice"):
        kinetrace.fuse([views[0], views[0]])


def test_trials_share_a_calibration_and_one_that_fails_stops_no_other(tmp_path, command):
    for name, seeds in (("day/jump 1", (0, 0)), ("day/jump 2/pose", (1, 1)), ("day/mixed", (2, 3))):
        for n, seed in enumerate(seeds):
            write_view(tmp_path / name / f"cam{n}.csv", CAMERAS[n], seconds=3, motion=lambda t, s=seed: wandering(t, s))
    done = command("fuse", tmp_path / "day", "--calibration", calibration(tmp_path), "-o", tmp_path / "out")
    assert done.returncode == 1 and "mixed: " in done.stderr and "cam1.csv: +0.000 s" in done.stdout
    assert sorted(path.parent.name for path in tmp_path.glob("out/*/report.html")) == ["jump 1", "jump 2"]


def test_views_in_a_folder_are_in_the_order_of_their_numbers(tmp_path):
    (tmp_path / "videos").mkdir()
    (tmp_path / "calibration").mkdir()
    for name in ("videos/cam10.mp4", "videos/cam2.MOV", "calibration/a.mp4", "calibration/b.mp4"):
        (tmp_path / name).touch()
    (trial,) = trials.find_trials([tmp_path], tmp_path / "out")
    assert [view.name for view in trial.sources] == ["cam2.MOV", "cam10.mp4"] and trial.output == tmp_path / "out"


def with_sound(path, samples, rate, delay=0.0):
    """A video with AAC sound, which starts `delay` seconds after the picture."""
    with av.open(write_video(path.with_suffix(".mkv"), numbered(10))) as silent, av.open(path, "w") as file:
        picture, sound = (
            file.add_stream_from_template(silent.streams.video[0]),
            file.add_stream("aac", rate, layout="mono"),
        )
        for packet in silent.demux():
            if packet.size:
                packet.stream = picture
                file.mux(packet)
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "fltp", "mono")
        frame.sample_rate, frame.pts = rate, round(delay * rate)
        file.mux([*sound.encode(frame), *sound.encode(None)])
    return path


def heard(events, start, rate, seed):
    """Six seconds of knocks at these times, through an echo and over noise of the microphone's own."""
    rng, times = np.random.default_rng(seed), start + np.arange(6 * rate) / rate
    since = times[:, None] - events
    knocks = (np.exp(-np.abs(since) / 0.03) * (since > 0)).sum(axis=1) * rng.normal(0, 0.2, len(times))
    return knocks + 0.4 * np.roll(knocks, rng.integers(rate // 100, rate // 20)) + rng.normal(0, 0.01, len(times))


def test_sound_gives_offsets_to_a_few_milliseconds_or_says_that_it_cannot(tmp_path):
    knocks, others = (np.random.default_rng(seed).uniform(0, 8, 9) for seed in (0, 5))
    paths = [
        with_sound(tmp_path / "a.mp4", heard(knocks, 1.0, 48000, 0), 48000),
        with_sound(tmp_path / "b.mov", heard(knocks, 2.2345, 44100, 1), 44100),
        with_sound(tmp_path / "c.mp4", heard(knocks, 0.5, 16000, 2), 16000, delay=0.2),
        with_sound(tmp_path / "unrelated.mp4", heard(others, 0, 16000, 3), 16000),
        with_sound(tmp_path / "silent.mp4", np.zeros(48000), 16000),
        write_video(tmp_path / "mute.mp4", numbered(10)),
    ]
    found = estimate_audio_offsets(list(map(Video, paths)))
    assert [one.seconds for one in found[:3]] == pytest.approx([0, 1.2345, -0.7], abs=0.004)
    assert found[3:] == [None] * 3
    beat = np.arange(0, 9, 0.5)
    ticking = [with_sound(tmp_path / f"beat{n}.mp4", heard(beat, 0.7 * n, 16000, n), 16000) for n in range(2)]
    assert estimate_audio_offsets(list(map(Video, ticking)))[1] is None


def test_a_crop_aimed_from_3d_finds_whom_a_view_missed_and_nobody_else(walking_clip):
    capture, video = kinetrace.capture(walking_clip), Video(walking_clip)
    view, truth = capture.views[0], capture.people[0].keypoints
    assert len(list(video.frames())) == len(truth.frames)
    missed = ExpectedKeypoints(truth.take((truth.frames < 8) | (truth.frames >= 20)), truth.points)
    nobody = ExpectedKeypoints(truth.take(slice(0)), truth.points * 0.4 + 10)
    found = reestimate_keypoints(
        video, load_pose_backend(CaptureOptions(), no_progress), view.frames, view.times, [missed, nobody]
    )
    assert list(found) == [0] and found[0].frames.tolist() == truth.frames.tolist()
    assert np.nanmedian(np.linalg.norm(found[0].points - truth.points, axis=-1)[8:20]) < 0.025 * truth.extents.mean()


def test_two_ids_become_one_person_with_one_skeleton(views, tmp_path, command):
    whole = kinetrace.fuse(views, calibration=calibration(tmp_path))
    (person,) = whole.people

    def part(id_, start, end):
        seen = tuple(view.take((view.times >= start) & (view.times < end)) for view in person.views)
        rows = (person.motion.times >= start) & (person.motion.times < end)
        angles = replace(person.angles, degrees=person.angles.degrees[rows])
        return replace(person, id=id_, views=seen, motion=person.motion.take(rows), angles=angles)

    replace(whole, people=(part(1, 3, 9), part(2, 2, 4), part(3, 0, 1.9))).export(tmp_path / "out", [])
    assert "seen together for 1.0 s" in command("merge", tmp_path / "out", 1, 2).stderr
    assert command("merge", tmp_path / "out", 3, 1, "--export", "csv").returncode == 0
    first, second = kinetrace.load(tmp_path / "out" / "merged").people
    assert (first.id, second.id, len(kinetrace.load(tmp_path / "out").people)) == (1, 2, 3)
    expected = person.motion.take(np.isin(person.motion.frames, first.motion.frames))
    assert len(first.motion.frames) == 117 and np.abs(first.motion.positions - expected.positions).max() < 0.01
    assert len(first.views[2].frames) == len(part(1, 3, 9).views[2].frames) + len(part(3, 0, 1.9).views[2].frames)


def test_the_same_views_give_the_same_calibration(views, tmp_path):
    for name in ("first.toml", "second.toml"):
        kinetrace.calibrate(views[:2], height=STATURE).save(tmp_path / name)
    assert (tmp_path / "first.toml").read_text() == (tmp_path / "second.toml").read_text()


def test_sound_settles_a_stride_that_repeats_to_half_a_frame():
    rng, frames = np.random.default_rng(0), np.arange(120)
    times, sights = frames / 30, []
    for camera, start in zip(CAMERAS[:2], (0, 1.41), strict=True):
        track = virtual_cameras.simulate_keypoints(
            walking_poses(times + start) + np.array([0, 0, 0.9]),
            times,
            camera,
            1.7,
            rng,
            virtual_cameras.KeypointNoise(),
        )
        sights.append(CameraView("view", camera, frames, times, (track,)))
    rig = clocks.with_calibration(sights, [AudioOffset(0.0, 1.0), AudioOffset(1.414, 0.9)], load_lifter(None))
    assert rig.views[1].offset == pytest.approx(1.41, abs=0.5 / 30)
    assert rig.quality[1] == {"sync_confidence": 0.9, "sync_by_sound": 1.0} and not rig.notes
