import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import datasets3d

import kinetrace
from kinetrace import InputError, evaluate_3d
from kinetrace.core.capture import Person, View
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import BODY, H36M, LIMB_JOINTS
from kinetrace.evaluate.sets3d import read_set
from kinetrace.formats.capture import capture_npz


@pytest.fixture(scope="module")
def human(tmp_path_factory):
    folder = tmp_path_factory.mktemp("h36m")
    datasets3d.write_videopose(
        folder, {"S9": {"Posing": datasets3d.crossing_motion(10), "Eating 1": datasets3d.crossing_motion(30, 1)}}, True
    )
    return folder


@pytest.fixture
def measured(human, tmp_path):
    """Of saved results that are some function of the truth."""

    def measure(change, folder=human, **more):
        arrays = {s.name: change(s.positions.astype(float), s) for s in read_set(folder, "test")}
        np.savez(tmp_path / "results.npz", **{n: a for n, a in arrays.items() if a is not None}, **more)
        return evaluate_3d(folder, tmp_path / "results.npz")

    return measure


def relative(positions):
    return positions - positions[:, :1]


def capture_of(people, cameras, sources):
    """In a world of its own, a turn and a step from that of these (T, 17, 3) people and cameras."""
    turn, step = Rotation.from_euler("xz", [90, 30], degrees=True).as_matrix(), np.array([1.0, 2, 3])
    frames, persons = np.arange(len(people[0])), []
    moved = [
        replace(c, rotation=c.rotation @ turn.T, translation=c.translation - c.rotation @ turn.T @ step)
        for c in cameras
    ]
    for number, world in enumerate(people, start=1):
        joints = dict(zip(H36M.joints, (world @ turn.T + step).swapaxes(0, 1), strict=True))
        sure = np.ones(world.shape[:2])
        views = tuple(Keypoints(H36M, frames, frames / 30, c.project(world), sure, sure[:, 0]) for c in cameras)
        persons.append(Person(number, views, Motion.from_joints(joints, frames, frames / 30)))
    views = tuple(View(source, "video", "", frames, frames / 30, c) for source, c in zip(sources, moved, strict=True))
    return kinetrace.Capture(views, tuple(persons))


def saved(capture, folder):
    folder.mkdir(parents=True)
    capture_npz.write(capture, folder / "capture.npz")


def test_each_alignment_removes_what_it_says_and_no_more(measured):
    shifted = measured(lambda truth, _: truth + np.array([0.03, 0, 0.04])).metrics
    assert [shifted[name] for name in ("mpjpe_mm", "position_mm", "absolute_mpjpe_mm")] == pytest.approx(
        [0, 50, 50], abs=0.01
    )
    scaled = measured(lambda truth, _: 1.2 * relative(truth))
    size = 1000 * np.linalg.norm(datasets3d.STANDING - datasets3d.STANDING[0], axis=1).mean()
    assert scaled.metrics["mpjpe_mm"] == pytest.approx(0.2 * size, rel=0.01) and "position_mm" not in scaled.metrics
    assert [scaled.metrics[name] for name in ("n_mpjpe_mm", "bone_angle_deg")] == pytest.approx([0, 0], abs=0.01)
    turned = measured(lambda truth, _: relative(truth) @ Rotation.from_euler("z", 20, degrees=True).as_matrix()).metrics
    assert turned["n_mpjpe_mm"] > 100 and 15 < turned["bone_angle_deg"] <= 20
    assert [turned[name] for name in ("pa_mpjpe_mm", "joint_angle_deg")] == pytest.approx([0, 0], abs=0.01)
    assert scaled.joints == H36M.joints and set(scaled.methods) == set(scaled.metrics)


def test_one_joints_error_shows_in_its_row_and_actions_weigh_alike(measured):
    def wrist_off(truth, sequence):
        if sequence.action == "Posing":
            truth[:, 13, 0] += 0.102 + 0.002 * np.arange(10) ** 2
        return truth

    result = measured(wrist_off)
    offsets = 102 + 2 * np.arange(10) ** 2
    wrist, posing = result.per_joint["left_wrist"], result.per_action["Posing"]
    assert posing["mpjpe_mm"] == pytest.approx(offsets.mean() / 17, abs=0.01)
    assert result.metrics["mpjpe_mm"] == pytest.approx(posing["mpjpe_mm"] / 2, abs=0.01)
    assert [2 * wrist[name] for name in ("mpjve_mm", "acceleration_mm")] == pytest.approx([18, 4], abs=0.01)
    assert posing["pck3d"] == pytest.approx(100 * (1 - np.mean(offsets >= 150) / 17))
    assert result.per_joint["right_wrist"]["auc3d"] == pytest.approx(100 * 30 / 31)
    assert result.per_joint["left_elbow"]["joint_angle_deg"] > 5 > result.per_joint["right_elbow"]["joint_angle_deg"]


