"""Network checksums, and the cache of compiled networks."""

import hashlib
from unittest.mock import MagicMock

import numpy as np
from support.assets import CONTENT, asset

from kinetrace.core.files import combined_sha256
from kinetrace.lift.features import FEATURE_COUNT
from kinetrace.lift.lifter import DEFAULT_WEIGHTS
from kinetrace.models import store
from kinetrace.models.runtimes import openvino_cpu
from kinetrace.models.runtimes.interface import network_sha256


def test_a_model_is_hashed_once_for_finding_and_running_it(cache, monkeypatch):
    store.save(CONTENT, cache / "net.bin")
    monkeypatch.setattr(hashlib, "file_digest", digest := MagicMock(wraps=hashlib.file_digest))
    assert network_sha256(*store.fetch([asset()])) == asset().sha256 and digest.call_count == 1


def test_a_compiled_network_is_reused_and_a_damaged_one_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(openvino_cpu, "cache_folder", lambda: tmp_path)
    features = np.random.default_rng(0).normal(size=(1, 90, FEATURE_COUNT)).astype(np.float32)

    def infer():
        return openvino_cpu.OpenVinoNetwork(DEFAULT_WEIGHTS, ("joints",), exact=True)(features)[0]

    fresh = infer()
    (saved,) = tmp_path.glob("compiled/*.blob")
    written = saved.stat().st_mtime_ns
    np.testing.assert_array_equal(infer(), fresh)
    assert saved.stat().st_mtime_ns == written
    saved.write_bytes(saved.read_bytes()[:-5000] + bytes(5000))
    np.testing.assert_array_equal(infer(), fresh)


def test_weights_in_a_second_file_count_in_the_hash(tmp_path):
    (tmp_path / "a.onnx").write_bytes(CONTENT)
    hashes = {network_sha256(tmp_path / "a.onnx")}
    for weights in (b"first", b"second"):
        (tmp_path / "a.onnx.data").write_bytes(weights)
        hashes.add(network_sha256(tmp_path / "a.onnx"))
    assert len(hashes) == 3


def test_a_network_in_two_files_is_hashed_once(tmp_path, monkeypatch):
    files = [tmp_path / "a.onnx", tmp_path / "a.onnx.data"]
    for file in files:
        file.write_bytes(file.name.encode())
    expected = combined_sha256(files)
    monkeypatch.setattr(hashlib, "file_digest", digest := MagicMock(wraps=hashlib.file_digest))
    assert network_sha256(files[0]) == network_sha256(files[0]) == expected and digest.call_count == 2
