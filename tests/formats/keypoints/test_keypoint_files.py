"""Reading other programs' keypoint files, and writing COCO results and OpenPose JSON."""

import contextlib
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from faster_coco_eval import COCO, COCOeval_faster
from support.bodies import project_keypoints, random_capture, walking_poses

from kinetrace.core.errors import InputError
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BLAZEPOSE, COCO_JOINTS, LIMB_JOINTS
from kinetrace.formats import exports, readers

# The published indices of some joints, for each layout's number of keypoints.
LAYOUTS = {
    17: {"nose": 0, "left_shoulder": 5, "right_hip": 12, "right_ankle": 16},
    18: {"right_shoulder": 2, "left_wrist": 7, "right_hip": 8, "left_ankle": 13, "right_eye": 14, "left_ear": 17},
    25: {"right_hip": 9, "left_hip": 12, "left_ear": 18, "left_toe": 19, "left_heel": 21, "right_toe": 22},
    26: {"left_hip": 11, "left_toe": 20, "right_toe": 21, "left_heel": 24, "right_heel": 25},
    33: {"left_shoulder": 11, "right_hip": 24, "right_toe": 32},
    133: {"left_toe": 17, "left_heel": 19, "right_toe": 20, "left_index": 96, "right_pinky": 129},
    136: {"right_toe": 21, "left_index": 99, "right_pinky": 132},
}


def random_pose(count, seed=0):
    return np.column_stack([np.random.default_rng(seed).uniform(100, 500, (count, 2)), np.full(count, 0.75)])


def write_openpose_frame(path, poses, ids=None):
    ids = ids or [-1] * len(poses)
    people = [{"person_id": [i], "pose_keypoints_2d": p.ravel().tolist()} for i, p in zip(ids, poses, strict=True)]
    return write_text(path, json.dumps({"version": 1.3, "people": people}))


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def deeplabcut_table(names, people=("",), coords=("x", "y", "likelihood"), index=("0", "1", "3")):
    """Returns a table whose coordinate in column c of row r is 100 + c + r, and whose likelihoods are 0.5."""
    columns = [(individual, name, coord) for individual in people for name in names for coord in coords]
    gap = "," * index[0].count(",")
    header = {"scorer": ["me"] * len(columns)}
    header |= dict(zip(("individuals", "bodyparts", "coords"), zip(*columns, strict=True), strict=True))
    lines = [",".join([label + gap, *cells]) for label, cells in header.items() if any(cells)]
    for row, label in enumerate(index):
        cells = ["0.5" if column[2] == "likelihood" else f"{100.0 + c + row}" for c, column in enumerate(columns)]
        lines.append(",".join([label, *cells]))
    return "\n".join(lines) + "\n"


def joint_points(keypoints, joint):
    return keypoints.points[:, keypoints.skeleton.index(joint)]


@pytest.mark.parametrize("count", LAYOUTS)
def test_each_layout_names_its_keypoints(tmp_path, count):
    triples = random_pose(count)
    (person,) = readers.read(write_openpose_frame(tmp_path / "one.JSON", [triples]), None).keypoints
    for joint, index in LAYOUTS[count].items():
        np.testing.assert_array_equal(joint_points(person, joint), triples[None, index, :2])


def test_body_25b_is_distinguished_from_body_25(tmp_path):
    triples = random_pose(25)
    triples[17] = (triples[5] + triples[6]) / 2
    recording = readers.read(write_openpose_frame(tmp_path / "one.json", [triples]), None)
    np.testing.assert_array_equal(joint_points(recording.keypoints[0], "left_hip")[0], triples[11, :2])
    assert "BODY_25B" in recording.notes[0]


def test_a_folder_is_one_recording_with_its_empty_frames_and_missing_joints(tmp_path):
    triples = random_pose(25)
    triples[4], triples[7] = 0, np.nan
    for frame in range(8, 12):
        write_openpose_frame(tmp_path / f"cam1_{frame}.json", [] if frame == 11 else [triples])
    write_text(tmp_path / "cam1_9.json", '{"people": [{}, {"pose_keypoints_2d": []}]}')
    write_text(tmp_path / "settings.json", "{}")
    recording = readers.read(tmp_path, None)
    (person,) = recording.keypoints
    assert (recording.frames.tolist(), person.frames.tolist(), recording.size) == ([8, 9, 10, 11], [8, 10], None)
    wrists = person.skeleton.indices(["left_wrist", "right_wrist"])
    assert np.isnan(person.points[:, wrists]).all() and not person.confidence[:, wrists].any()
    np.testing.assert_allclose(person.times, [8 / 30, 10 / 30])
    assert "30 frames/s" in recording.notes[0]
    at_50 = readers.read(tmp_path, 50)
    assert at_50.times[0] == 8 / 50 and not at_50.notes


