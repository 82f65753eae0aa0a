"""Fuzz samples of the evaluation datasets, saved results and training labels."""

import json
from functools import partial

import numpy as np
import pytest
from scipy.io import savemat
from support.formats import datasets3d
from support.formats.datasets2d import (
    coco_keypoints,
    coco_labels,
    coco_result,
    standing_keypoints,
    write_lsp,
    write_tracks,
)
from support.training.puppets import write_puppets

import kinetrace
from fuzzing.sample import Sample, list_files, write_texts
from kinetrace.core.skeleton import BODY, COCO_JOINTS, LIMB_JOINTS
from kinetrace.evaluate import saved_results2d, sets2d, sets3d
from kinetrace.evaluate.saved_results3d import SavedArrays
from kinetrace.evaluate.sets2d import aic, flic, jhmdb, lsp, mpii, penn_action, posetrack
from kinetrace.evaluate.sets3d import totalcapture
from kinetrace.train.pose2d.labels import read_labels

_IMAGES = [{"id": n, "file_name": f"images/val/clip/{n + 1:06d}.jpg", "crowdIndex": n / 2} for n in range(2)]
_SHANK_M = 0.44  # of `datasets3d.STANDING`
_HUMANEVA_ORDER = [0, 8, 11, 12, 13, 14, 15, 16, 4, 5, 6, 1, 2, 3, 10]  # its joints' indices in `H36M`


def _write_json(folder, name, document):
    return write_texts(folder, {name: json.dumps(document)})[0]


def _like_coco(name, joints, folder):
    fields = {"track_id": 0, "bbox_head": [0, 0, 30, 40]}
    images = [image if "crowd" in name else {key: image[key] for key in ("id", "file_name")} for image in _IMAGES]
    _write_json(folder, name, coco_labels(joints, images, [(n, standing_keypoints(joints), fields) for n in range(2)]))
    return [coco_result(n, standing_keypoints(joints), track_id=1) for n in range(2)]


def _aic(folder):
    entry = {"image_id": "ab", "keypoint_annotations": {"human1": coco_keypoints(standing_keypoints(aic.JOINTS))}}
    _write_json(
        folder, "keypoint_validation_annotations.json", [entry | {"human_annotations": {"human1": [0, 0, 99, 99]}}]
    )
    return [entry]


def _mpii(folder):
    points = np.array([standing_keypoints(mpii.JOINTS, x) for x in (0, 90)])
    _write_json(
        folder, "annot/valid.json", [{"image": "a.jpg", "joints": p.tolist(), "joints_vis": [1] * 16} for p in points]
    )
    heads = np.array([[[0.0, 0], [0, 0]], [[30, 30], [40, 40]]])
    arrays = {"pos_gt_src": points.transpose(1, 2, 0), "jnt_missing": np.zeros((16, 2)), "headboxes_src": heads}
    savemat(folder / "annot" / "gt_valid.mat", arrays, do_compression=True)
    return [coco_result("a", points) for points in points]


def _lsp(folder):
    write_lsp(folder, [standing_keypoints(lsp.JOINTS)] * 2)
    return [coco_result(1, standing_keypoints(lsp.JOINTS))]


def _flic(folder):
    coords, fields = np.resize(standing_keypoints(flic.JOINTS), (29, 2)).T, ("filepath", "coords", "istest", "istrain")
    rows = [(name, coords, 1, 0) for name in ("a.jpg", "b.jpg")]
    savemat(folder / "examples.mat", {"examples": np.array(rows, [(name, object) for name in fields])})
    return [coco_result("a", standing_keypoints(flic.JOINTS))]


def _penn(folder):
    x, y = np.array([standing_keypoints(penn_action.JOINTS)] * 2).transpose(2, 0, 1)
    clip = {"x": x, "y": y, "visibility": np.ones((2, 13)), "bbox": [[1, 2, 50, 90]], "action": "squat", "train": -1}
    (folder / "labels").mkdir()
    savemat(folder / "labels" / "0001.mat", clip)
    return [coco_result("0001/000001.jpg", standing_keypoints(COCO_JOINTS))]


def _jhmdb(folder):
    write_texts(folder, {"sub_splits/kick_test_split1.txt": "one.avi 1\ntwo.avi 2\n"})
    (clip := folder / "joint_positions" / "kick" / "two").mkdir(parents=True)
    savemat(clip / "joint_positions.mat", {"pos_img": np.array([standing_keypoints(jhmdb.JOINTS)] * 2).T})
    return [coco_result("kick/two/00001.png", standing_keypoints(jhmdb.JOINTS))]


