"""What every reader of keypoints and joints must undo: placeholders, other ranges of scores, and other axes."""

import json

import numpy as np
import pytest
from support.bodies import project_keypoints, walking_poses
from support.formats.calibration import ANIPOSE_CAMERA
from support.formats.keypoint_files import deeplabcut_csv, joints_csv, mmpose_json, trc_text

import kinetrace
from kinetrace.core.motion import State
from kinetrace.core.skeleton import BODY, COCO_JOINTS, LIMB_JOINTS
from kinetrace.formats import readers

TIMES = np.arange(30) / 30
POSES = walking_poses(TIMES) + np.array([2.0, 3.0, 0.95])
LIMBS, KNEE = BODY.indices(LIMB_JOINTS), LIMB_JOINTS.index("left_knee")
PIXELS = project_keypoints(walking_poses(TIMES), TIMES).points
Y_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, text):
        (tmp_path / name).write_text(text)
        return readers.read(tmp_path / name, 30)

    return write_and_read


def with_scores(points, score):
    return np.dstack([points, np.full(points.shape[:2], score)])


def knee_confidence(recording):
    (keypoints,) = recording.keypoints
    return keypoints.confidence[:, keypoints.skeleton.index("left_knee")]


@pytest.mark.parametrize("likelihood", [0.001, 0.3])
def test_an_unlikely_deeplabcut_point_is_the_same_as_none(read, likelihood):
    stray, absent = with_scores(PIXELS, 0.95), with_scores(PIXELS, 0.95)
    stray[5:25, KNEE], absent[5:25, KNEE] = (3, 2, likelihood), np.nan
    (found,), (expected,) = (read("dlc.csv", deeplabcut_csv(triples)).keypoints for triples in (stray, absent))
    np.testing.assert_array_equal(found.points, expected.points)
    np.testing.assert_array_equal(found.confidence, expected.confidence)
    assert np.isnan(found.points[5:25, found.skeleton.index("left_knee")]).all()


@pytest.mark.parametrize("placeholder", [(0, 0), (-1, -1), (-9999, -9999), (-9999, 300)])
def test_a_placeholder_in_a_table_without_likelihoods_is_missing(read, placeholder):
    points = PIXELS.copy()
    points[3, KNEE], points[4, KNEE] = placeholder, (0, 300)
    assert knee_confidence(read("dlc.csv", deeplabcut_csv(points)))[2:5].tolist() == [1, 0, 1]


@pytest.mark.parametrize("placeholder", [0, -999, -9999, 9999.999, 99999])
@pytest.mark.parametrize("name", ["a.trc", "a.csv"])
def test_a_placeholder_among_3d_joints_is_unseen(read, name, placeholder):
    points = POSES[:, LIMBS] @ (Y_UP.T if name == "a.trc" else np.eye(3))
    points[3, KNEE] = placeholder
    (motion,) = read(
        name, trc_text(1000 * points if placeholder == 0 else points) if name == "a.trc" else joints_csv(points)
    ).motions
    assert np.argwhere(motion.states[:, LIMBS] == State.UNSEEN).tolist() == [[3, KNEE]]
    np.testing.assert_allclose(motion.positions[4:, LIMBS], POSES[4:, LIMBS], atol=1e-4)


@pytest.mark.parametrize(("scale", "noted"), [(1, False), (10, True), (100, True)])
def test_scores_are_brought_to_between_0_and_1(read, scale, noted):
    triples = np.full((17, 3), 0.8 * scale)
    triples[:, :2] = np.random.default_rng(0).uniform(100, 500, (17, 2))
    triples[[0, COCO_JOINTS.index("left_knee")], 2] = 1.1 * scale, 0.15 * scale
    recording = read("frame.json", json.dumps({"people": [{"pose_keypoints_2d": triples.ravel().tolist()}]}))
    assert knee_confidence(recording) == pytest.approx([0.15]) and bool(recording.notes) == noted
    assert np.median(recording.keypoints[0].confidence) == pytest.approx(0.8)


