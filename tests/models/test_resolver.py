"""Resolving model names, Hugging Face downloads, and `fetch_models`."""

import shutil
import socket
from unittest.mock import MagicMock

import huggingface_hub.errors
import pytest
from support.assets import CONTENT, asset

from kinetrace import InputError, ModelError
from kinetrace.models import hub, resolver, store


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """Replaces the hub with a local folder, and records the requested files."""
    requested = []

    def download(name, file, local_files_only):
        requested.append(file)
        if name != "owner/model":
            raise OSError("404 Repository Not Found")
        if not (tmp_path / file).exists():
            raise huggingface_hub.errors.RemoteEntryNotFoundError("404", response=MagicMock())
        return str(tmp_path / file)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", MagicMock())
    return requested


@pytest.mark.parametrize("by_variable", [False, True])
def test_cached_files_are_copied_to_the_output_folder(cache, server, tmp_path, monkeypatch, by_variable):
    url, requests = server
    monkeypatch.setattr(resolver, "DEFAULT_ASSETS", {"net": asset(url("good"))})
    resolver.fetch_models()
    folder = tmp_path / "weights"
    if by_variable:
        monkeypatch.setenv("KINETRACE_MODELS", str(folder))
    assert resolver.fetch_models(folder=None if by_variable else folder) == [folder / "net.bin"]
    assert (folder / "net.bin").read_bytes() == CONTENT and requests == ["/good"]


def test_the_output_folder_serves_named_models_with_no_network(cache, repository, tmp_path, monkeypatch):
    monkeypatch.setattr(resolver, "DEFAULT_ASSETS", {"net": asset()})
    store.save(CONTENT, cache / "net.bin")
    (tmp_path / "model.onnx").write_bytes(CONTENT)
    paths = resolver.fetch_models(["owner/model"], tmp_path / "weights")
    shutil.rmtree(cache)
    repository.clear()
    monkeypatch.setenv("KINETRACE_MODELS", str(tmp_path / "weights"))
    assert [*store.fetch([asset()]), resolver.resolve_model("owner/model")] == paths and not repository


def test_only_onnx_configuration_and_safetensors_are_requested_and_only_once(cache, repository, tmp_path):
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


def test_an_unresponsive_hub_is_contacted_only_once(cache, tmp_path, monkeypatch):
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
