import functools
import hashlib
import http.server
import shutil
import socket
import threading
import zipfile
from dataclasses import replace
from unittest.mock import MagicMock

import huggingface_hub.errors
import numpy as np
import pytest

from kinetrace import InputError, ModelError
from kinetrace.core.options import no_progress
from kinetrace.lift.features import FEATURE_COUNT
from kinetrace.lift.lifter import DEFAULT_WEIGHTS
from kinetrace.models import hub, resolver, sources, store
from kinetrace.models.catalog import BLAZEPOSE_DETECTOR, BLAZEPOSE_FULL, Asset
from kinetrace.models.runtimes import openvino_cpu
from kinetrace.models.runtimes.interface import network_sha256
from kinetrace.models.sources import NpmMember, Url, WheelMember, ZipMember
from kinetrace.pose2d.blazepose.backend import BlazePoseBackend

CONTENT = b"weights" * 100


def asset(*where):
    return Asset("net", "net.bin", hashlib.sha256(CONTENT).hexdigest(), "", "", where)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "模型 cache"
    monkeypatch.delenv("KINETRACE_MODELS", raising=False)
    monkeypatch.setattr(store, "cache_folder", lambda: folder)
    return folder


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `good` and `bad` on loopback, and lists what was asked for."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "good").write_bytes(CONTENT)
    (tmp_path / "bad").write_bytes(CONTENT[1:])
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield (lambda name: Url(f"http://127.0.0.1:{httpd.server_port}/{name}")), requests
        httpd.shutdown()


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


def test_a_package_that_does_not_come_is_asked_for_once(cache, monkeypatch):
    monkeypatch.setattr(sources, "run", pip := MagicMock())
    with pytest.raises(ModelError, match="nothing came"):
        store.fetch([asset(WheelMember("holder==1.0", member)) for member in ("one", "two")])
    assert pip.call_count == 1


def test_a_damaged_copy_with_no_source_is_refused(cache):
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


@pytest.mark.parametrize("by_variable", [False, True])
def test_what_is_cached_already_is_gathered_too(cache, server, tmp_path, monkeypatch, by_variable):
    url, requests = server
    monkeypatch.setattr(resolver, "DEFAULT_ASSETS", {"net": asset(url("good"))})
    resolver.fetch_models()
    folder = tmp_path / "weights"
    if by_variable:
        monkeypatch.setenv("KINETRACE_MODELS", str(folder))
    assert resolver.fetch_models(folder=None if by_variable else folder) == [folder / "net.bin"]
    assert (folder / "net.bin").read_bytes() == CONTENT and requests == ["/good"]


def test_a_gathered_folder_serves_named_models_with_no_network(cache, repository, tmp_path, monkeypatch):
    monkeypatch.setattr(resolver, "DEFAULT_ASSETS", {"net": asset()})
    store.save(CONTENT, cache / "net.bin")
    (tmp_path / "model.onnx").write_bytes(CONTENT)
    paths = resolver.fetch_models(["owner/model"], tmp_path / "weights")
    shutil.rmtree(cache)
    repository.clear()
    monkeypatch.setenv("KINETRACE_MODELS", str(tmp_path / "weights"))
    assert [*store.fetch([asset()]), resolver.resolve_model("owner/model")] == paths and not repository


def test_a_model_is_hashed_once_for_finding_and_running_it(cache, monkeypatch):
    store.save(CONTENT, cache / "net.bin")
    monkeypatch.setattr(hashlib, "file_digest", digest := MagicMock(wraps=hashlib.file_digest))
    assert network_sha256(*store.fetch([asset()])) == asset().sha256 and digest.call_count == 1


def test_a_folder_of_the_users_own_comes_first(cache, tmp_path, monkeypatch):
    (tmp_path / "net.bin").write_bytes(CONTENT)
    monkeypatch.setenv("KINETRACE_MODELS", str(tmp_path))
    assert store.fetch([asset()]) == [tmp_path / "net.bin"]


def test_a_member_comes_out_of_a_wheel_through_pip(cache, tmp_path, monkeypatch):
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


def test_the_weights_on_pypi_are_enough_for_a_run_which_says_so(sample, request):
    originals = store.fetch([BLAZEPOSE_DETECTOR, BLAZEPOSE_FULL])
    cache = request.getfixturevalue("cache")
    cache.mkdir()
    for path in originals:
        (cache / path.name).write_bytes(path.read_bytes())
    networks = BlazePoseBackend.load("balanced", no_progress)
    assert networks.refinement_model is networks.pose_model
    assert "kinetrace models fetch blazepose-heavy" in networks.notes[0]


