"""`evaluate_2d`, on small generated datasets."""

import json
import shutil

import cv2
import numpy as np
import pytest
from scipy.io import savemat
from support.formats.datasets2d import (
    coco_keypoints,
    coco_labels,
    coco_result,
    standing_keypoints,
    write_document,
    write_lsp,
    write_tracks,
)

import kinetrace
from benchmarks.evaluation import motmetrics_metrics, perturbed_results, pycocotools_metrics
from kinetrace import InputError, evaluate_2d
from kinetrace.core.geometry import box_around_keypoints
from kinetrace.core.skeleton import COCO_JOINTS, LIMB_JOINTS
from kinetrace.evaluate.sets2d import aic, flic, jhmdb, lsp, mpii, posetrack, read_set


@pytest.mark.parametrize("boxes", [True, False])
def test_ap_matches_pycocotools(tmp_path, boxes):
    rng, people = np.random.default_rng(boxes), []
    for _ in range(120):
        points = standing_keypoints(COCO_JOINTS, rng.uniform(0, 200)) * (size := rng.uniform(0.2, 2))
        flags = 2 * (rng.random(17) < rng.choice([0, 0.5, 1]))
        fields = {
            "keypoints": coco_keypoints(points * (flags[:, None] > 0), flags),
            "num_keypoints": int(flags.sum() // 2),
        }
        people.append(
            (int(rng.integers(30)), points, fields | {"area": 6000 * size**2, "iscrowd": int(rng.random() < 0.1)})
        )
    document = coco_labels(COCO_JOINTS, [{"id": int(n), "file_name": f"{n}.jpg"} for n in rng.permutation(32)], people)
    labels = write_document(tmp_path / "annotations" / "person_keypoints_val2017.json", document)
    results = [{k: v for k, v in r.items() if boxes or k != "bbox"} for r in perturbed_results(document, rng)]
    file = write_document(tmp_path / "results.json", results)
    expected_metrics, actual = pycocotools_metrics(labels, file), evaluate_2d(tmp_path, file).metrics
    expected_metrics = {name: value for name, value in expected_metrics.items() if boxes or "box" not in name}
    assert 10 < expected_metrics["ap"] < 90 and {name: actual[name] for name in expected_metrics} == pytest.approx(
        expected_metrics, abs=1e-9
    )


@pytest.mark.filterwarnings("ignore:Operation with tuple")  # motmetrics warns with pandas 3.
@pytest.mark.parametrize("seed", range(3))
def test_mota_and_idf1_match_motmetrics(tmp_path, seed):
    rng, true, predicted = np.random.default_rng(seed), [], []
    positions, ids = rng.uniform(0, 90, (6, 2)), np.arange(6)
    for frame in range(1, 31):
        positions, ids = positions + rng.normal(0, 4, (6, 2)), rng.permutation(9)[:6] if frame % 9 == 0 else ids
        true += [(frame, n, *positions[n], 40, 90, 1, -1, -1, -1) for n in range(6) if rng.random() < 0.9]
        detected = positions + rng.normal(0, 5, (6, 2))
        predicted += [(frame, ids[n], *detected[n], 40, 90, -1, -1, -1, -1) for n in range(6) if rng.random() < 0.85]
    for clip, skipped in (("street", 0), ("square", 40)):
        write_tracks(tmp_path / clip / "gt" / "gt.txt", true)
        write_tracks(tmp_path / "results" / f"{clip}.txt", predicted[skipped:])
    expected_metrics = motmetrics_metrics(tmp_path, tmp_path / "results")
    actual = evaluate_2d(tmp_path, tmp_path / "results")
    assert expected_metrics["switches"] > 3 and {
        name: actual.metrics[name] for name in expected_metrics
    } == pytest.approx(expected_metrics)
    assert actual.per_action["square"]["misses"] > actual.per_action["street"]["misses"]


def test_mot17_drops_predictions_of_distractors_and_the_tallest_rule_keeps_one_box(tmp_path):
    person, short, reflection, car = ((x, 0, 40, height) for x, height in ((0, 90), (100, 50), (200, 99), (300, 20)))
    labels = [(1, 1, *person, 1, 1, 1), (1, 2, *short, 1, 1, 1), (1, 3, *reflection, 0, 12, 1), (1, 4, *car, 0, 3, 1)]
    write_tracks(tmp_path / "train" / "MOT17-02" / "gt" / "gt.txt", labels)
    rows = [
        ("frame", "id", "x", "y", "w", "h", "score"),
        (1, 1, *person, 0.8),
        (1, 2, *reflection, 0.9),
        (1, 3, *car, 0.9),
    ]
    metrics = evaluate_2d(tmp_path, write_tracks(tmp_path / "r.txt", rows)).metrics
    assert (metrics["misses"], metrics["false_positives"], metrics["tallest_box_ap"]) == (1, 1, pytest.approx(100))
    assert metrics["box_ap"] == pytest.approx(25, abs=0.3)
    assert evaluate_2d(tmp_path, write_tracks(tmp_path / "r.txt", [row[::-1] for row in rows])).metrics == metrics
    assert evaluate_2d(tmp_path, write_document(tmp_path / "r.txt", "")).metrics["mota"] == 0
    for rows, cause in (
        ([(0, 1, *car)], "line 1: a row needs"),
        ([(2, 1, *car)], "no frame 2"),
        ([(1, 1, *car)] * 2, "both"),
    ):
        with pytest.raises(InputError, match=cause):
            evaluate_2d(tmp_path, write_tracks(tmp_path / "r.txt", rows))


def test_pck_pcp_and_pixel_error_follow_their_definitions(tmp_path):
    true = standing_keypoints(lsp.JOINTS)
    write_lsp(tmp_path, [true] * 2)
    # The torso is 55 px long, and the forearm 22 px.
    predicted = true + np.outer(np.equal(lsp.JOINTS, "left_wrist"), [12, 9])
    results = write_document(
        tmp_path / "r.json",
        [coco_result("im0001.jpg", predicted), coco_result(1, true / 9, 0.9), coco_result(99, true)],
    )
    evaluation = evaluate_2d(tmp_path, results, split="train")
    wrist, diagonal = evaluation.per_joint["left_wrist"], np.linalg.norm(np.ptp(true, axis=0))
    assert [wrist[name] for name in ("pck_torso", "pck_box", "pcp", "pcp_loose", "auc")] == [0, 50, 0, 50, 0]
    assert wrist["error_px"] == pytest.approx((15 + diagonal) / 2)
    expected = {"pck_torso": 100 * 13 / 28, "auc": 100 * 13 / 28, "pcp": 45, "coverage": 50}
    assert {name: evaluation.metrics[name] for name in expected} == pytest.approx(expected)
    assert not evaluation.ground_truth and "Ignored 1 result for images" in str(evaluation.notes)
    assert evaluate_2d(tmp_path, write_document(results, []), split="train").metrics["pck_torso"] == 0


def test_a_model_with_other_joints_is_scored_on_the_shared_joints_with_a_note(tmp_path):
    write_lsp(tmp_path, [standing_keypoints(lsp.JOINTS)])
    evaluation = evaluate_2d(
        tmp_path, write_document(tmp_path / "r.json", [coco_result(1, standing_keypoints(COCO_JOINTS))]), split="train"
    )
    assert set(evaluation.joints) == set(LIMB_JOINTS) and evaluation.metrics["pck_torso"] == 100
    assert "no neck, head_top" in evaluation.notes[0]


def test_mpii_is_read_in_each_of_its_layouts(tmp_path):
    true = np.array([standing_keypoints(mpii.JOINTS), standing_keypoints(mpii.JOINTS, 300)])
    heads = np.array([[[0, 0], [30, 40]]] * 2)
    missing = np.eye(2, 16)
    people = [
        {"image": "a.jpg", "joints": p.tolist(), "joints_vis": (1 - m).tolist()}
        for p, m in zip(true, missing, strict=True)
    ]
    write_document(tmp_path / "annot" / "valid.json", people)
    arrays = {
        "pos_gt_src": true.transpose(1, 2, 0),
        "jnt_missing": missing.T,
        "headboxes_src": heads.transpose(1, 2, 0),
    }
    savemat(tmp_path / "annot" / "gt_valid.mat", arrays)

    def structs(rows):
        return np.array([tuple(row.values()) for row in rows], [(name, object) for name in rows[0]])

    joints = [[{"id": n, "x": x, "y": y} for n, (x, y) in enumerate(p) if n != skip] for skip, p in enumerate(true)]
    rects = [{"x1": 0, "y1": 0, "x2": 30, "y2": 40, "annopoints": {"point": structs(j)}} for j in joints]
    images = [
        {"image": {"name": "a.jpg"}, "annorect": structs(rects)},
        {"image": {"name": "b.jpg"}, "annorect": {"scale": 1}},
    ]
    savemat(tmp_path / "mpii_human_pose_v1_u12_1.mat", {"RELEASE": {"annolist": structs(images)}})

    predicted = true + np.array([[[14.5, 0]], [[15.5, 0]]])  # Half the head size is 15 px.
    savemat(tmp_path / "preds.mat", {"preds": predicted})
    json_results = write_document(tmp_path / "out" / "r.json", [coco_result("a", points) for points in predicted[::-1]])
    for labels, split in ((tmp_path, None), (tmp_path / "annot" / "gt_valid.mat", None), (tmp_path, "all")):
        evaluation = evaluate_2d(labels, tmp_path / "preds.mat", split=split)
        assert (evaluation.metrics["pckh"], len(evaluation.joints)) == (50, 14)
        assert evaluation.metrics["auc"] == pytest.approx(50 * 2 / 51)
    evaluation = evaluate_2d(tmp_path, json_results)
    assert evaluation.metrics["pckh"] == 50 and "overlap" in evaluation.ground_truth[0]


def test_crowdpose_is_split_by_crowding_and_takes_its_area_from_the_box(tmp_path):
    joints = (*LIMB_JOINTS, "head", "neck")
    images = [{"id": n, "file_name": f"{n}.jpg", "crowdIndex": index} for n, index in enumerate((0.1, 0.9))]
    true = standing_keypoints(joints)
    write_document(
        tmp_path / "json" / "crowdpose_test.json", coco_labels(joints, images, [(0, true, {}), (1, true, {})])
    )
    sigmas = np.repeat([0.079, 0.072, 0.062, 0.107, 0.087, 0.089, 0.079], 2)
    oks_072 = true + np.outer(np.sqrt(-np.log(0.72) * 2 * 0.53 * np.ptp(true, axis=0).prod()) * 2 * sigmas, [1, 0])
    actions = evaluate_2d(
        tmp_path, write_document(tmp_path / "out" / "r.json", [coco_result(0, true), coco_result(1, oks_072)])
    ).per_action
    assert (actions["easy"]["ap"], actions["hard"]["ap"]) == pytest.approx((100, 50))


def test_aic_scores_visible_joints_and_counts_extra_people(tmp_path):
    true, flags = standing_keypoints(aic.JOINTS), [2, 3, *[1] * 12]
    entry = {"image_id": "ab", "keypoint_annotations": {"human1": coco_keypoints(true, flags)}}
    write_document(
        tmp_path / "keypoint_validation_annotations.json", [entry | {"human_annotations": {"human1": [0, 0, 99, 99]}}]
    )
    true[:2] += 50
    poses = {"human1": coco_keypoints(true), "human2": coco_keypoints(true + 400)}
    results = write_document(tmp_path / "out" / "r.json", [entry | {"keypoint_annotations": poses}])
    assert evaluate_2d(tmp_path, results).metrics["ap"] == 50


def test_posetrack_scores_each_joint_and_skips_ignored_regions(tmp_path):
    names = [joint.replace("neck", "head_bottom") for joint in posetrack.JOINTS]
    region = {"ignore_regions_x": [[600, 900, 900, 600]], "ignore_regions_y": [[0, 0, 300, 300]]}
    images = [{"id": n, "file_name": f"images/val/clip/{n:06d}.jpg", **region} for n in range(6)]
    true = standing_keypoints(posetrack.JOINTS)
    people = [(n, true, {"track_id": 0, "bbox_head": [0, 0, 30, 40]}) for n in range(5)]
    write_document(tmp_path / "annotations" / "val" / "clip.json", coco_labels(names, images, people))
    predicted = true + np.outer(np.equal(posetrack.JOINTS, "nose"), [16, 0])
    results = [coco_result(n, predicted, track_id=n // 2 % 2, scores=[0.5] * 17) for n in range(6)]
    results += [coco_result(0, standing_keypoints(posetrack.JOINTS, 650), track_id=9, scores=[0.9] * 17)]
    evaluation = evaluate_2d(tmp_path, write_document(tmp_path / "out" / "clip.json", {"annotations": results}).parent)
    assert [evaluation.per_joint[joint][name] for joint in ("neck", "nose") for name in ("ap", "mota")] == [
        100,
        75,
        0,
        -100,
    ]
    assert evaluation.metrics["ap"] == pytest.approx(100 * 14 / 15) and len(evaluation.joints) == 15


def test_flic_penn_action_and_jhmdb_are_read_with_their_splits(tmp_path):
    coords = np.full((2, 29), np.nan)
    coords[:, [0, 1, 2, 3, 4, 5, 6, 9, 12, 13, 16]] = standing_keypoints(flic.JOINTS).T
    fields = [(name, object) for name in ("filepath", "coords", "istest", "istrain")]
    savemat(
        tmp_path / "examples.mat", {"examples": np.array([("a.jpg", coords, 0, 1), ("b.jpg", coords, 1, 0)], fields)}
    )
    flic_set, _ = read_set(tmp_path / "examples.mat")
    assert [image.file for image in flic_set.images] == ["b.jpg"]
    np.testing.assert_array_equal(flic_set.labels.points[0], standing_keypoints(flic.JOINTS))

    (tmp_path / "labels").mkdir()
    x, visible = np.arange(26.0).reshape(2, 13), 1 - np.eye(2, 13)
    for name, train in (("0001", 1), ("0002", -1)):
        clip = {"x": x, "y": x + 1, "visibility": visible, "bbox": [[1, 2, 5, 9]], "action": "squat", "train": train}
        savemat(tmp_path / "labels" / f"{name}.mat", clip)
    penn, _ = read_set(tmp_path, name="penn")
    assert [(p.file, p.action) for p in penn.images] == [(f"0002/00000{n}.jpg", "squat") for n in "12"]
    assert penn.labels.boxes[1].tolist() == [1, 2, 4, 7] and penn.labels.joints[1] == "right_shoulder"
    np.testing.assert_array_equal(penn.labels.points[:, 1], [[1, 2], [np.nan] * 2])

    write_document(tmp_path / "sub_splits" / "kick_ball_test_split1.txt", "one.avi 1\r\nt(w)o@.avi 2\r\n")
    (tmp_path / "joint_positions" / "kick_ball" / "t(w)o@").mkdir(parents=True)
    clip = np.array([standing_keypoints(jhmdb.JOINTS, x) for x in range(3)])
    savemat(tmp_path / "joint_positions" / "kick_ball" / "t(w)o@" / "joint_positions.mat", {"pos_img": clip.T})
    jhmdb_set, _ = read_set(tmp_path, name="jhmdb")
    assert (jhmdb_set.images[2].file, jhmdb_set.images[2].action) == ("kick_ball/t(w)o@/00003.png", "kick_ball")
    np.testing.assert_array_equal(jhmdb_set.labels.points, clip)
    with pytest.raises(InputError, match="files of flic and penn and jhmdb"):
        read_set(tmp_path)


@pytest.fixture(scope="module")
def photo_dataset(walking, tmp_path_factory):
    """A dataset of one photo, labelled with kinetrace's own keypoints, and the capture of that photo."""
    folder = tmp_path_factory.mktemp("photos")
    (folder / "val2017").mkdir()
    cv2.imwrite(str(photo := folder / "val2017" / "000000000042.png"), walking[10][..., ::-1])
    capture = kinetrace.capture(photo)
    keypoints = capture.people[0].keypoints
    people = [(42, keypoints.points[0, keypoints.skeleton.indices(COCO_JOINTS)].astype(float), {})]
    labels = coco_labels(COCO_JOINTS, [{"id": 42, "file_name": photo.name}], people)
    write_document(folder / "annotations" / "person_keypoints_val2017.json", labels)
    return folder, capture


def test_a_model_and_each_of_its_saved_files_get_the_same_score(photo_dataset, tmp_path):
    folder, capture = photo_dataset
    evaluation = evaluate_2d(folder)
    assert evaluation.metrics["ap"] == pytest.approx(100) and evaluation.metrics["error_px"] < 0.01
    capture.export(saved := tmp_path / "000000000042", ["csv", "coco"])
    for name in ("capture.npz", "keypoints2d.csv", "coco_results.json"):
        assert evaluate_2d(folder, saved / name).metrics["error_px"] < 0.01
        assert evaluate_2d(folder, tmp_path).metrics["error_px"] < 0.01
        (saved / name).unlink()


def test_the_use_of_true_boxes_is_reported(photo_dataset):
    evaluation = evaluate_2d(photo_dataset[0], true_boxes=True)
    assert evaluation.metrics["pck_box"] == 100 and "box_ap" not in evaluation.metrics
    assert "labelled box" in evaluation.ground_truth[0]
    with pytest.raises(InputError, match="`detector` cannot be used with `true_boxes`"):
        evaluate_2d(photo_dataset[0], true_boxes=True, detector="a.onnx")


def test_a_clip_is_tracked_and_its_saved_capture_gets_the_same_score(walking, tmp_path):
    (frames := tmp_path / "set" / "street" / "img1").mkdir(parents=True)
    for number, image in enumerate(walking[:10], start=1):
        cv2.imwrite(str(frames / f"{number:06d}.jpg"), image[..., ::-1])
    capture = kinetrace.capture(frames, fps=25)
    corners = np.array([box_around_keypoints(points) for points in capture.people[0].keypoints.points])
    boxes = np.hstack([corners[:, :2] + 1, corners[:, 2:] - corners[:, :2]])
    write_tracks(frames.parent / "gt" / "gt.txt", [(n, 1, *box, 1, -1, -1, -1) for n, box in enumerate(boxes, start=1)])
    capture.export(tmp_path / "out" / "street" / "img1", ["csv"])
    for results in (None, tmp_path / "out"):
        metrics = evaluate_2d(tmp_path / "set", results).metrics
        assert metrics["mota"] == metrics["idf1"] == 100 and metrics["box_ap"] > 99


def test_the_command_prints_json_or_exits_with_status_2(command, photo_dataset, tmp_path):
    labels = shutil.copytree(photo_dataset[0] / "annotations", tmp_path / "a" / "b" / "annotations")
    results = write_document(tmp_path / "r.json", [{"image_id": 42, "bbox": [0, 0, 9, 9], "score": 1}])
    evaluation = json.loads(command("eval", "2d", labels, results, "--json").stdout)
    assert evaluation["metrics"]["box_ap"] == 0 and evaluation["joints"] == [] and "ap" not in evaluation["metrics"]
    process = command("eval", "2d", labels)
    assert process.returncode == 2 and "1 of COCO's 1 images were not found" in process.stderr and not process.stdout


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[{", "not valid JSON"),
        ('{"a": 1}', "cannot be read as results"),
        ('[{"image_id": 7, "keypoints": []}]', "none of its images, such as 7"),
        ('[{"image_id": 42, "keypoints": [1, 2, 3]}]', "1 keypoints"),
        ('[{"image_id": 42}]', 'needs "keypoints" or "bbox"'),
        ('[{"image_id": 42, "bbox": [1, 2, 3, 4], "score": null}]', "a score is not a number"),
    ],
)
def test_invalid_results_are_rejected(photo_dataset, tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        evaluate_2d(photo_dataset[0], write_document(tmp_path / "r.json", text))
