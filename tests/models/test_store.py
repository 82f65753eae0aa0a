"""Downloading, verifying and caching assets."""

import zipfile
from dataclasses import replace
from unittest.mock import MagicMock

import pytest
from support.assets import CONTENT, asset

from kinetrace import ModelError
from kinetrace.core.options import no_progress
from kinetrace.models import sources, store
from kinetrace.models.catalog import BLAZEPOSE_DETECTOR, BLAZEPOSE_FULL
from kinetrace.models.sources import NpmMember, WheelMember, ZipMember
from kinetrace.pose2d.blazepose.backend import BlazePoseBackend


def test_the_first_source_with_the_right_checksum_is_used_once(cache, server):
    url, requests = server
    wanted = asset(url("missing"), url("bad"), url("good"), url("spare"))
    assert store.fetch([wanted]) == store.fetch([wanted]) == [cache / "net.bin"]
    assert (cache / "net.bin").read_bytes() == CONTENT
    assert requests == ["/missing", "/bad", "/good"]
    (cache / "net.bin").write_bytes(b"damaged")
    assert store.fetch([wanted])[0].read_bytes() == CONTENT


def test_failure_names_the_file_the_cause_and_where_to_put_it(cache, server):
    with pytest.raises(ModelError, match=r"(?s)net\.bin is missing.*checksum is wrong.*模型 cache.*KINETRACE_MODELS"):
        store.fetch([asset(server[0]("bad"))])
    assert not cache.exists()


def test_one_failure_does_not_stop_the_rest_and_all_are_named(cache, server):
    url, _ = server
    wanted = [replace(asset(url(name)), name=name, filename=f"{name}.bin") for name in ("bad", "good", "gone")]
    with pytest.raises(ModelError, match=r"(?s)bad\.bin is missing.*gone\.bin is missing.*fetch -o weights bad gone`"):
        store.fetch(wanted)
    assert [path.name for path in cache.iterdir()] == ["good.bin"]


def test_a_package_that_fails_to_download_is_requested_once(cache, monkeypatch):
    monkeypatch.setattr(sources, "run", pip := MagicMock())
    with pytest.raises(ModelError, match="no file was downloaded"):
        store.fetch([asset(WheelMember("holder==1.0", member)) for member in ("one", "two")])
    assert pip.call_count == 1


def test_a_damaged_copy_with_no_source_is_rejected(cache):
    cache.mkdir()
    (cache / "net.bin").write_bytes(CONTENT[1:])
    with pytest.raises(ModelError, match=r"net\.bin has the wrong checksum"):
        store.fetch([asset()])


def test_a_cache_that_cannot_be_used_is_not_blamed_on_the_network(cache, server):
    url, requests = server
    cache.write_bytes(b"")
    with pytest.raises(ModelError, match=r"net\.bin: it cannot be written.*KINETRACE_MODELS"):
        store.fetch([asset(url("good"), url("spare"))])
    assert requests == ["/good"]
    cache.unlink()
    (cache / "net.bin").mkdir(parents=True)
    with pytest.raises(ModelError, match=r"net\.bin: it cannot be read"):
        store.fetch([asset()])


def test_each_asset_is_looked_for_once(cache, server, monkeypatch):
    monkeypatch.setattr(store, "find", find := MagicMock(wraps=store.find))
    for call_count in (1, 2):  # The first call downloads it, and the second finds it.
        assert store.fetch([asset(server[0]("good"))]) == [cache / "net.bin"]
        assert find.call_count == call_count


def test_the_kinetrace_models_folder_is_searched_first(cache, tmp_path, monkeypatch):
    (tmp_path / "net.bin").write_bytes(CONTENT)
    monkeypatch.setenv("KINETRACE_MODELS", str(tmp_path))
    assert store.fetch([asset()]) == [tmp_path / "net.bin"]


def test_a_file_is_extracted_from_a_wheel_that_pip_downloads(cache, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "holder-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("holder/net.bin", CONTENT)
        wheel.writestr("holder-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: holder\nVersion: 1.0\n")
        wheel.writestr("holder-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    assert store.fetch([asset(WheelMember("holder==1.0", "holder/net.bin"))])[0].read_bytes() == CONTENT


def test_without_npm_the_next_source_is_tried(cache, server, monkeypatch):
    monkeypatch.setattr(sources.shutil, "which", lambda _: None)
    assert store.fetch([asset(NpmMember("holder", "package/net.bin"), server[0]("good"))])[0].read_bytes() == CONTENT


def test_the_weights_on_pypi_are_enough_for_a_run_with_a_note(sample, request):
    originals = store.fetch([BLAZEPOSE_DETECTOR, BLAZEPOSE_FULL])
    cache = request.getfixturevalue("cache")
    cache.mkdir()
    for path in originals:
        (cache / path.name).write_bytes(path.read_bytes())
    networks = BlazePoseBackend.load("balanced", no_progress)
    assert networks.refinement_model is networks.pose_model
    assert "kinetrace models fetch blazepose-heavy" in networks.notes[0]


def test_a_file_is_extracted_from_any_folder_of_a_zip(cache, server, tmp_path):
    with zipfile.ZipFile(tmp_path / "sdk.zip", "w") as archive:
        archive.writestr("2023/model/deploy.json", "{}")
        archive.writestr("2023/model/end2end.onnx", CONTENT)
    address = server[0]("sdk.zip").address
    wanted = asset(ZipMember(address, "other.onnx"), ZipMember(address, "end2end.onnx"))
    assert store.fetch([wanted])[0].read_bytes() == CONTENT