def _set_2d(write, label_count, folder, split=None):
    (labels := folder / "set").mkdir()
    results = write(labels)
    path = results if not isinstance(results, list) else _write_json(folder, "results.json", results)

    def read():
        dataset, _ = sets2d.read_set(labels, split)
        return dataset, saved_results2d.read_results(path, dataset)

    def check(loaded):
        dataset, _ = loaded
        assert len(dataset.labels.points) == label_count
        if dataset.labels.joints:
            shoulder = dataset.labels.points[0, dataset.labels.joints.index("left_shoulder")]
            np.testing.assert_allclose(shoulder, standing_keypoints(["left_shoulder"])[0])
        else:
            np.testing.assert_allclose(dataset.labels.boxes[0], [50.5, 10.25, 40, 90])
        assert max(evaluate(None).metrics.values()) > 0  # the results were read, and some match the labels

    def evaluate(_):
        return kinetrace.evaluate_2d(labels, path, split=split)

    return Sample(list_files(folder), read, check, evaluate)


def _mot(folder):
    rows = [(frame, n, 50.5 * n, 10.25, 40, 90, 1, 1, 1) for frame in (1, 2, 3) for n in (1, 2)]
    write_tracks(folder / "street" / "gt" / "gt.txt", rows)
    write_texts(folder, {"street/seqinfo.ini": "[Sequence]\nname=street\nframeRate=30\nseqLength=4\n"})
    return write_tracks(folder.parent / "street.txt", [(*row[:7], -1, -1, -1) for row in rows])


def _arrays_2d(name, folder):
    _mpii(folder)
    points = np.array([standing_keypoints(mpii.JOINTS, x) for x in (0, 90)])
    path = folder.parent / name
    savemat(path, {"preds": points}) if path.suffix == ".mat" else np.save(path, points)
    return path


def _set_3d(write, sequence_count, folder, split="test", shank_m=_SHANK_M):
    (labels := folder / "set").mkdir()
    write(labels)
    path, protocol = folder / "results.npz", sets3d.find_protocol(labels)
    first = sets3d.read_set(labels, split)[0]
    name, positions = (first.shot, first.positions[None]) if protocol.multi_person else (first.name, first.positions)
    np.savez(path, joints=first.skeleton.joints, **{name: positions})

    def read():
        sequences = sets3d.read_set(labels, split)
        saved = SavedArrays(path, protocol, sequences)
        return sequences, saved.video_estimates(sequences[0]) if protocol.multi_person else saved.person_estimate(
            sequences[0]
        )

    def check(loaded):
        sequences, _ = loaded
        knee, ankle = sequences[0].positions[0, sequences[0].skeleton.indices(("left_knee", "left_ankle"))]
        assert len(sequences) == sequence_count and np.linalg.norm(knee - ankle) == pytest.approx(shank_m, abs=0.02)
        # Only the first sequence has a saved result, which is its ground truth.
        assert evaluate(None).metrics["pck3d"] == pytest.approx(100 / sequence_count)

    def evaluate(_):
        return kinetrace.evaluate_3d(labels, path, split=split)

    return Sample(list_files(folder), read, check, evaluate)


def _human36m(folder):
    world, camera, features = datasets3d.crossing_motion(4), datasets3d.ring_camera(), folder / "S9" / "MyPoseFeatures"
    datasets3d.write_cdf(features / "D3_Positions_mono" / "Photo.55011271.cdf", 1000 * datasets3d.local(camera, world))
    datasets3d.write_cdf(features / "D2_Positions" / "Photo.55011271.cdf", camera.project(world))


def _humaneva(folder):
    world = datasets3d.crossing_motion(6)[:, _HUMANEVA_ORDER]
    rig = [datasets3d.ring_camera(number, (640, 480)) for number in range(3)]
    np.savez(folder / "data_3d_humaneva15.npz", positions_3d={"Validate/S2": {"Jog 1": world}})
    pixels = {"Validate/S2": {"Jog 1": [camera.project(world) for camera in rig]}}
    np.savez(folder / "data_2d_humaneva15_gt.npz", positions_2d=pixels)


def _3dpw(folder):
    poses = np.tile(np.eye(4), (3, 1, 1))
    poses[:, 2, 3] = 4
    joints = np.random.default_rng(0).normal(0, 0.3, (3, 24, 3))
    joints[:, 7] = joints[:, 4] + [0, _SHANK_M, 0]  # SMPL's left ankle and knee
    datasets3d.write_3dpw(folder, joints, poses, [1] * 3, [1] * 3)


