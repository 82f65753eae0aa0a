"""Other programs' keypoints in, and COCO results and OpenPose JSON out."""

import contextlib
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from faster_coco_eval import COCO, COCOeval_faster
from support.bodies import project_keypoints, random_capture, walking_poses

from kinetrace.core.errors import InputError
from kinetrace.core.files import staging_folder
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BLAZEPOSE, COCO_JOINTS, LIMB_JOINTS
from kinetrace.formats import exports, readers
from kinetrace.pose2d.tracking.keypoint_tracker import assign_track_ids

# Where each layout's makers put some joints.
LAYOUTS = {
    17: {"nose": 0, "left_shoulder": 5, "right_hip": 12, "right_ankle": 16},
    18: {"right_shoulder": 2, "left_wrist": 7, "right_hip": 8, "left_ankle": 13, "right_eye": 14, "left_ear": 17},
    25: {"right_hip": 9, "left_hip": 12, "left_ear": 18, "left_toe": 19, "left_heel": 21, "right_toe": 22},
    26: {"left_hip": 11, "left_toe": 20, "right_toe": 21, "left_heel": 24, "right_heel": 25},
    33: {"left_shoulder": 11, "right_hip": 24, "right_toe": 32},
    133: {"left_toe": 17, "left_heel": 19, "right_toe": 20, "left_index": 96, "right_pinky": 129},
    136: {"right_toe": 21, "left_index": 99, "right_pinky": 132},
}


def pose(count, seed=0):
    return np.column_stack([np.random.default_rng(seed).uniform(100, 500, (count, 2)), np.full(count, 0.75)])


def frame_file(path, poses, ids=None):
    ids = ids or [-1] * len(poses)
    people = [{"person_id": [i], "pose_keypoints_2d": p.ravel().tolist()} for i, p in zip(ids, poses, strict=True)]
    return saved(path, json.dumps({"version": 1.3, "people": people}))