@pytest.mark.parametrize(
    ("axes", "note"),
    [
        (Y_UP, "+Y is assumed to be up"),
        (Y_UP.T, "-Y is assumed to be up"),
        (np.eye(3)[[0, 2, 1]], "left-handed"),
        (np.diag([1, -1, 1]), "left-handed"),
    ],
)
@pytest.mark.parametrize("relative", [False, True])
def test_a_table_in_other_axes_is_brought_into_ours(read, axes, note, relative):
    poses = walking_poses(TIMES) if relative else POSES + TIMES[:, None, None] * [1, 0, 0]
    recording = read("joints3d.csv", joints_csv(poses @ axes.T, BODY.joints))
    np.testing.assert_allclose(recording.motions[0].positions, poses, atol=1e-6)
    assert note in " ".join(recording.notes) and recording.motions[0].origin == ("pelvis" if relative else "world")


@pytest.mark.parametrize("axes", [Y_UP, np.diag([1, -1, -1])])
def test_someone_who_lies_or_stands_on_their_hands_stays_so(read, axes):
    poses = walking_poses(TIMES) @ axes.T
    poses[..., 2] -= poses[..., 2].min() - 0.05
    recording = read("joints3d.csv", joints_csv(poses, BODY.joints))
    np.testing.assert_allclose(recording.motions[0].positions, poses, atol=1e-6)
    assert not recording.notes


def test_sports2ds_pixels_are_keypoints_and_its_flat_metres_are_refused(read):
    recording = read("a_px_person00.trc", trc_text(with_scores(PIXELS, 0)))
    (keypoints,) = recording.keypoints
    np.testing.assert_allclose(keypoints.points[:, keypoints.skeleton.indices(LIMB_JOINTS)], PIXELS)
    with pytest.raises(kinetrace.InputError, match=r"every Z is 0.*_px_"):
        read("a_m_person00.trc", trc_text(with_scores(PIXELS / -200, 0)))


@pytest.mark.parametrize("names", [None, LIMB_JOINTS[::-1]])
@pytest.mark.parametrize("video", [True, False])
def test_mmposes_2d_results_are_read_from_its_demos_and_its_inferencer(read, tmp_path, names, video):
    joints, count = names or COCO_JOINTS, len(TIMES) if video else 1
    points = np.stack([PIXELS[:count, LIMB_JOINTS.index(j) if j in LIMB_JOINTS else 0] for j in joints], axis=1)
    recording = read("results.json", mmpose_json([[pose] for pose in points], names, video))
    (keypoints,) = recording.keypoints
    np.testing.assert_allclose(keypoints.points[:, keypoints.skeleton.indices(LIMB_JOINTS)], PIXELS[:count])
    assert keypoints.frames.tolist() == list(range(count)) and knee_confidence(recording) == pytest.approx(0.8)
    assert readers.is_batch_input(tmp_path / "results.json")


def test_mmposes_3d_results_are_unmirrored_and_each_person_keeps_their_track(read):
    order = "pelvis right_hip right_knee right_ankle left_hip left_knee left_ankle spine neck head head"
    order += " left_shoulder left_elbow left_wrist right_shoulder right_elbow right_wrist"
    people = [walking_poses(TIMES, heading) for heading in (0.7, 3.0)]
    saved = [poses[:, BODY.indices(order.split())] * [-1, 1, 1] + [0, 0, 0.9] for poses in people]
    frames = [[saved[0][row], saved[1][row]] if row < 10 else [saved[1][row]] for row in range(len(TIMES))]
    motions = read("results.json", mmpose_json(frames)).motions
    assert [len(motion.frames) for motion in motions] == [10, 30]
    for motion, poses in zip(motions, people, strict=True):
        relative = motion.positions - motion.positions[:, :1]
        np.testing.assert_allclose(relative[:, LIMBS], poses[motion.frames][:, LIMBS], atol=1e-9)
        assert motion.origin == "pelvis" and np.nanmin(motion.positions[..., 2]) == 0


@pytest.mark.parametrize("views", [1, 2])
def test_keypoints_from_a_larger_image_than_the_calibrated_one_are_refused(tmp_path, views):
    paths = [tmp_path / f"cam{number}.csv" for number in range(views)]
    for path in paths:
        path.write_text(deeplabcut_csv(2 * PIXELS))
    (rig := tmp_path / "rig.toml").write_text("".join(ANIPOSE_CAMERA.format(name=f"cam{n}", number=n) for n in (0, 1)))
    with pytest.raises(kinetrace.InputError, match=r"cam0\.csv: its keypoints reach .* is 1088 x 1920"):
        kinetrace.capture(paths[0], calibration=rig) if views == 1 else kinetrace.fuse(paths, calibration=rig)