def _parkour(folder):
    camera = datasets3d.ring_camera()
    names = [joint.replace("left", "l").replace("right", "r") for joint in datasets3d.H36M.joints]
    fit = {"K": camera.matrix.tolist(), "R": camera.rotation.tolist(), "t": camera.translation.tolist()}
    _write_json(folder, "fitted_cameras.json", {"AB": fit | {"row_minus_frame": {"kv01_AB": 1}}})
    _write_json(folder, "joint_info.json", {"joint_names": names})
    np.savez(folder / "joint_3d_positions.npz", kv01_AB=datasets3d.crossing_motion(8))


def _totalcapture(folder):
    parts = ("Arm", "ForeArm", "Hand", "UpLeg", "Leg", "Foot")
    bones = ["Spine2", "Neck", "Head", *(side + part for side in ("Left", "Right") for part in parts)]
    rows = np.random.default_rng(0).uniform(0, 60, (3, len(bones), 3)).round(3)
    lines = [bones, *([" ".join(map(str, point)) for point in row] for row in rows)]
    cameras = "1 1\n0 1079 0 1919\n1000 1000 959.5 539.5\n0\n1 0 0\n0 -1 0\n0 0 -1\n0 1 5\n"
    files = write_texts(
        folder, {"truth.txt": "".join("\t".join(line) + "\n" for line in lines), "cameras.cal": cameras}
    )

    def check(loaded):
        positions, cameras = loaded
        np.testing.assert_allclose(positions[:, BODY.index("head"), 2], 0.0254 * rows[:, bones.index("Head"), 1])
        assert list(cameras) == [1] and cameras[1].size == (1920, 1080)

    return Sample(files, lambda: (totalcapture.read_truth(files[0]), totalcapture.read_cameras(files[1])), check)


def _training_labels(folder):
    labels, points = write_puppets(folder / "set", count=2)

    def check(loaded):
        _, images = loaded
        np.testing.assert_allclose([image.points for image in images], points, atol=0.5)

    return Sample([labels], partial(read_labels, labels), check)


_POSETRACK = [joint.replace("neck", "head_bottom") for joint in posetrack.JOINTS]
# Each dataset's writer, and the number of labelled poses that it writes.
_SETS_2D = {
    "coco": (partial(_like_coco, "annotations/person_keypoints_val2017.json", COCO_JOINTS), 2),
    "crowdpose": (partial(_like_coco, "json/crowdpose_test.json", (*LIMB_JOINTS, "head", "neck")), 2),
    "posetrack": (partial(_like_coco, "annotations/val/clip.json", _POSETRACK), 2),
    "aic": (_aic, 1),
    "mpii": (_mpii, 2),
    "flic": (_flic, 2),
    "penn": (_penn, 2),
    "jhmdb": (_jhmdb, 2),
    "mot": (_mot, 6),
    **{name: (partial(_arrays_2d, name), 2) for name in ("preds.mat", "preds.npy")},
}
_WALK = datasets3d.crossing_motion(4)
_3DHP = partial(datasets3d.write_3dhp_test, world=_WALK, valid=[0, 1, 1, 1], actions=[0, 1, 3, 3])
# Each dataset's writer, and the number of sequences that it gives.
_SETS_3D = {
    "cmu": (partial(datasets3d.write_cmu, clips={"05_01": (_WALK, "slow walk", 120), "05_02": (_WALK, "run", 12)}), 8),
    "h36m": (_human36m, 1),
    "videopose": (partial(datasets3d.write_videopose, takes={"S9": {"Photo": _WALK}}, calibration=True), 4),
    "humaneva": (_humaneva, 3),
    "mupots": (partial(datasets3d.write_mupots, scenes={"TS2": [_WALK]}), 1),
    "3dpw": (_3dpw, 1),
    "panoptic": (partial(datasets3d.write_panoptic, scene="160906_band4", people=[_WALK[:2]]), 5),
    "parkour": (_parkour, 1),
}
SAMPLES = {
    **{name: partial(_set_2d, write, count) for name, (write, count) in _SETS_2D.items()},
    "lsp": partial(_set_2d, _lsp, 2, split="train"),
    **{name: partial(_set_3d, write, count) for name, (write, count) in _SETS_3D.items()},
    "3dhp": partial(_set_3d, _3DHP, 1, shank_m=1.1 * _SHANK_M),  # its "universal" skeleton is written larger
    "totalcapture": _totalcapture,
    "training-labels": _training_labels,
}