def saved(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def deeplabcut(names, people=("",), coords=("x", "y", "likelihood"), index=("0", "1", "3")):
    """Column c of the values holds 100 + c + the row, but a likelihood is 0.5."""
    columns = [(who, name, coord) for who in people for name in names for coord in coords]
    gap = "," * index[0].count(",")
    header = {"scorer": ["me"] * len(columns)}
    header |= dict(zip(("individuals", "bodyparts", "coords"), zip(*columns, strict=True), strict=True))
    lines = [",".join([label + gap, *cells]) for label, cells in header.items() if any(cells)]
    for row, label in enumerate(index):
        cells = ["0.5" if column[2] == "likelihood" else f"{100.0 + c + row}" for c, column in enumerate(columns)]
        lines.append(",".join([label, *cells]))
    return "\n".join(lines) + "\n"


def at(keypoints, joint):
    return keypoints.points[:, keypoints.skeleton.index(joint)]


@pytest.mark.parametrize("count", LAYOUTS)
def test_each_layout_gives_each_joint_its_name(tmp_path, count):
    given = pose(count)
    (person,) = readers.read(frame_file(tmp_path / "one.JSON", [given]), None).keypoints
    for joint, index in LAYOUTS[count].items():
        np.testing.assert_array_equal(at(person, joint), given[None, index, :2])


def test_body_25b_is_not_taken_for_body_25(tmp_path):
    given = pose(25)
    given[17] = (given[5] + given[6]) / 2
    recording = readers.read(frame_file(tmp_path / "one.json", [given]), None)
    np.testing.assert_array_equal(at(recording.keypoints[0], "left_hip")[0], given[11, :2])
    assert "BODY_25B" in recording.notes[0]


def test_a_folder_is_one_recording_with_its_empty_frames_and_missing_joints(tmp_path):
    given = pose(25)
    given[4], given[7] = 0, np.nan
    for frame in range(8, 12):
        frame_file(tmp_path / f"cam1_{frame}.json", [] if frame == 11 else [given])
    saved(tmp_path / "cam1_9.json", '{"people": [{}, {"pose_keypoints_2d": []}]}')
    saved(tmp_path / "settings.json", "{}")
    recording = readers.read(tmp_path, None)
    (person,) = recording.keypoints
    assert (recording.frames.tolist(), person.frames.tolist(), recording.size) == ([8, 9, 10, 11], [8, 10], None)
    wrists = person.skeleton.indices(["left_wrist", "right_wrist"])
    assert np.isnan(person.points[:, wrists]).all() and not person.confidence[:, wrists].any()
    np.testing.assert_allclose(person.times, [8 / 30, 10 / 30])
    assert "30 frames/s" in recording.notes[0]
    at_50 = readers.read(tmp_path, 50)
    assert at_50.times[0] == 8 / 50 and not at_50.notes


def test_two_clips_in_one_folder_are_refused(tmp_path):
    for name in ("a_0_keypoints.json", "b_0_keypoints.json"):
        frame_file(tmp_path / name, [pose(25)])
    with pytest.raises(InputError, match="folder of its own"):
        readers.read(tmp_path, None)


@pytest.mark.parametrize("rate", [10, 30, 120])
@pytest.mark.parametrize("seed", range(3))
def test_people_keep_their_ids_through_crossings_absences_and_any_order(rate, seed):
    rng, times = np.random.default_rng(seed), np.arange(5 * rate) / rate
    rightward = walking_poses(times, 0) + np.outer(times - 2.5, [1.2, 0, 0])[:, None]
    leftward = walking_poses(times + 0.3, np.pi) + np.outer(2.5 - times, [1.2, 0, 0])[:, None]
    bodies = [(rightward, (0, 5, 0)), (leftward, (0, 5.4, 0)), (walking_poses(0 * times), (2, 7, 0))]
    points = np.concatenate([project_keypoints(body, times, place=place).points for body, place in bodies])
    points += rng.normal(0, 3, points.shape)
    points[rng.random(points.shape[:2]) < 0.1] = np.nan
    truth, when = np.repeat(range(3), len(times)), np.tile(times, 3)
    hidden = (truth == 1) & (np.abs(when - 2.5) < 0.3) | (truth == 2) & (np.abs(when - 3) < 1)
    rows = rng.permutation(np.flatnonzero(~hidden))
    owners = assign_track_ids(when[rows], points[rows], np.isfinite(points[rows, :, 0]) * 0.9)
    assert len(set(owners)) == len(set(zip(owners, truth[rows], strict=True))) == 3


def test_a_sprinter_stays_one_person_and_a_glimpse_is_nobody(tmp_path):
    times = np.arange(25) / 25
    sprinter = project_keypoints(
        walking_poses(3 * times, 0) + np.outer(times, [10, 0, 0])[:, None], times, place=(-5, 12, 0)
    )
    for frame, points in enumerate(sprinter.points):
        given = np.vstack([np.zeros((5, 3)), np.column_stack([points, np.ones(12)])])
        frame_file(tmp_path / f"{frame}.json", [given, pose(17) + np.array([2000, 0, 0])][: 1 + (frame == 7)])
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
def test_coco_track_ids_are_used_only_if_they_tell_people_apart(tmp_path, extra, expected):
    given = pose(17)
    entries = [
        {"image_id": frame, "keypoints": (given + np.array([900 * n, 0, 0])).ravel().tolist(), **extra(frame, n)}
        for frame in (6, 2, 3)
        for n in range(2)
    ]
    recording = readers.read(saved(tmp_path / "results.json", json.dumps(entries)), 10)
    assert recording.frames.tolist() == [2, 3, 4, 5, 6]
    assert [(at(person, "nose")[:, 0] - given[0, 0]).round().tolist() for person in recording.keypoints] == expected


@pytest.mark.parametrize("spelling", ["{S}{Part}", "{side} {part}", "{part}_{s}", "{side}{part}", "{Part}.{S}"])
def test_deeplabcut_names_in_common_spellings(tmp_path, spelling):
    names = [
        spelling.format(side=side, s=side[0], S=side[0].upper(), part=part, Part=part.title())
        for side, part in (joint.split("_") for joint in LIMB_JOINTS)
    ]
    recording = readers.read(saved(tmp_path / "dlc.csv", deeplabcut([*names, "racket"])), 25)
    (person,) = recording.keypoints
    assert person.skeleton.joints == LIMB_JOINTS and person.frames.tolist() == [0, 1, 3]
    np.testing.assert_array_equal(person.points[0], 100 + np.arange(36).reshape(12, 3)[:, :2])
    assert (person.confidence == 0.5).all() and "racket" in recording.notes[0]


@pytest.mark.parametrize("folders", ["labeled-data/take2/", "labeled-data,take2,"])
def test_deeplabcut_labels_of_two_people_without_likelihood(tmp_path, folders):
    text = deeplabcut(LIMB_JOINTS, ("ann", "bo"), "xy", [f"{folders}img{n:03}.png" for n in (4, 7)])
    ann, bo = readers.read(saved(tmp_path / "labels.csv", text.replace(",100.0,", ",,")), 25).keypoints
    np.testing.assert_array_equal(at(ann, "left_shoulder"), [[np.nan, np.nan], [101, 102]])
    np.testing.assert_array_equal(at(bo, "left_shoulder"), [[124, 125], [125, 126]])
    assert bo.frames.tolist() == [4, 7] and ann.confidence[:, 0].tolist() == [0, 1]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t").upper().replace("\n", "\r\n\r\n"),
        lambda text: "Trial 3, left lane\n\n" + "".join(f",{line},\n" for line in text.splitlines()),
    ],
)
def test_deeplabcut_as_a_spreadsheet_saves_it(tmp_path, change):
    text = deeplabcut(LIMB_JOINTS)
    (clean,), (changed,) = (readers.read(saved(tmp_path / "a.csv", t), 25).keypoints for t in (text, change(text)))
    np.testing.assert_array_equal(changed.points, clean.points)
    np.testing.assert_array_equal(changed.frames, clean.frames)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", deeplabcut(["snout", "leftear", "Hip"]), "Found: snout, leftear, Hip. Needed: left_shoulder"),
        ("a.csv", deeplabcut([*LIMB_JOINTS, "LHip"]), "both name the left_hip"),
        ("a.csv", deeplabcut(LIMB_JOINTS, coords="xyz"), "3D"),
        ("a.csv", deeplabcut(LIMB_JOINTS, index="44"), "lines 4 and 5"),
        ("a.csv", "name,age\nAnn,3\n", "Found: name, age"),
        ("a.json", '{"name": 1}', "neither COCO"),
        ("a.json", '{"people": [{"pose_keypoints_2d": [1, 2', "not valid JSON"),
        ("a.json", json.dumps([{"image_id": 0, "keypoints": [5] * 42}]), "14 keypoints"),
        ("a.json", json.dumps([{"image_id": 0, "keypoints": [0.5] * 51}]), "not pixels"),
        ("a.json", json.dumps([{"image_id": "cat.jpg", "keypoints": [5] * 51}]), "no frame number"),
        ("a.json", "", "empty"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        readers.read(saved(tmp_path / name, text), None)


def test_damaged_files_give_a_result_or_an_input_error(tmp_path):
    rng = np.random.default_rng(0)
    people = [{"person_id": [-1], "pose_keypoints_2d": [*range(3, 54)]}] * 2
    entries = [{"image_id": n, "keypoints": [*range(3, 54)], "score": 1, "track_id": 1} for n in range(2)]
    texts = [json.dumps({"people": people}), json.dumps(entries), deeplabcut(LIMB_JOINTS[:2], "ab")]
    junk = ["", "null", "[]", "{}", '"x"', "-1", "1e999", "NaN", "9" * 400, "true", "[[1],2]", "0", "\n", "coords"]
    for text, name in zip(texts, ["a.json", "a.json", "a.csv"], strict=True):
        for _ in range(250):
            cells = text.replace(": ", ":,").split(",")
            for place in rng.choice([0, 1, 2, 3, -1, -3, *rng.integers(len(cells), size=6)], rng.integers(1, 3)):
                cells[place] = rng.choice(junk)
            with contextlib.suppress(InputError):
                readers.read(saved(tmp_path / name, ",".join(cells).replace(":,", ":")), None)


def test_only_other_programs_recordings_belong_in_a_batch(tmp_path):
    exports.write(random_capture(0), tmp_path / "ours", ["csv", "coco", "openpose"], no_progress)
    ours = list((tmp_path / "ours").rglob("*"))
    theirs = [saved(tmp_path / p.name, p.read_text()) for p in ours if p.suffix == ".csv" or "coco" in p.name]
    theirs = [path for path in theirs if path.name != "angles.csv"]
    theirs += [saved(tmp_path / "walk.TRC", "?"), saved(tmp_path / "dlc.txt", deeplabcut(LIMB_JOINTS))]
    theirs += [frame_file(tmp_path / "cam/0.json", []).parent, frame_file(tmp_path / "photo_keypoints.json", [])]
    other = {"a.json": '{"people": ["Ann"]}', "b.csv": "time,cop_x_mm\n0,1", "c.txt": "", "logs/1.json": "[]"}
    unrelated = [tmp_path, tmp_path / "logs", *(saved(tmp_path / name, text) for name, text in other.items())]
    assert all(map(readers.is_batch_input, theirs))
    assert not any(map(readers.is_batch_input, ours + unrelated))
    assert readers.is_recording(tmp_path / "ours/openpose") and not readers.is_recording(tmp_path / "clip.mp4")


def test_asking_about_a_video_imports_nothing_slow(tmp_path):
    code = (
        "import sys, pathlib; from kinetrace.formats import readers as imports; from kinetrace.media.metadata import focal_length as focal;"
        "clip = pathlib.Path('clip.mov'); imports.is_recording(clip); focal.focal_length_px(clip, (4, 3));"
        "assert not {'scipy', 'PIL', 'kinetrace.formats.text'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)


@pytest.mark.parametrize(("form", "name"), [("coco", "coco_results.json"), ("openpose", "openpose")])
def test_what_is_written_reads_back(tmp_path, form, name):
    capture = random_capture(1)
    exports.write(capture, tmp_path, [form], no_progress)
    found = readers.read(tmp_path / name, 29.97).keypoints
    joints = COCO_JOINTS if form == "coco" else (*COCO_JOINTS, "left_toe", "right_heel")
    assert len(found) == len(capture.people)
    for was in (person.keypoints for person in capture.people):
        (now,) = (person for person in found if np.array_equal(person.frames, was.frames))
        mine, theirs = now.skeleton.indices(joints), BLAZEPOSE.indices(joints)
        np.testing.assert_allclose(now.points[:, mine], was.points[:, theirs], atol=0.006)
        np.testing.assert_allclose(now.confidence[:, mine], was.confidence[:, theirs], atol=0.001)
        np.testing.assert_allclose(now.times, was.times)


def test_openpose_has_a_file_for_every_frame_and_points_between_hips_and_shoulders(tmp_path):
    capture = random_capture(1, people=1)
    exports.write(capture, tmp_path, ["openpose"], no_progress)
    files, keypoints = sorted((tmp_path / "openpose").iterdir()), capture.people[0].keypoints
    assert [file.name for file in files] == [f"舞 é 0_{frame:012}_keypoints.json" for frame in range(5, 25)]
    people = [person for file in files for person in json.loads(file.read_text())["people"]]
    triples = np.array([person["pose_keypoints_2d"] for person in people]).reshape(-1, 25, 3)
    for index, part in ((1, "shoulder"), (8, "hip")):
        middle = (at(keypoints, f"left_{part}") + at(keypoints, f"right_{part}")) / 2
        np.testing.assert_allclose(triples[:, index, :2], np.nan_to_num(middle), atol=0.001)
    assert people[0]["person_id"] == [1] and people[0]["face_keypoints_2d"] == []


def test_the_coco_evaluator_gives_full_marks_to_a_photo_named_as_its_image(tmp_path):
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


def test_3d_motion_has_no_2d_to_write_and_nobody_is_a_result(tmp_path):
    nobody = random_capture(0, people=0)
    motion = replace(nobody, views=(replace(nobody.views[0], camera=None, kind="motion"),))
    paths, notes = exports.write(motion, tmp_path, ["coco", "openpose"], no_progress)
    assert [path.name for path in paths] == ["capture.npz"] and all("no 2D" in note for note in notes) and notes
    exports.write(nobody, tmp_path, ["coco", "openpose"], no_progress)
    assert not any(readers.read(tmp_path / name, None).keypoints for name in ("openpose", "coco_results.json"))


def stage_frames(folder, names, text):
    with staging_folder(folder) as stage:
        for name in names:
            saved(stage / "frames" / name, text)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_a_sub_folder_loses_its_stale_files_and_keeps_those_of_others(tmp_path):
    stage_frames(tmp_path, "123", "old")
    saved(tmp_path / "frames/4", "mine")
    saved(tmp_path / "frames/notes/a", "mine")
    stage_frames(tmp_path, "1", "new")
    saved(tmp_path / "frames/3", "mine")
    stage_frames(tmp_path, "1", "newer")
    expected = {"1": "newer", "3": "mine", "4": "mine", "notes/a": "mine"}
    assert contents(tmp_path / "frames") == expected
    with pytest.raises(FileExistsError, match="not from an earlier run"):
        stage_frames(tmp_path, "14", "newest")
    assert contents(tmp_path / "frames") == expected and not list(tmp_path.glob(".partial*"))


@pytest.mark.parametrize("step", range(2))
def test_an_interrupted_swap_leaves_the_earlier_sub_folder(tmp_path, monkeypatch, step):
    stage_frames(tmp_path, "12", "old")
    steps, rename = iter(range(9)), Path.rename

    def interrupted(path, target):
        if next(steps) == step:
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        stage_frames(tmp_path, "3", "new")
    assert contents(tmp_path / "frames") == {"1": "old", "2": "old"}
    stage_frames(tmp_path, "3", "new")
    assert contents(tmp_path / "frames") == {"3": "new"}
