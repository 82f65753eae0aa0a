"""Data sets, saved results, training labels, and what networks say of themselves."""

import json
from functools import partial

import numpy as np
from scipy.io import savemat
from support import datasets3d
from support.datasets2d import coco_keypoints, coco_labels, coco_result, standing_keypoints, write_lsp, write_tracks
from support.puppets import write_puppets

import kinetrace
from fuzzing.sample import Sample, files_in, written
from kinetrace.core.skeleton import COCO_JOINTS, LIMB_JOINTS
from kinetrace.evaluate import saved_results2d, sets2d, sets3d
from kinetrace.evaluate.saved_results3d import SavedArrays
from kinetrace.evaluate.sets2d import aic, flic, jhmdb, lsp, mpii, posetrack
from kinetrace.evaluate.sets3d import totalcapture
from kinetrace.train.pose2d.labels import read_labels

_IMAGES = [{"id": n, "file_name": f"images/val/clip/{n + 1:06d}.jpg", "crowdIndex": n / 2} for n in range(2)]


def _json(folder, name, document):
    return written(folder, {name: json.dumps(document)})[0]


def _like_coco(name, joints, folder):
    more = {"track_id": 0, "bbox_head": [0, 0, 30, 40]}
    images = [image if "crowd" in name else {key: image[key] for key in ("id", "file_name")} for image in _IMAGES]
    _json(folder, name, coco_labels(joints, images, [(n, standing_keypoints(joints), more) for n in range(2)]))
    return [coco_result(n, standing_keypoints(joints), track_id=1) for n in range(2)]


def _aic(folder):
    entry = {"image_id": "ab", "keypoint_annotations": {"human1": coco_keypoints(standing_keypoints(aic.JOINTS))}}
    _json(folder, "keypoint_validation_annotations.json", [entry | {"human_annotations": {"human1": [0, 0, 99, 99]}}])
    return [entry]


def _mpii(folder):
    true = np.array([standing_keypoints(mpii.JOINTS, x) for x in (0, 90)])
    _json(folder, "annot/valid.json", [{"image": "a.jpg", "joints": p.tolist(), "joints_vis": [1] * 16} for p in true])
    heads = np.array([[[0.0, 0], [0, 0]], [[30, 30], [40, 40]]])
    arrays = {"pos_gt_src": true.transpose(1, 2, 0), "jnt_missing": np.zeros((16, 2)), "headboxes_src": heads}
    savemat(folder / "annot" / "gt_valid.mat", arrays, do_compression=True)
    return [coco_result("a", points) for points in true]


def _lsp(folder):
    write_lsp(folder, [standing_keypoints(lsp.JOINTS)] * 2)
    return [coco_result(1, standing_keypoints(lsp.JOINTS))]


def _flic(folder):
    coords, fields = np.resize(standing_keypoints(flic.JOINTS), (29, 2)).T, ("filepath", "coords", "istest", "istrain")
    rows = [(name, coords, 1, 0) for name in ("a.jpg", "b.jpg")]
    savemat(folder / "examples.mat", {"examples": np.array(rows, [(name, object) for name in fields])})
    return [coco_result("a", standing_keypoints(flic.JOINTS))]


def _penn(folder):
    x, y = np.array([standing_keypoints(("head", *LIMB_JOINTS))] * 2).transpose(2, 0, 1)
    clip = {"x": x, "y": y, "visibility": np.ones((2, 13)), "bbox": [[1, 2, 50, 90]], "action": "squat", "train": -1}
    (folder / "labels").mkdir()
    savemat(folder / "labels" / "0001.mat", clip)
    return [coco_result("0001/000001.jpg", standing_keypoints(COCO_JOINTS))]


def _jhmdb(folder):
    written(folder, {"sub_splits/kick_test_split1.txt": "one.avi 1\ntwo.avi 2\n"})
    (clip := folder / "joint_positions" / "kick" / "two").mkdir(parents=True)
    savemat(clip / "joint_positions.mat", {"pos_img": np.array([standing_keypoints(jhmdb.JOINTS)] * 2).T})
    return [coco_result("kick/two/00001.png", standing_keypoints(jhmdb.JOINTS))]


def _set_2d(write, folder, split=None):
    (labels := folder / "set").mkdir()
    results = write(labels)
    path = results if not isinstance(results, list) else _json(folder, "results.json", results)

    def read():
        labelled, _ = sets2d.read_set(labels, split)
        return labelled, saved_results2d.read_results(path, labelled)

    return Sample(files_in(folder), read, lambda _: kinetrace.evaluate_2d(labels, path, split=split))


def _mot(folder):
    rows = [(frame, n, 50.5 * n, 10.25, 40, 90, 1, 1, 1) for frame in (1, 2, 3) for n in (1, 2)]
    write_tracks(folder / "street" / "gt" / "gt.txt", rows)
    written(folder, {"street/seqinfo.ini": "[Sequence]\nname=street\nframeRate=30\nseqLength=4\n"})
    return write_tracks(folder.parent / "street.txt", [(*row[:7], -1, -1, -1) for row in rows])