def test_two_clips_in_one_folder_are_rejected(tmp_path):
    for name in ("a_0_keypoints.json", "b_0_keypoints.json"):
        write_openpose_frame(tmp_path / name, [random_pose(25)])
    with pytest.raises(InputError, match="its own folder"):
        readers.read(tmp_path, None)


def test_a_sprinter_stays_one_track_and_a_single_frame_detection_is_discarded(tmp_path):
    times = np.arange(25) / 25
    sprinter = project_keypoints(
        walking_poses(3 * times, 0) + np.outer(times, [10, 0, 0])[:, None], times, place=(-5, 12, 0)
    )
    for frame, points in enumerate(sprinter.points):
        triples = np.vstack([np.zeros((5, 3)), np.column_stack([points, np.ones(12)])])
        write_openpose_frame(
            tmp_path / f"{frame}.json", [triples, random_pose(17) + np.array([2000, 0, 0])][: 1 + (frame == 7)]
        )
    recording = readers.read(tmp_path, 25)
    assert [len(person.frames) for person in recording.keypoints] == [25]
    assert "1 of 26 poses" in recording.notes[0]


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        (lambda frame, n: {"track_id": (n + frame) % 2}, [[0, 900, 0], [900, 0, 900]]),
        (lambda frame, n: {"idx": [0.0], "image_id": f"clip2/{frame}.jpg"}, [[0, 0, 0], [900, 900, 900]]),
        (lambda frame, n: {}, [[0, 0, 0], [900, 900, 900]]),
    ],
)
def test_coco_track_ids_are_used_only_if_they_distinguish_people(tmp_path, extra, expected):
    triples = random_pose(17)
    entries = [
        {"image_id": frame, "keypoints": (triples + np.array([900 * n, 0, 0])).ravel().tolist(), **extra(frame, n)}
        for frame in (6, 2, 3)
        for n in range(2)
    ]
    recording = readers.read(write_text(tmp_path / "results.json", json.dumps(entries)), 10)
    assert recording.frames.tolist() == [2, 3, 4, 5, 6]
    assert [
        (joint_points(person, "nose")[:, 0] - triples[0, 0]).round().tolist() for person in recording.keypoints
    ] == expected


@pytest.mark.parametrize("spelling", ["{S}{Part}", "{side} {part}", "{part}_{s}", "{side}{part}", "{Part}.{S}"])
def test_deeplabcut_joint_names_are_recognised_in_common_spellings(tmp_path, spelling):
    names = [
        spelling.format(side=side, s=side[0], S=side[0].upper(), part=part, Part=part.title())
        for side, part in (joint.split("_") for joint in LIMB_JOINTS)
    ]
    recording = readers.read(write_text(tmp_path / "dlc.csv", deeplabcut_table([*names, "racket"])), 25)
    (person,) = recording.keypoints
    assert person.skeleton.joints == LIMB_JOINTS and person.frames.tolist() == [0, 1, 3]
    np.testing.assert_array_equal(person.points[0], 100 + np.arange(36).reshape(12, 3)[:, :2])
    assert (person.confidence == 0.5).all() and "racket" in recording.notes[0]


