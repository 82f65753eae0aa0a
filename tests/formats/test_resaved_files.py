"""Files resaved by other programs, Windows or spreadsheets give the original result, or an error that says why."""

import json

import numpy as np
import pytest
from fuzzing.dataset_samples import SAMPLES as DATA
from fuzzing.recording_samples import SAMPLES as RECORDINGS
from support.formats import datasets3d
from support.formats.datasets2d import coco_labels, coco_result, standing_keypoints, write_document

from kinetrace import InputError, evaluate_2d
from kinetrace.core.skeleton import COCO_JOINTS
from kinetrace.evaluate import cmu
from kinetrace.formats.text import read_json, read_text


def edit_and_read(sample, name, change):
    (file,) = (file for file in sample.files if file.name == name)
    file.write_text(change(file.read_text()))
    return sample.read()


def reverse_columns(text, first_line=0, separator=","):
    """Reverses the order of the columns, from `first_line` on."""
    rows = [line.split(separator) for line in text.splitlines()]
    width = max(map(len, rows))
    return "\n".join(
        separator.join((row + [""] * (width - len(row)))[:: -1 if n >= first_line else 1]) for n, row in enumerate(rows)
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("word", ["é", "Müller, 90°", "5 €", "\N{EN DASH}0.5", "\N{MINUS SIGN}0.5", "舞"])
def test_one_non_ascii_word_among_numbers_is_decoded_in_any_encoding(tmp_path, encoding, word):
    word = word.encode(encoding, "replace").decode(encoding)
    text = json.dumps([*range(900), word, *range(900)], ensure_ascii=False)
    (tmp_path / "a.json").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a.json") == text and read_json(tmp_path / "a.json")[900] == word


def test_a_binary_file_is_rejected_without_a_log_message(tmp_path, caplog):
    (tmp_path / "a.csv").write_bytes(np.random.default_rng(0).bytes(2000))
    with pytest.raises(InputError, match="not text"):
        read_text(tmp_path / "a.csv")
    assert not caplog.records


def test_numbers_saved_as_text_score_as_numbers(tmp_path):
    def as_text(document):
        return json.loads(json.dumps(document), parse_int=str, parse_float=str)

    keypoints = standing_keypoints(COCO_JOINTS)
    labels = coco_labels(COCO_JOINTS, [{"id": 7, "file_name": "a.jpg"}], [(7, keypoints, {})])
    results = [coco_result(7, keypoints)]
    for saved in ((as_text(labels), results), (labels, as_text(results)), (labels, [coco_result(7.0, keypoints)])):
        files = write_document(tmp_path / "val.json", saved[0]), write_document(tmp_path / "out" / "r.json", saved[1])
        assert evaluate_2d(*files).metrics["ap"] == pytest.approx(100)
    with pytest.raises(InputError, match="no result has category_id 1"):
        evaluate_2d(files[0], write_document(files[1], [coco_result(7, keypoints, category_id=0)]))


def test_a_mot_sequences_settings_may_be_quoted(tmp_path):
    dataset, _ = edit_and_read(
        DATA["mot"](tmp_path), "seqinfo.ini", lambda _: 'FrameRate = "14"\nseqLength: 9 ; frames\n'
    )
    assert (dataset.rate, len(dataset.images)) == (14, 9)


def test_the_cmu_index_may_be_saved_by_a_spreadsheet(tmp_path):
    datasets3d.write_cmu(tmp_path, {"05_01": (datasets3d.crossing_motion(), "walk", 120)})
    (tmp_path / "index.csv").write_text("My clips\n\nSplit;Clip\nTest;05_01\n;\n", encoding="utf-16")
    assert [clip.name for clip in cmu.read_clips(tmp_path, "test")] == ["05_01"]


@pytest.mark.parametrize(
    ("name", "file", "change"),
    [
        ("imu-vicon-pair.csv", "vicon pair.csv", reverse_columns),
        ("imu-apdm.csv", "apdm.csv", lambda text: reverse_columns(text, first_line=1)),
        ("imu-dot.csv", "dot.csv", lambda text: text.replace("Quat_", "Quat ").replace("TimeFine", " Time Fine")),
    ],
)
def test_imu_columns_are_found_by_name(tmp_path, name, file, change):
    sample = RECORDINGS[name](tmp_path)
    before = {sensor.name: sensor for sensor in sample.read()[0]}
    after = {sensor.name: sensor for sensor in edit_and_read(sample, file, change)[0]}
    assert before.keys() == after.keys()
    for name, sensor in after.items():
        np.testing.assert_array_equal(sensor.quaternions, before[name].quaternions)
        np.testing.assert_array_equal(sensor.times, before[name].times)


@pytest.mark.parametrize(
    ("name", "file", "change", "cause"),
    [
        ("imu-apdm-pair.csv", "apdm pair.csv", reverse_columns, "must be followed by its axes"),
        ("trc", "person1.trc", lambda text: reverse_columns(text, 4, "\t"), "line 5: .* X, Y and Z, in that order"),
        ("bvh", "person1.bvh", lambda text: text.replace("CHANNELS 3", "CHANNELS 3 Zrotation"), "that many names"),
        ("easymocap", "extri.yml", lambda _: "", "no camera in it"),
        (
            "imu-L_UpLeg_quaternions.txt",
            "L_UpLeg_quaternions.txt",
            lambda text: text.replace("\n654", "\n65,4"),
            "whole",
        ),
    ],
)
def test_a_file_that_could_be_misread_is_rejected(tmp_path, name, file, change, cause):
    with pytest.raises(InputError, match=f"{file}.*{cause}"):
        edit_and_read(RECORDINGS[name](tmp_path), file, change)
