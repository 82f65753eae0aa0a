"""The whole pipeline with the real networks, on the sample clip and on scenes composed from it."""

import cv2
import numpy as np
import pytest
from PIL import Image
from support.media.cutouts import hip_centres, recolour_walker
from support.media.videos import as_hdr, stage, tag_display_matrix, write_video

import kinetrace
from kinetrace import State
from kinetrace.core.skeleton import BLAZEPOSE, BODY, LIMB_JOINTS
from kinetrace.media.decode.video import Video
from kinetrace.media.source import open_source
from kinetrace.pose2d import backend
from kinetrace.pose2d.estimation import estimate_keypoints

LIMBS = BLAZEPOSE.indices(LIMB_JOINTS)


def capture_scene(tmp_path, actors, frames, size=(640, 360), **options):
    return kinetrace.capture(write_video(tmp_path / "scene.mp4", stage(actors, frames, size)), **options)


@pytest.fixture(scope="module")
def upright(walking_clip):
    return kinetrace.capture(walking_clip).people[0].keypoints


def test_the_jumper_keeps_one_id_through_the_somersault(sample_capture):
    jumper, walker = sample_capture.people
    assert jumper.keypoints.frames[0] == 0 and jumper.keypoints.frames[-1] > 215
    assert np.all(np.diff(jumper.motion.frames) == 1)
    positions = dict(zip(BODY.joints, jumper.motion.positions.swapaxes(0, 1), strict=True))
    head_over_pelvis = (positions["head"] - positions["pelvis"])[:, 2]
    assert head_over_pelvis[:150].min() > 0.45 and positions["pelvis"][:150, 2].min() > 2.2, "upright on the ledge"
    assert head_over_pelvis[168:185].min() < -0.2 and not jumper.motion.contacts[168:185].any(), (
        "upside down in the air"
    )
    assert abs(np.nanmedian(walker.motion.positions[:, BODY.index("left_toe"), 2])) < 0.12, "she walks on the floor"
    assert 30 <= walker.keypoints.frames[0] <= 42, "tracked back to where she came in"
    assert hip_centres(walker)[15, 0] > 1400 and hip_centres(walker)[150, 0] < 250


def test_the_walkers_left_side_faces_the_camera_as_she_walks_left(sample_capture):
    motion = sample_capture.people[1].motion
    positions = dict(zip(BODY.joints, motion.positions[30:140].swapaxes(0, 1), strict=True))
    assert np.mean(positions["left_shoulder"][:, 1] < positions["right_shoulder"][:, 1] - 0.2) > 0.95
    assert np.mean(positions["left_toe"][:, 0] < positions["left_heel"][:, 0]) > 0.9


def test_people_who_cross_keep_their_ids(tmp_path, cutout):
    actors = [lambda n: (recolour_walker(cutout(n + 9)), 120 + 5 * n, 175), lambda n: (cutout(n), 520 - 5 * n, 185)]
    people = sorted(capture_scene(tmp_path, actors, 80).people, key=lambda person: hip_centres(person)[0, 0])
    assert len(people) == 2
    for person, start, speed in zip(people, (120, 520), (5, -5), strict=True):
        assert len(person.keypoints.frames) >= 66
        assert np.abs(hip_centres(person)[:, 0] - (start + speed * person.keypoints.frames)).max() < 30


def test_someone_who_leaves_for_two_seconds_keeps_their_id_and_the_gap_stays_empty(tmp_path, cutout):
    (person,) = capture_scene(tmp_path, [lambda n: None if 20 <= n < 80 else (cutout(n), 300 + n, 180)], 110).people
    assert person.keypoints.frames.tolist() == person.motion.frames.tolist() == [*range(20), *range(80, 110)]


def test_a_frame_in_which_a_still_person_is_hidden_is_not_marked_measured(tmp_path, cutout):
    hidden = [15, 16, 29, 40]
    (person,) = capture_scene(tmp_path, [lambda n: None if n in hidden else (cutout(0), 300, 180)], 50).people
    assert sorted(set(range(50)) - set(person.keypoints.frames)) == hidden
    assert np.all(person.motion.states[hidden] != State.MEASURED)


