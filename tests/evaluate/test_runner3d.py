"""`evaluate_3d`, on small generated datasets."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.formats import datasets3d

import kinetrace
from kinetrace import InputError, evaluate_3d
from kinetrace.core.capture import Person, View
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import BODY, H36M, LIMB_JOINTS
from kinetrace.evaluate.sets3d import read_set
from kinetrace.formats.capture import capture_npz


@pytest.fixture(scope="module")
def h36m(tmp_path_factory):
    folder = tmp_path_factory.mktemp("h36m")
    datasets3d.write_videopose(
        folder, {"S9": {"Posing": datasets3d.crossing_motion(10), "Eating 1": datasets3d.crossing_motion(30, 1)}}, True
    )
    return folder


@pytest.fixture
def evaluate_changed(h36m, tmp_path):
    """Returns a function that saves a transform of the ground truth as results, and evaluates them."""

    def evaluate(change, folder=h36m, **extra_arrays):
        arrays = {s.name: change(s.positions.astype(float), s) for s in read_set(folder, "test")}
        np.savez(tmp_path / "results.npz", **{n: a for n, a in arrays.items() if a is not None}, **extra_arrays)
        return evaluate_3d(folder, tmp_path / "results.npz")

    return evaluate


def root_relative(positions):
    return positions - positions[:, :1]


def make_capture(people, cameras, sources):
    """Builds a capture of (T, 17, 3) people and cameras, in a rotated and translated world frame."""
    rotation, translation = Rotation.from_euler("xz", [90, 30], degrees=True).as_matrix(), np.array([1.0, 2, 3])
    frames, persons = np.arange(len(people[0])), []
    moved = [
        replace(c, rotation=c.rotation @ rotation.T, translation=c.translation - c.rotation @ rotation.T @ translation)
        for c in cameras
    ]
    for number, world in enumerate(people, start=1):
        joints = dict(zip(H36M.joints, (world @ rotation.T + translation).swapaxes(0, 1), strict=True))
        confidence = np.ones(world.shape[:2])
        views = tuple(
            Keypoints(H36M, frames, frames / 30, c.project(world), confidence, confidence[:, 0]) for c in cameras
        )
        persons.append(Person(number, views, Motion.from_joints(joints, frames, frames / 30)))
    views = tuple(View(source, "video", "", frames, frames / 30, c) for source, c in zip(sources, moved, strict=True))
    return kinetrace.Capture(views, tuple(persons))


def save_capture(capture, folder):
    folder.mkdir(parents=True)
    capture_npz.write(capture, folder / "capture.npz")


def test_each_alignment_removes_only_its_own_transform(evaluate_changed):
    shifted = evaluate_changed(lambda truth, _: truth + np.array([0.03, 0, 0.04])).metrics
    assert [shifted[name] for name in ("mpjpe_mm", "position_mm", "absolute_mpjpe_mm")] == pytest.approx(
        [0, 50, 50], abs=0.01
    )
    scaled = evaluate_changed(lambda truth, _: 1.2 * root_relative(truth))
    size = 1000 * np.linalg.norm(datasets3d.STANDING - datasets3d.STANDING[0], axis=1).mean()
    assert scaled.metrics["mpjpe_mm"] == pytest.approx(0.2 * size, rel=0.01) and "position_mm" not in scaled.metrics
    assert [scaled.metrics[name] for name in ("n_mpjpe_mm", "bone_angle_deg")] == pytest.approx([0, 0], abs=0.01)
    rotated = evaluate_changed(
        lambda truth, _: root_relative(truth) @ Rotation.from_euler("z", 20, degrees=True).as_matrix()
    ).metrics
    assert rotated["n_mpjpe_mm"] > 100 and 15 < rotated["bone_angle_deg"] <= 20
    assert [rotated[name] for name in ("pa_mpjpe_mm", "joint_angle_deg")] == pytest.approx([0, 0], abs=0.01)
    assert scaled.joints == H36M.joints and set(scaled.methods) == set(scaled.metrics)


def test_errors_are_reported_per_joint_and_actions_have_equal_weight(evaluate_changed):
    def wrist_off(truth, sequence):
        if sequence.action == "Posing":
            truth[:, 13, 0] += 0.102 + 0.002 * np.arange(10) ** 2
        return truth

    result = evaluate_changed(wrist_off)
    offsets = 102 + 2 * np.arange(10) ** 2
    wrist, posing = result.per_joint["left_wrist"], result.per_action["Posing"]
    assert posing["mpjpe_mm"] == pytest.approx(offsets.mean() / 17, abs=0.01)
    assert result.metrics["mpjpe_mm"] == pytest.approx(posing["mpjpe_mm"] / 2, abs=0.01)
    assert [2 * wrist[name] for name in ("mpjve_mm", "acceleration_mm")] == pytest.approx([18, 4], abs=0.01)
    assert posing["pck3d"] == pytest.approx(100 * (1 - np.mean(offsets >= 150) / 17))
    assert result.per_joint["right_wrist"]["auc3d"] == pytest.approx(100 * 30 / 31)
    assert result.per_joint["left_elbow"]["joint_angle_deg"] > 5 > result.per_joint["right_elbow"]["joint_angle_deg"]


def test_missing_frames_and_sequences_are_penalised(evaluate_changed):
    def every_other(truth, _):
        truth[1::2] = np.nan
        return truth

    halved = evaluate_changed(every_other).metrics
    assert halved["coverage"] == pytest.approx(50) == halved["pck3d"] and halved["mpjpe_mm"] > 3
    partial = evaluate_changed(lambda truth, sequence: truth if sequence.action == "Posing" else None)
    eating = partial.per_action["Eating"]
    assert (eating["pck3d"], eating["bone_angle_deg"]) == (0, pytest.approx(90)) and eating["pa_mpjpe_mm"] > 350
    assert partial.size == {"sequences": 8, "frames": 160} and "no prediction for 4 sequences" in str(partial.notes)


def test_results_with_other_joints_are_scored_on_the_shared_joints(evaluate_changed):
    order = H36M.indices(reversed(LIMB_JOINTS))
    result = evaluate_changed(lambda truth, _: truth[:, order], joints=LIMB_JOINTS[::-1])
    assert set(result.joints) == set(LIMB_JOINTS) and result.metrics["mpjpe_mm"] < 0.01
    assert "middle of the hips" in result.methods["mpjpe_mm"] and "no pelvis, spine" in str(result.notes)
    path = evaluate_changed(lambda truth, _: truth[:, :1] + np.array([0, 0, 0.2]), joints=["pelvis"])
    assert path.metrics == pytest.approx({"position_mm": 200, "coverage": 100}, abs=0.01)


@pytest.mark.parametrize(
    ("change", "extra_arrays", "cause"),
    [
        (lambda truth, _: 1000 * truth, {}, "Save it in metres"),
        (lambda truth, _: truth[:5], {}, r"has the shape \(5, 17, 3\), and must have \(10, 17, 3\)"),
        (lambda truth, _: truth[:, :14], {}, "add an array 'joints'"),
        (lambda truth, _: truth[:, :3], {"joints": ["a", "b", "c"]}, "must share three"),
        (lambda truth, _: None, {"other": [1]}, "is named after a sequence of this split"),
        (lambda truth, _: truth.astype(str), {}, "cannot be read as arrays"),
    ],
)
def test_invalid_results_are_rejected(evaluate_changed, change, extra_arrays, cause):
    with pytest.raises(InputError, match=cause):
        evaluate_changed(change, **extra_arrays)


def test_mpve_is_relative_to_the_pelvis_of_each_mesh(h36m, tmp_path):
    sequences = read_set(h36m, "test")
    meshes = {s.name: s.positions[:, :, None].repeat(3, 2).reshape(len(s), -1, 3) for s in sequences}
    np.savez(tmp_path / "true.npz", **meshes)
    np.savez(tmp_path / "joints.npz", **{s.name: s.positions + 1 for s in sequences})
    np.savez(tmp_path / "predicted.npz", **{name: mesh + np.array([1, 1.012, 1]) for name, mesh in meshes.items()})
    result = evaluate_3d(
        h36m, tmp_path / "joints.npz", vertices=tmp_path / "predicted.npz", true_vertices=tmp_path / "true.npz"
    )
    assert result.metrics["mpve_mm"] == pytest.approx(12, abs=0.01) and "mpve_mm" not in result.per_joint["pelvis"]


def test_3dhp_uses_its_own_joint_order_and_only_the_valid_frames(tmp_path, evaluate_changed):
    datasets3d.write_3dhp_test(tmp_path / "set", datasets3d.crossing_motion(4), [0, 1, 1, 1], [0, 1, 3, 3])

    def spine_off(truth, _):
        truth[:, 7, 0] += 0.17
        return truth[1:, datasets3d.MPI_3DHP_ORDER]

    result = evaluate_changed(spine_off, tmp_path / "set")
    assert (result.metrics["mpjpe_mm"], result.metrics["pck3d"]) == (pytest.approx(10, abs=0.01), 100)
    assert list(result.per_action) == ["sitting", "standing"] and "of 14 joints" in result.methods["pck3d"]


def test_mupots_matches_people_in_2d_and_gives_bones_their_true_lengths(tmp_path):
    people = np.array([datasets3d.crossing_motion(6, 0, (0, -0.8)), datasets3d.crossing_motion(6, 1, (0, 0.8))])
    camera = datasets3d.write_mupots(tmp_path, {"TS1": people, "TS2": people[:1, :2]})
    # This has the same projection, but is 1.5 times as large.
    predicted = 1.5 * datasets3d.local(camera, people)[:, :, datasets3d.MPI_3DHP_ORDER]
    predicted[:, 3:], predicted[0, 0] = predicted[::-1, 3:].copy(), np.nan
    np.savez(tmp_path / "results.npz", TS1=predicted)
    result = evaluate_3d(tmp_path, tmp_path / "results.npz")
    first = result.per_action["TS1"]
    assert (first["pck3d"], first["matched_pck3d"]) == (pytest.approx(100 * 11 / 12), 100) and first["mpjpe_mm"] > 200
    assert result.metrics["pck3d"] == pytest.approx(first["pck3d"] / 2) and len(result.ground_truth) == 2


def test_panoptic_results_in_world_coordinates_get_voxelpose_ap(tmp_path):
    first, second = datasets3d.crossing_motion(13, 0, (0, -1)), datasets3d.crossing_motion(13, 1, (0, 1))
    first[:, 3] = np.nan
    people = datasets3d.write_panoptic(tmp_path, "160906_band4", [first, second])
    predicted = np.nan_to_num([people[1] + [0.06, 0, 0], people[1] + [3, 0, 0], people[0] + [0.01, 0, 0]])
    np.savez(
        tmp_path / "r.npz", **{"160906_band4": predicted, "160906_band4.scores": np.outer([0.5, 0.7, 0.9], np.ones(13))}
    )
    metrics = evaluate_3d(tmp_path, tmp_path / "r.npz").metrics
    expected = {
        "ap25": 50,
        "ap75": 50 + 50 * 4 / 6,
        "recall500": 100,
        "mpjpe500_mm": 35,
        "pa_mpjpe_mm": 0,
        "n_mpjpe_mm": 0,
    }
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=0.01)


def test_captures_are_transformed_to_camera_coordinates(h36m, tmp_path):
    rig, world = [datasets3d.ring_camera(number) for number in range(4)], datasets3d.crossing_motion(30, 1)
    save_capture(
        make_capture([world, world + 1], rig[2:3], ["a.mp4"]), tmp_path / "run" / "S9" / "Videos" / "Eating 1.58860488"
    )
    single_view = evaluate_3d(h36m, tmp_path / "run").per_action["Eating"]
    assert single_view["pck3d"] == pytest.approx(25) == single_view["coverage"]
    sources = [f"Eating 1.{view}.mp4" for view in datasets3d.VIEWS[2:]]
    save_capture(make_capture([world], rig[2:], sources), tmp_path / "fused" / "S9_Eating_1")
    assert evaluate_3d(h36m, tmp_path / "fused").per_action["Eating"]["absolute_mpjpe_mm"] < 0.01

    (tables := tmp_path / "tables" / "S9_Eating_1").mkdir(parents=True)
    header = ",".join(["frame", *(f"{joint}_{axis}_m" for joint in H36M.joints for axis in "xyz")])
    rows = np.column_stack([np.arange(30), world.reshape(30, -1)])
    np.savetxt(tables / "joints3d.csv", rows, "%.4f", ",", header=header, comments="")
    table = evaluate_3d(h36m, tables.parent)
    assert list(table.metrics) == ["pa_mpjpe_mm", "joint_angle_deg", "coverage"]
    assert table.per_action["Eating"]["pa_mpjpe_mm"] < 0.2


def test_a_lifter_is_evaluated_from_true_2d_noisy_2d_or_detections(h36m, tmp_path):
    clean, noisy, again = (evaluate_3d(h36m, noise=noise) for noise in (0, 20, 20))
    assert clean.metrics["pa_mpjpe_mm"] < noisy.metrics["pa_mpjpe_mm"] < 150 and noisy == again
    assert "true 2D" in clean.ground_truth[0] and set(clean.joints) < set(BODY.joints)
    takes = {"Posing": [], "Eating 1": []}
    for sequence in read_set(h36m, "test"):
        takes[sequence.take[3:].replace("_", " ")].append(np.concatenate([sequence.pixels, sequence.pixels[:1]]))
    np.savez(tmp_path / "2d.npz", positions_2d={"S9": takes}, metadata={"layout_name": "h36m"})
    detected = evaluate_3d(h36m, detections=tmp_path / "2d.npz")
    assert detected.metrics == pytest.approx(clean.metrics) and "true 2D" not in str(detected.ground_truth)


def test_the_full_pipeline_is_run_on_a_dataset_with_no_2d_truth(walking_clip, tmp_path):
    capture = kinetrace.capture(walking_clip, fps=25)
    camera, truth = capture.views[0].camera, capture.people[0].motion.positions[:, BODY.indices(LIMB_JOINTS)]
    (tmp_path / "videos").mkdir()
    (tmp_path / "videos" / "kv01_A.mp4").write_bytes(walking_clip.read_bytes())
    names = [joint.replace("left", "l").replace("right", "r") for joint in LIMB_JOINTS]
    fit = {
        "K": camera.matrix.tolist(),
        "R": camera.rotation.tolist(),
        "t": [0, 0, 5],
        "row_minus_frame": {"kv01_A": -2},
    }
    (tmp_path / "joint_info.json").write_text(json.dumps({"joint_names": names}))
    (tmp_path / "fitted_cameras.json").write_text(json.dumps({"A": fit}))
    np.savez(tmp_path / "joint_3d_positions.npz", kv01_A=truth[2:])
    result = evaluate_3d(tmp_path)
    assert result.per_action["kong vault"]["mpjpe_mm"] < 0.01 and not result.ground_truth and "A" in result.subsets


def test_the_command_prints_a_table_or_json(command, h36m, tmp_path):
    np.savez(tmp_path / "r.npz", **{s.name: s.positions + 0.1 for s in read_set(h36m, "test")})
    result = json.loads(command("eval", "3d", h36m, tmp_path / "r.npz", "--json").stdout)
    assert result["dataset"] == "Human3.6M" and result["metrics"]["position_mm"] == pytest.approx(173.2, abs=0.1)
    table = command("eval", "3d", h36m, tmp_path / "r.npz").stdout
    assert all(words in table for words in ("Joints (17)", "173.2  of the pelvis", "\nleft_wrist ", "\nEating "))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"results": "r.npz", "noise": 2}, "`noise` cannot be used with saved results"),
        ({"quality": "best", "detections": "d.npz"}, "`detections` cannot be used with the dataset's videos"),
        ({"results": "r.npz", "flip": False}, "`flip=False` cannot be used with saved results"),
        ({"noise": -1}, "`noise` is in pixels"),
        ({"vertices": "v.npz"}, "MPVE needs `vertices`, `true_vertices`"),
        ({"videos": True}, "has no video of S9_Posing"),
        ({"results": "gone.npz"}, "No such file"),
        ({"name": "imagenet"}, "`name` must be one of"),
    ],
)
def test_invalid_options_are_rejected(h36m, options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate_3d(h36m, **options)