def test_leaving_out_frames_or_sequences_wins_nothing(measured):
    def every_other(truth, _):
        truth[1::2] = np.nan
        return truth

    halved = measured(every_other).metrics
    assert halved["coverage"] == pytest.approx(50) == halved["pck3d"] and halved["mpjpe_mm"] > 3
    partial = measured(lambda truth, sequence: truth if sequence.action == "Posing" else None)
    eating = partial.per_action["Eating"]
    assert (eating["pck3d"], eating["bone_angle_deg"]) == (0, pytest.approx(90)) and eating["pa_mpjpe_mm"] > 350
    assert partial.size == {"sequences": 8, "frames": 160} and "4 sequence(s) have no prediction" in str(partial.notes)


def test_results_with_other_joints_are_scored_on_those_shared(measured):
    order = H36M.indices(reversed(LIMB_JOINTS))
    result = measured(lambda truth, _: truth[:, order], joints=LIMB_JOINTS[::-1])
    assert set(result.joints) == set(LIMB_JOINTS) and result.metrics["mpjpe_mm"] < 0.01
    assert "middle of the hips" in result.methods["mpjpe_mm"] and "no pelvis, spine" in str(result.notes)
    path = measured(lambda truth, _: truth[:, :1] + np.array([0, 0, 0.2]), joints=["pelvis"])
    assert path.metrics == pytest.approx({"position_mm": 200, "coverage": 100}, abs=0.01)


@pytest.mark.parametrize(
    ("change", "more", "cause"),
    [
        (lambda truth, _: 1000 * truth, {}, "Save it in metres"),
        (lambda truth, _: truth[:5], {}, r"has the shape \(5, 17, 3\), and must have \(10, 17, 3\)"),
        (lambda truth, _: truth[:, :14], {}, "add an array `joints`"),
        (lambda truth, _: truth[:, :3], {"joints": ["a", "b", "c"]}, "must share three"),
        (lambda truth, _: None, {"other": [1]}, "is named for a sequence of this split"),
        (lambda truth, _: truth.astype(str), {}, "cannot be read as arrays"),
    ],
)
def test_results_that_do_not_fit_are_refused(measured, change, more, cause):
    with pytest.raises(InputError, match=cause):
        measured(change, **more)


def test_mpve_is_relative_to_each_sides_pelvis(human, tmp_path):
    sequences = read_set(human, "test")
    meshes = {s.name: s.positions[:, :, None].repeat(3, 2).reshape(len(s), -1, 3) for s in sequences}
    np.savez(tmp_path / "true.npz", **meshes)
    np.savez(tmp_path / "joints.npz", **{s.name: s.positions + 1 for s in sequences})
    np.savez(tmp_path / "ours.npz", **{name: mesh + np.array([1, 1.012, 1]) for name, mesh in meshes.items()})
    result = evaluate_3d(
        human, tmp_path / "joints.npz", vertices=tmp_path / "ours.npz", true_vertices=tmp_path / "true.npz"
    )
    assert result.metrics["mpve_mm"] == pytest.approx(12, abs=0.01) and "mpve_mm" not in result.per_joint["pelvis"]


def test_3dhp_takes_its_own_order_and_only_the_valid_frames(tmp_path, measured):
    datasets3d.write_3dhp_test(tmp_path / "set", datasets3d.crossing_motion(4), [0, 1, 1, 1], [0, 1, 3, 3])

    def spine_off(truth, _):
        truth[:, 7, 0] += 0.17
        return truth[1:, datasets3d.MPI_3DHP_ORDER]

    result = measured(spine_off, tmp_path / "set")
    assert (result.metrics["mpjpe_mm"], result.metrics["pck3d"]) == (pytest.approx(10, abs=0.01), 100)
    assert list(result.per_action) == ["sitting", "standing"] and "of 14 joints" in result.methods["pck3d"]


def test_mupots_matches_people_in_2d_and_gives_bones_their_true_lengths(tmp_path):
    people = np.array([datasets3d.crossing_motion(6, 0, (0, -0.8)), datasets3d.crossing_motion(6, 1, (0, 0.8))])
    camera = datasets3d.write_mupots(tmp_path, {"TS1": people, "TS2": people[:1, :2]})
    found = (
        1.5 * datasets3d.local(camera, people)[:, :, datasets3d.MPI_3DHP_ORDER]
    )  # the same in the picture, and half as big again
    found[:, 3:], found[0, 0] = found[::-1, 3:].copy(), np.nan
    np.savez(tmp_path / "results.npz", TS1=found)
    result = evaluate_3d(tmp_path, tmp_path / "results.npz")
    first = result.per_action["TS1"]
    assert (first["pck3d"], first["matched_pck3d"]) == (pytest.approx(100 * 11 / 12), 100) and first["mpjpe_mm"] > 200
    assert result.metrics["pck3d"] == pytest.approx(first["pck3d"] / 2) and len(result.ground_truth) == 2