def test_a_compiled_network_is_reused_and_a_damaged_one_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(openvino_cpu, "cache_folder", lambda: tmp_path)
    features = np.random.default_rng(0).normal(size=(1, 90, FEATURE_COUNT)).astype(np.float32)

    def answer():
        return openvino_cpu.OpenVinoNetwork(DEFAULT_WEIGHTS, ("joints",), exact=True)(features)[0]

    fresh = answer()
    (saved,) = tmp_path.glob("compiled/*.blob")
    written = saved.stat().st_mtime_ns
    np.testing.assert_array_equal(answer(), fresh)
    assert saved.stat().st_mtime_ns == written
    saved.write_bytes(saved.read_bytes()[:-5000] + bytes(5000))
    np.testing.assert_array_equal(answer(), fresh)


def test_a_member_comes_out_of_a_zip_whatever_its_folder(cache, server, tmp_path):
    with zipfile.ZipFile(tmp_path / "sdk.zip", "w") as archive:
        archive.writestr("2023/model/deploy.json", "{}")
        archive.writestr("2023/model/end2end.onnx", CONTENT)
    address = server[0]("sdk.zip").address
    wanted = asset(ZipMember(address, "other.onnx"), ZipMember(address, "end2end.onnx"))
    assert store.fetch([wanted])[0].read_bytes() == CONTENT


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """Stands in for the hub with a folder, and lists what was asked for."""
    asked = []

    def download(name, file, local_files_only):
        asked.append(file)
        if name != "owner/model":
            raise OSError("404 Repository Not Found")
        if not (tmp_path / file).exists():
            raise huggingface_hub.errors.RemoteEntryNotFoundError("404", response=MagicMock())
        return str(tmp_path / file)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", MagicMock())
    return asked


def test_only_onnx_settings_and_safetensors_are_asked_of_the_hub_and_only_once(cache, repository, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "detr", "auto_map": {"AutoModel": "own.Model"}}')
    for name in ("own.py", "pytorch_model.bin", "pose.onnx"):
        (tmp_path / name).write_bytes(CONTENT)
    with pytest.raises(InputError, match=r"owner/model: it holds no model\.onnx"):
        resolver.resolve_model("owner/model")
    assert resolver.resolve_model("owner/model:pose.onnx").read_bytes() == CONTENT
    resolver.resolve_model("owner/model:pose.onnx")
    assert repository == ["config.json", "model.safetensors", "model.onnx", "onnx/model.onnx", "pose.onnx"]
    (tmp_path / "model.safetensors").write_bytes(CONTENT)
    with pytest.raises(InputError, match="cannot be read"):
        resolver.resolve_model("owner/model")
    with pytest.raises(ModelError, match="wrong checksum"):
        hub.fetch("owner/model", sha256="0" * 64)
    with pytest.raises(ModelError, match=r"owner/typo.*404.*Check the name"):
        resolver.resolve_model("owner/typo")


def test_a_silent_hub_is_asked_only_once(cache, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        settings = {"HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/{revision}/{filename}", "ENDPOINT": address}
        settings |= {"HF_HUB_ETAG_TIMEOUT": 0.2, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": False}
        for name, value in (settings | {"HF_HUB_DISABLE_TELEMETRY": False}).items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("HF_TOKEN", "none")
        with pytest.raises(ModelError, match="Timeout"):
            resolver.resolve_model("detr")
        silent.setblocking(False)
        with silent.accept()[0] as connection:
            request = connection.recv(9999).decode()
        assert request.startswith("HEAD /facebook/detr-resnet-50/") and "torch" not in request
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_a_mistyped_path_is_not_sent_to_the_hub(cache, repository, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private").mkdir()
    for name in ("patients/model.onnx", "private/model", "/home/me/model", "a/b/c", "rtmpose", ""):
        with pytest.raises(InputError, match="no such model or file"):
            resolver.resolve_model(name)
    assert not repository


def test_weights_in_a_second_file_count_in_the_hash(tmp_path):
    (tmp_path / "a.onnx").write_bytes(CONTENT)
    hashes = {network_sha256(tmp_path / "a.onnx")}
    for weights in (b"first", b"second"):
        (tmp_path / "a.onnx.data").write_bytes(weights)
        hashes.add(network_sha256(tmp_path / "a.onnx"))
    assert len(hashes) == 3