def test_a_small_person_who_comes_in_later_is_found_from_their_first_frame(tmp_path, cutout):
    def small(n):
        return (
            (cv2.resize(cutout(n), None, fx=0.55, fy=0.55, interpolation=cv2.INTER_AREA), 1100 - 3 * n, 150)
            if n >= 20
            else None
        )

    people = capture_scene(
        tmp_path, [lambda n: (cv2.resize(cutout(n), None, fx=2, fy=2), 300, 400), small], 70, (1280, 720)
    ).people
    assert [person.keypoints.frames[[0, -1]].tolist() for person in people] == [[0, 69], [20, 69]]


def test_people_are_chosen_by_prominence_or_by_height_in_each_frame(tmp_path, cutout):
    def tall(n):
        return (cv2.resize(recolour_walker(cutout(n)), None, fx=1.4, fy=1.4), 480, 180) if 20 <= n < 35 else None

    actors = [lambda n: (cutout(n), 150, 180), tall]
    (first,) = capture_scene(tmp_path, actors, 50, people=1).people
    assert len(first.keypoints.frames) == 50 and hip_centres(first)[:, 0].max() < 200
    (tallest,) = capture_scene(tmp_path, actors, 50, people="tallest").people
    assert np.flatnonzero(hip_centres(tallest)[:, 0] > 400).tolist() == list(range(20, 35))
    assert np.ptp(tallest.motion.positions[:20, 0], axis=0).max() < 0.4, (
        "switching to another person must not count as travel"
    )
    assert [repair.first_frame for repair in tallest.repairs if "tallest" in repair.kind] == [20, 35]


def test_a_panning_camera_gives_the_travel_of_a_fixed_one(tmp_path, sample_images, sample_capture):
    panned = [sample_images[n][230:, 300 - 4 * (n - 100) :] for n in range(100, 150)]
    capture = kinetrace.capture(write_video(tmp_path / "a.mp4", [image[:, :400] for image in panned]))
    walker = capture.people[0]
    assert any("camera moves" in note for note in capture.notes) and walker.motion.origin == "world"
    fixed = kinetrace.capture(write_video(tmp_path / "b.mp4", [image[230:] for image in sample_images[100:150]]))
    panned_m, fixed_m = (np.ptp(result.people[0].motion.positions[:, 0, 0]) for result in (capture, fixed))
    assert fixed_m > 1 and panned_m == pytest.approx(fixed_m, rel=0.05)
    assert np.nanmax(walker.angles["left_knee_flexion"]) > 45
    assert sample_capture.views[0].camera_path is None and capture.views[0].camera_path is not None


def test_a_moving_camera_is_measured_in_every_frame_with_few_decoded_twice(tmp_path, sample_images, monkeypatch):
    decoded, to_frame = [], Video._to_frame
    monkeypatch.setattr(Video, "_to_frame", lambda self, *args: decoded.append(args[1]) or to_frame(self, *args))
    video = write_video(tmp_path / "a.mp4", [sample_images[0][:360, 3 * n : 3 * n + 400] for n in range(100)])
    motion = estimate_keypoints(open_source(video), kinetrace.load_pose_networks()).background_motion
    assert motion.is_keyframe[0] and len(motion.is_keyframe) == 100 and 100 < len(decoded) < 140


def test_a_change_of_light_is_not_taken_for_camera_motion(tmp_path, sample_images):
    dimming = [(image * (1 - n / 120)).astype(np.uint8) for n, image in enumerate(sample_images[:50])]
    assert kinetrace.capture(write_video(tmp_path / "a.mp4", dimming)).people[0].motion.origin == "world"