@pytest.mark.parametrize("folders", ["labeled-data/take2/", "labeled-data,take2,"])
def test_deeplabcut_labels_of_two_people_without_likelihood(tmp_path, folders):
    text = deeplabcut_table(LIMB_JOINTS, ("ann", "bo"), "xy", [f"{folders}img{n:03}.png" for n in (4, 7)])
    ann, bo = readers.read(write_text(tmp_path / "labels.csv", text.replace(",100.0,", ",,")), 25).keypoints
    np.testing.assert_array_equal(joint_points(ann, "left_shoulder"), [[np.nan, np.nan], [101, 102]])
    np.testing.assert_array_equal(joint_points(bo, "left_shoulder"), [[124, 125], [125, 126]])
    assert bo.frames.tolist() == [4, 7] and ann.confidence[:, 0].tolist() == [0, 1]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t").upper().replace("\n", "\r\n\r\n"),
        lambda text: "Trial 3, left lane\n\n" + "".join(f",{line},\n" for line in text.splitlines()),
    ],
)
def test_a_deeplabcut_table_resaved_by_a_spreadsheet_gives_the_same_result(tmp_path, change):
    text = deeplabcut_table(LIMB_JOINTS)
    (clean,), (changed,) = (readers.read(write_text(tmp_path / "a.csv", t), 25).keypoints for t in (text, change(text)))
    np.testing.assert_array_equal(changed.points, clean.points)
    np.testing.assert_array_equal(changed.frames, clean.frames)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", deeplabcut_table(["snout", "leftear", "Hip"]), "Found: snout, leftear, Hip. Needed: left_shoulder"),
        ("a.csv", deeplabcut_table([*LIMB_JOINTS, "LHip"]), "both name the left_hip"),
        ("a.csv", deeplabcut_table(LIMB_JOINTS, coords="xyz"), "3D"),
        ("a.csv", deeplabcut_table(LIMB_JOINTS, index="44"), "lines 4 and 5"),
        ("a.csv", "name,age\nAnn,3\n", "Found: name, age"),
        ("a.json", '{"name": 1}', "neither COCO"),
        ("a.json", '{"people": [{"pose_keypoints_2d": [1, 2', "not valid JSON"),
        ("a.json", json.dumps([{"image_id": 0, "keypoints": [5] * 42}]), "14 keypoints"),
        ("a.json", json.dumps([{"image_id": 0, "keypoints": [0.5] * 51}]), "not pixels"),
        ("a.json", json.dumps([{"image_id": "cat.jpg", "keypoints": [5] * 51}]), "not a frame number"),
        ("a.json", "", "empty"),
    ],
    ids=lambda value: value[:12],
)
def test_an_invalid_file_is_rejected_with_its_name_and_cause(tmp_path, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        readers.read(write_text(tmp_path / name, text), None)


def test_damaged_files_give_a_result_or_an_input_error(tmp_path):
    rng = np.random.default_rng(0)
    people = [{"person_id": [-1], "pose_keypoints_2d": [*range(3, 54)]}] * 2
    entries = [{"image_id": n, "keypoints": [*range(3, 54)], "score": 1, "track_id": 1} for n in range(2)]
    texts = [json.dumps({"people": people}), json.dumps(entries), deeplabcut_table(LIMB_JOINTS[:2], "ab")]
    junk = ["", "null", "[]", "{}", '"x"', "-1", "1e999", "NaN", "9" * 400, "true", "[[1],2]", "0", "\n", "coords"]
    for text, name in zip(texts, ["a.json", "a.json", "a.csv"], strict=True):
        for _ in range(250):
            cells = text.replace(": ", ":,").split(",")
            for position in rng.choice([0, 1, 2, 3, -1, -3, *rng.integers(len(cells), size=6)], rng.integers(1, 3)):
                cells[position] = rng.choice(junk)
            with contextlib.suppress(InputError):
                readers.read(write_text(tmp_path / name, ",".join(cells).replace(":,", ":")), None)


def test_only_other_programs_recordings_are_batch_inputs(tmp_path):
    exports.write(random_capture(0), tmp_path / "ours", ["csv", "coco", "openpose"], no_progress)
    our_files = list((tmp_path / "ours").rglob("*"))
    inputs = [write_text(tmp_path / p.name, p.read_text()) for p in our_files if p.suffix == ".csv" or "coco" in p.name]
    inputs = [path for path in inputs if path.name in ("keypoints2d.csv", "joints3d.csv", "coco_results.json")]
    inputs += [write_text(tmp_path / "walk.TRC", "?"), write_text(tmp_path / "dlc.txt", deeplabcut_table(LIMB_JOINTS))]
    inputs += [
        write_openpose_frame(tmp_path / "cam/0.json", []).parent,
        write_openpose_frame(tmp_path / "photo_keypoints.json", []),
    ]
    other = {"a.json": '{"people": ["Ann"]}', "b.csv": "time,cop_x_mm\n0,1", "c.txt": "", "logs/1.json": "[]"}
    unrelated = [tmp_path, tmp_path / "logs", *(write_text(tmp_path / name, text) for name, text in other.items())]
    assert all(map(readers.is_batch_input, inputs))
    assert not any(map(readers.is_batch_input, our_files + unrelated))
    assert readers.is_recording(tmp_path / "ours/openpose") and not readers.is_recording(tmp_path / "clip.mp4")


def test_checking_a_video_path_imports_nothing_slow(tmp_path):
    code = (
        "import sys, pathlib; from kinetrace.formats import readers;"
        "from kinetrace.media.metadata import focal_length;"
        "clip = pathlib.Path('clip.mov'); readers.is_recording(clip); focal_length.focal_length_px(clip, (4, 3));"
        "assert not {'scipy', 'PIL', 'kinetrace.formats.text'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)


@pytest.mark.parametrize(("form", "name"), [("coco", "coco_results.json"), ("openpose", "openpose")])
def test_written_keypoints_round_trip(tmp_path, form, name):
    capture = random_capture(1)
    exports.write(capture, tmp_path, [form], no_progress)
    tracks = readers.read(tmp_path / name, 29.97).keypoints
    joints = COCO_JOINTS if form == "coco" else (*COCO_JOINTS, "left_toe", "right_heel")
    assert len(tracks) == len(capture.people)
    for expected_keypoints in (person.keypoints for person in capture.people):
        (actual,) = (person for person in tracks if np.array_equal(person.frames, expected_keypoints.frames))
        actual_columns, expected_columns = actual.skeleton.indices(joints), BLAZEPOSE.indices(joints)
        np.testing.assert_allclose(
            actual.points[:, actual_columns], expected_keypoints.points[:, expected_columns], atol=0.006
        )
        np.testing.assert_allclose(
            actual.confidence[:, actual_columns], expected_keypoints.confidence[:, expected_columns], atol=0.001
        )
        np.testing.assert_allclose(actual.times, expected_keypoints.times)


def test_openpose_has_a_file_for_every_frame_and_points_between_hips_and_shoulders(tmp_path):
    capture = random_capture(1, people=1)
    exports.write(capture, tmp_path, ["openpose"], no_progress)
    files, keypoints = sorted((tmp_path / "openpose").iterdir()), capture.people[0].keypoints
    assert [file.name for file in files] == [f"舞 é 0_{frame:012}_keypoints.json" for frame in range(5, 25)]
    people = [person for file in files for person in json.loads(file.read_text())["people"]]
    triples = np.array([person["pose_keypoints_2d"] for person in people]).reshape(-1, 25, 3)
    for index, part in ((1, "shoulder"), (8, "hip")):
        middle = (joint_points(keypoints, f"left_{part}") + joint_points(keypoints, f"right_{part}")) / 2
        np.testing.assert_allclose(triples[:, index, :2], np.nan_to_num(middle), atol=0.001)
    assert people[0]["person_id"] == [1] and people[0]["face_keypoints_2d"] == []


def test_the_coco_evaluator_gives_an_ap_of_1_to_a_photo_named_by_its_image_id(tmp_path):
    capture = random_capture(2, people=1)
    keypoints = replace(capture.people[0].keypoints.take(slice(1)), frames=np.array([0]))
    view = replace(capture.views[0], source="/coco/000000397133.jpg", kind="photo")
    capture = replace(capture, views=(view,), people=(replace(capture.people[0], views=(keypoints,)),))
    exports.write(capture, tmp_path, ["coco"], no_progress)
    points = keypoints.points[0, BLAZEPOSE.indices(COCO_JOINTS)]
    labels = np.nan_to_num(np.column_stack([points, 2 + 0 * points[:, 0]])).ravel().tolist()
    label = {"id": 1, "image_id": 397133, "category_id": 1, "iscrowd": 0, "area": 2000, "bbox": [0, 0, 700, 700]}
    label |= {"keypoints": labels, "num_keypoints": 17}
    truth = COCO({"images": [{"id": 397133}], "categories": [{"id": 1, "name": "person"}], "annotations": [label]})
    evaluation = COCOeval_faster(truth, truth.loadRes(str(tmp_path / "coco_results.json")), "keypoints")
    evaluation.run()
    assert evaluation.stats[0] == pytest.approx(1)


def test_3d_motion_writes_no_keypoints_and_a_capture_without_people_writes_empty_files(tmp_path):
    empty = random_capture(0, people=0)
    motion = replace(empty, views=(replace(empty.views[0], camera=None, kind="motion"),))
    paths, notes = exports.write(motion, tmp_path, ["coco", "openpose"], no_progress)
    assert [path.name for path in paths] == ["capture.npz"] and all("no 2D" in note for note in notes) and notes
    exports.write(empty, tmp_path, ["coco", "openpose"], no_progress)
    assert not any(readers.read(tmp_path / name, None).keypoints for name in ("openpose", "coco_results.json"))