def test_panoptic_in_the_sets_world_has_voxelposes_ap(tmp_path):
    first, second = datasets3d.crossing_motion(13, 0, (0, -1)), datasets3d.crossing_motion(13, 1, (0, 1))
    first[:, 3] = np.nan
    people = datasets3d.write_panoptic(tmp_path, "160906_band4", [first, second])
    found = np.nan_to_num([people[1] + [0.06, 0, 0], people[1] + [3, 0, 0], people[0] + [0.01, 0, 0]])
    np.savez(
        tmp_path / "r.npz", **{"160906_band4": found, "160906_band4.scores": np.outer([0.5, 0.7, 0.9], np.ones(13))}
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


def test_captures_are_brought_into_the_cameras_axes(human, tmp_path):
    rig, world = [datasets3d.ring_camera(number) for number in range(4)], datasets3d.crossing_motion(30, 1)
    saved(capture_of([world, world + 1], rig[2:3], ["a.mp4"]), tmp_path / "run" / "S9" / "Videos" / "Eating 1.58860488")
    one = evaluate_3d(human, tmp_path / "run").per_action["Eating"]
    assert one["pck3d"] == pytest.approx(25) == one["coverage"]
    sources = [f"Eating 1.{view}.mp4" for view in datasets3d.VIEWS[2:]]
    saved(capture_of([world], rig[2:], sources), tmp_path / "fused" / "S9_Eating_1")
    assert evaluate_3d(human, tmp_path / "fused").per_action["Eating"]["absolute_mpjpe_mm"] < 0.01

    (tables := tmp_path / "tables" / "S9_Eating_1").mkdir(parents=True)
    header = ",".join(["frame", *(f"{joint}_{axis}_m" for joint in H36M.joints for axis in "xyz")])
    rows = np.column_stack([np.arange(30), world.reshape(30, -1)])
    np.savetxt(tables / "joints3d.csv", rows, "%.4f", ",", header=header, comments="")
    table = evaluate_3d(human, tables.parent)
    assert list(table.metrics) == ["pa_mpjpe_mm", "joint_angle_deg", "coverage"]
    assert table.per_action["Eating"]["pa_mpjpe_mm"] < 0.2


def test_a_lifter_is_measured_from_true_2d_noisy_2d_or_detections(human, tmp_path):
    clean, noisy, again = (evaluate_3d(human, noise=noise) for noise in (0, 20, 20))
    assert clean.metrics["pa_mpjpe_mm"] < noisy.metrics["pa_mpjpe_mm"] < 150 and noisy == again
    assert "true 2D" in clean.ground_truth[0] and set(clean.joints) < set(BODY.joints)
    takes = {"Posing": [], "Eating 1": []}
    for sequence in read_set(human, "test"):
        takes[sequence.take[3:].replace("_", " ")].append(np.concatenate([sequence.pixels, sequence.pixels[:1]]))
    np.savez(tmp_path / "2d.npz", positions_2d={"S9": takes}, metadata={"layout_name": "h36m"})
    detected = evaluate_3d(human, detections=tmp_path / "2d.npz")
    assert detected.metrics == pytest.approx(clean.metrics) and "true 2D" not in str(detected.ground_truth)


def test_the_whole_product_is_run_on_a_set_with_no_2d_truth(walking_clip, tmp_path):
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


def test_the_command_prints_a_table_or_one_object(command, human, tmp_path):
    np.savez(tmp_path / "r.npz", **{s.name: s.positions + 0.1 for s in read_set(human, "test")})
    result = json.loads(command("eval", "3d", human, tmp_path / "r.npz", "--json").stdout)
    assert result["dataset"] == "Human3.6M" and result["metrics"]["position_mm"] == pytest.approx(173.2, abs=0.1)
    table = command("eval", "3d", human, tmp_path / "r.npz").stdout
    assert all(words in table for words in ("Joints (17)", "173.2  of the pelvis", "\nleft_wrist ", "\nEating "))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"results": "r.npz", "noise": 2}, "--noise cannot be used with saved results"),
        ({"quality": "best", "detections": "d.npz"}, "--detections cannot be used with the set's videos"),
        ({"noise": -1}, "--noise is in pixels"),
        ({"vertices": "v.npz"}, "MPVE needs all of"),
        ({"videos": True}, "has no video of S9_Posing"),
        ({"results": "gone.npz"}, "No such file"),
        ({"name": "imagenet"}, "--set is one of"),
    ],
)
def test_options_that_cannot_work_are_refused(human, options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate_3d(human, **options)