def test_a_video_with_nobody_in_it_gives_an_empty_capture(tmp_path, sample_images):
    capture = kinetrace.capture(write_video(tmp_path / "a.mp4", [image[:256, 560:] for image in sample_images[:40]]))
    assert capture.people == () and capture.notes == ("Nobody was found in view.",)


def test_a_rotation_tag_changes_nothing(tmp_path, walking, upright):
    path = tag_display_matrix(write_video(tmp_path / "a.mp4", [np.rot90(p) for p in walking]), 0, 1, -1, 0)
    assert np.nanmean(np.linalg.norm(kinetrace.capture(path).people[0].keypoints.points - upright.points, axis=-1)) < 2


def test_hdr_matches_sdr_within_a_hundredth_of_body_height(tmp_path, walking, upright):
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": 18, "color_range": 1}
    path = write_video(
        tmp_path / "a.mov", [as_hdr(p, "hlg") for p in walking], codec="libx265", pix_fmt="yuv420p10le", **tags
    )
    distances = np.linalg.norm(kinetrace.capture(path).people[0].keypoints.points - upright.points, axis=-1)
    assert np.nanmean(distances) < 0.01 * np.median(upright.box_heights)


@pytest.mark.parametrize("degrees", [90, 180, 235])
def test_a_person_is_found_at_any_angle(tmp_path, walking, upright, degrees):
    matrix = cv2.getRotationMatrix2D((180, 120), degrees, 1) + np.array([[0, 0, 20], [0, 0, 80]])
    path = write_video(tmp_path / "a.mp4", [cv2.warpAffine(image, matrix, (400, 400)) for image in walking])
    (person,) = kinetrace.capture(path, rotate=0).people
    expected = upright.points @ matrix[:, :2].T + matrix[:, 2]
    assert np.median(np.linalg.norm(person.keypoints.points - expected, axis=-1)[:, LIMBS]) < 3


@pytest.mark.parametrize("quality", ["fast", "best"])
def test_every_quality_finds_the_same_keypoints(walking_clip, upright, quality):
    (person,) = kinetrace.capture(walking_clip, quality=quality).people
    assert np.median(np.linalg.norm(person.keypoints.points - upright.points, axis=-1)[:, LIMBS]) < 5


def test_the_result_does_not_depend_on_the_number_of_threads(walking_clip, upright, monkeypatch):
    monkeypatch.setattr(backend, "usable_cores", lambda: 5)
    np.testing.assert_array_equal(kinetrace.capture(walking_clip).people[0].keypoints.points, upright.points)


def test_a_photo_gives_everyone_in_3d_tallest_first(tmp_path, cutout):
    actors = [
        lambda _: (cutout(0)[::-1, ::-1], 150, 180),
        lambda _: (cv2.resize(cutout(30), None, fx=1.4, fy=1.4), 450, 180),
    ]
    Image.fromarray(stage(actors, 1)[0]).save(tmp_path / "a.png")
    tall, inverted = kinetrace.capture(tmp_path / "a.png").people
    np.testing.assert_allclose([hip_centres(tall)[0], hip_centres(inverted)[0]], [[450, 180], [150, 180]], atol=10)
    rises = [np.diff(p.motion.positions[0, BODY.indices(("pelvis", "head")), 2]) for p in (tall, inverted)]
    assert rises[0] > 0.5 and rises[1] < -0.3


def test_legs_out_of_frame_are_unseen(tmp_path, sample):
    frames = kinetrace.media.source.open_source(sample, end=0.4).frames()
    (person,) = kinetrace.capture(write_video(tmp_path / "a.mp4", [f.rgb()[30:290, 450:850] for f in frames])).people
    ankle, elbow = BODY.indices(("left_ankle", "left_elbow"))
    assert np.all(person.motion.states[:, ankle] == State.UNSEEN) and np.isnan(person.motion.positions[:, ankle]).all()
    assert person.keypoints.confidence[:, BLAZEPOSE.index("left_ankle")].max() < 0.2
    assert np.all(person.motion.states[:, elbow] != State.UNSEEN)
