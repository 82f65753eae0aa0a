"""What a result depends on."""

from kinetrace.batch import cache_keys, tasks
from kinetrace.batch.discovery import find_inputs
from kinetrace.pipeline import networks
from kinetrace.pipeline.options import CaptureOptions


def test_the_key_changes_with_the_weights_and_the_contents_of_named_files(tmp_path, sample, monkeypatch):
    def key(**options):
        return cache_keys.settings_key(CaptureOptions.from_keywords(**options), "video", print)

    for name in ("intri.yml", "extri.yml"):
        (tmp_path / name).write_text("one")
    first = key(calibration=tmp_path / "intri.yml")
    (tmp_path / "extri.yml").write_text("two")
    assert key(calibration=tmp_path / "intri.yml") != first
    default_key, find = key(), cache_keys.store.find
    backend = networks.load_pose_backend(CaptureOptions(), print)
    assert cache_keys._hash_networks(CaptureOptions(), print) == backend.hashes
    monkeypatch.setattr(networks, "_loaded_backends", {})
    monkeypatch.setattr(cache_keys.store, "find", lambda asset: None if "heavy" in asset.filename else find(asset))
    assert key() != default_key


def test_the_imu_data_beside_each_recording_is_among_its_input_files(folder):
    for name in ("imu.txt", "day 2/imu.txt"):
        (folder / name).write_text("readings")
    for item in find_inputs([folder], folder):
        task = tasks.Task(
            item, cache_keys.with_absolute_paths(CaptureOptions.from_keywords(imu="imu.txt"), item.source), ()
        )
        assert task.input_files == [item.source, item.source.with_name("imu.txt")]
