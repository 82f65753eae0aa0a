"""What a result depends on."""

from typing import get_args

from support.dances import squats, write_joints

import kinetrace
from kinetrace.batch import cache_keys, tasks
from kinetrace.batch.discovery import find_inputs
from kinetrace.batch.manifests import FileFingerprint
from kinetrace.core.options import AnimationOptions, Method
from kinetrace.formats import readers
from kinetrace.models import store
from kinetrace.pipeline import networks
from kinetrace.pipeline.modalities import imus
from kinetrace.pipeline.options import CaptureOptions


def test_the_key_changes_with_the_weights_and_the_contents_of_named_files(tmp_path, sample, monkeypatch):
    def key(**options):
        return cache_keys.settings_key(CaptureOptions.from_keywords(**options), "video", print)

    for name in ("intri.yml", "extri.yml"):
        (tmp_path / name).write_text("one")
    first = key(calibration=tmp_path / "intri.yml")
    (tmp_path / "extri.yml").write_text("two")
    assert key(calibration=tmp_path / "intri.yml") != first
    default_key, find = key(), store.find
    backend = networks.load_pose_backend(CaptureOptions(), print)
    assert cache_keys._hash_networks(CaptureOptions(), print) == backend.hashes
    monkeypatch.setattr(networks, "_loaded_backends", {})
    monkeypatch.setattr(store, "find", lambda asset: None if "heavy" in asset.filename else find(asset))
    assert key() != default_key


def test_the_imu_data_beside_each_recording_is_among_its_input_files(folder):
    for name in ("imu.txt", "day 2/imu.txt"):
        (folder / name).write_text("readings")
    for item in find_inputs([folder], folder):
        task = tasks.Task(
            item, cache_keys.with_absolute_paths(CaptureOptions.from_keywords(imu="imu.txt"), item.source), ()
        )
        assert task.input_files == [item.source, item.source.with_name("imu.txt")]


def test_each_option_changes_the_key_and_so_does_the_file_that_it_names(tmp_path):
    def key(**options):
        return cache_keys.settings_key(CaptureOptions.from_keywords(**options), "file", print)

    (path := tmp_path / "named.trc").write_text("one")
    with_files = [{"standing": path}, {"lifter": path}, {"animation": AnimationOptions(character=path)}]
    others = [{}, {"hands": True}, {"face": True}, {"cutoff": 6}, {"lifter": "direct"}]
    others += [{"method": name} for name in get_args(Method)]
    others += [{"animation": AnimationOptions(**{name: True})} for name in ("root_bone", "in_place")]
    keys = [key(**options) for options in with_files + others]
    path.write_text("another")
    keys += [key(**options) for options in with_files]
    assert len(set(keys)) == len(keys)


def test_the_networks_count_for_a_motion_file_if_its_standing_trial_is_a_video(tmp_path, monkeypatch):
    def keys(standing):
        (tmp_path / standing).touch()
        options = (CaptureOptions(standing=tmp_path / standing, model=model) for model in ("a.onnx", "b.onnx"))
        return {cache_keys.settings_key(each, "file", print) for each in options}

    monkeypatch.setattr(cache_keys, "_hash_networks", lambda options, progress: options.model)
    assert (len(keys("stand.mp4")), len(keys("stand.trc")), len(keys("capture.npz"))) == (2, 1, 1)


def test_a_changed_depth_image_or_sensor_mapping_is_a_changed_input(tmp_path):
    (tmp_path / "depth").mkdir()
    names = ("a.mp4", "depth/1.png", "take.sto", "mappings.xml")
    video, image, sensors, mapping = paths = [tmp_path / name for name in names]
    for path in paths:
        path.touch()
    for source, depth, changed in ((video, image.parent, image), (sensors, None, mapping)):
        files = cache_keys.list_input_files([source], None, depth)
        before = FileFingerprint.of(files)
        changed.write_text("changed")
        assert not before.matches(files)


def test_a_batch_of_sensor_folders_needs_no_network_and_redoes_only_the_changed_one(tmp_path, captured, monkeypatch):
    monkeypatch.delattr(cache_keys, "_hash_networks")
    monkeypatch.setattr(imus, "read_imu_recording", lambda path, options: readers.read(joints))
    joints, folders = write_joints(tmp_path / "joints.csv", squats([1])), [tmp_path / "a", tmp_path / "b"]
    for folder in folders:
        folder.mkdir()
        (folder / "take.sto").write_text("readings")
    assert [outcome.status for outcome in kinetrace.run(folders, tmp_path / "out", export="")] == ["done", "done"]
    (folders[1] / "mappings.xml").touch()
    assert [outcome.status for outcome in kinetrace.run(folders, tmp_path / "out", export="")] == ["unchanged", "done"]