def _arrays_2d(name, folder):
    _mpii(folder)
    points = np.array([standing_keypoints(mpii.JOINTS, x) for x in (0, 90)])
    path = folder.parent / name
    savemat(path, {"preds": points}) if path.suffix == ".mat" else np.save(path, points)
    return path


def _set_3d(write, folder, split="test"):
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

    return Sample(files_in(folder), read, lambda _: kinetrace.evaluate_3d(labels, path, split=split))


def _human36m(folder):
    world, camera, features = datasets3d.crossing_motion(4), datasets3d.ring_camera(), folder / "S9" / "MyPoseFeatures"
    datasets3d.write_cdf(features / "D3_Positions_mono" / "Photo.55011271.cdf", 1000 * datasets3d.local(camera, world))
    datasets3d.write_cdf(features / "D2_Positions" / "Photo.55011271.cdf", camera.project(world))


def _humaneva(folder):
    world, rig = (
        datasets3d.crossing_motion(6)[:, :15],
        [datasets3d.ring_camera(number, (640, 480)) for number in range(3)],
    )
    np.savez(folder / "data_3d_humaneva15.npz", positions_3d={"Validate/S2": {"Jog 1": world}})
    pixels = {"Validate/S2": {"Jog 1": [camera.project(world) for camera in rig]}}
    np.savez(folder / "data_2d_humaneva15_gt.npz", positions_2d=pixels)


def _3dpw(folder):
    poses = np.tile(np.eye(4), (3, 1, 1))
    poses[:, 2, 3] = 4
    datasets3d.write_3dpw(folder, np.random.default_rng(0).normal(0, 0.3, (3, 24, 3)), poses, [1] * 3, [1] * 3)


def _parkour(folder):
    camera, names = (
        datasets3d.ring_camera(),
        [joint.replace("left", "l").replace("right", "r") for joint in datasets3d.H36M.joints],
    )
    fit = {"K": camera.matrix.tolist(), "R": camera.rotation.tolist(), "t": camera.translation.tolist()}
    _json(folder, "fitted_cameras.json", {"AB": fit | {"row_minus_frame": {"kv01_AB": 1}}})
    _json(folder, "joint_info.json", {"joint_names": names})
    np.savez(folder / "joint_3d_positions.npz", kv01_AB=datasets3d.crossing_motion(8))


def _totalcapture(folder):
    parts = ("Arm", "ForeArm", "Hand", "UpLeg", "Leg", "Foot")
    bones = ["Spine2", "Neck", "Head", *(side + part for side in ("Left", "Right") for part in parts)]
    rows = np.random.default_rng(0).uniform(0, 60, (3, len(bones), 3)).round(3)
    lines = [bones, *([" ".join(map(str, point)) for point in row] for row in rows)]
    cameras = "1 1\n0 1079 0 1919\n1000 1000 959.5 539.5\n0\n1 0 0\n0 -1 0\n0 0 -1\n0 1 5\n"
    files = written(folder, {"truth.txt": "".join("\t".join(line) + "\n" for line in lines), "cameras.cal": cameras})
    return Sample(files, lambda: (totalcapture.read_truth(files[0]), totalcapture.read_cameras(files[1])))


def _training_labels(folder):
    labels, _ = write_puppets(folder / "set", count=2)
    return Sample([labels], partial(read_labels, labels))


_POSETRACK = [joint.replace("neck", "head_bottom") for joint in posetrack.JOINTS]
_SETS_2D = {
    "coco": partial(_like_coco, "annotations/person_keypoints_val2017.json", COCO_JOINTS),
    "crowdpose": partial(_like_coco, "json/crowdpose_test.json", (*LIMB_JOINTS, "head", "neck")),
    "posetrack": partial(_like_coco, "annotations/val/clip.json", _POSETRACK),
    "aic": _aic,
    "mpii": _mpii,
    "flic": _flic,
    "penn": _penn,
    "jhmdb": _jhmdb,
    "mot": _mot,
    **{name: partial(_arrays_2d, name) for name in ("preds.mat", "preds.npy")},
}
_WALK = datasets3d.crossing_motion(4)
_SETS_3D = {
    "cmu": partial(datasets3d.write_cmu, clips={"05_01": (_WALK, "slow walk", 120), "05_02": (_WALK, "run", 12)}),
    "h36m": _human36m,
    "videopose": partial(datasets3d.write_videopose, takes={"S9": {"Photo": _WALK}}, calibration=True),
    "humaneva": _humaneva,
    "3dhp": partial(datasets3d.write_3dhp_test, world=_WALK, valid=[0, 1, 1, 1], actions=[0, 1, 3, 3]),
    "mupots": partial(datasets3d.write_mupots, scenes={"TS2": [_WALK]}),
    "3dpw": _3dpw,
    "panoptic": partial(datasets3d.write_panoptic, scene="160906_band4", people=[_WALK[:2]]),
    "parkour": _parkour,
}
SAMPLES = {
    **{name: partial(_set_2d, write) for name, write in _SETS_2D.items()},
    "lsp": partial(_set_2d, _lsp, split="train"),
    **{name: partial(_set_3d, write) for name, write in _SETS_3D.items()},
    "totalcapture": _totalcapture,
    "training-labels": _training_labels,
}
