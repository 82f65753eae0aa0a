"""Network checksums, and the cache of compiled networks."""

import hashlib
from unittest.mock import MagicMock

import numpy as np
import onnx
import pytest
from support import toy_networks
from support.assets import CONTENT, asset

from kinetrace.core.files import combined_sha256
from kinetrace.lift.features import CONTEXT_COUNT, FEATURE_COUNT
from kinetrace.lift.lifter import DEFAULT_WEIGHTS
from kinetrace.models import store
from kinetrace.models.conversion.graph import OnnxGraphBuilder
from kinetrace.models.runtimes import cuda, openvino_cpu
from kinetrace.models.runtimes.interface import InputPreprocessing, network_sha256


def test_a_model_is_hashed_once_for_finding_and_running_it(cache, monkeypatch):
    store.save(CONTENT, cache / "net.bin")
    monkeypatch.setattr(hashlib, "file_digest", digest := MagicMock(wraps=hashlib.file_digest))
    assert network_sha256(*store.fetch([asset()])) == asset().sha256 and digest.call_count == 1


def test_a_compiled_network_is_reused_and_a_damaged_one_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(openvino_cpu, "cache_folder", lambda: tmp_path)
    features = np.random.default_rng(0).normal(size=(1, 90, FEATURE_COUNT + CONTEXT_COUNT)).astype(np.float32)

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


@pytest.mark.parametrize("batch", ["n", 2])
def test_openvino_and_onnxruntime_give_the_same_outputs(tmp_path, batch):
    toy_networks.heatmaps(path := tmp_path / "a.onnx", shape=(batch, 3, 32, 24), decoder="dark")
    pixels = InputPreprocessing((24, 32), (120, 110, 100), (60, 55, 50), bgr=True)
    crops = np.random.default_rng(0).integers(0, 255, (35, 32, 24, 3), np.uint8)
    network = openvino_cpu.OpenVinoNetwork(
        path, ("heatmaps",), exact=True, preprocessing=pixels, batch=1 if batch == "n" else batch
    )
    (from_onnxruntime,) = cuda.CudaNetwork(path, ("heatmaps",), pixels, provider="CPUExecutionProvider")(crops)
    assert from_onnxruntime.shape == (35, 17, 8, 6)
    np.testing.assert_allclose(network(crops)[0], from_onnxruntime, atol=1e-4)
    assert network.metadata == {"kinetrace.decoder": "dark"}


def test_a_quantised_network_runs_in_floats_and_agrees_with_onnxruntime(tmp_path, monkeypatch):
    """OpenVINO's integer kernels miscompute some real networks. The suite `yolo-pose` measures one."""
    monkeypatch.setattr(openvino_cpu, "cache_folder", lambda: tmp_path)
    rng, graph = np.random.default_rng(0), OnnxGraphBuilder({})
    scale, zero = np.float32(1 / 255), graph.op("Cast", [0], to=onnx.TensorProto.UINT8)
    image = graph.op("DequantizeLinear", graph.op("QuantizeLinear", "input", scale, zero), scale, zero)
    integers = graph.op("Cast", rng.integers(-127, 128, (16, 3, 3, 3)), to=onnx.TensorProto.INT8)
    maps = graph.op("Conv", image, graph.op("DequantizeLinear", integers, scale))
    toy_networks.save_network(path := tmp_path / "a.onnx", graph, (1, 3, 16, 16), {"maps": maps})
    pixels, crops = InputPreprocessing((16, 16), std=(255.0,) * 3), rng.integers(0, 255, (1, 16, 16, 3), np.uint8)
    network = openvino_cpu.OpenVinoNetwork(path, ("maps",), exact=True, preprocessing=pixels)
    (expected,) = cuda.CudaNetwork(path, ("maps",), pixels, provider="CPUExecutionProvider")(crops)
    np.testing.assert_allclose(network(crops)[0], expected, atol=1e-4)
    layers = [node.get_rt_info() for node in network._load().get_runtime_model().get_ops()]
    assert [info["runtimePrecision"].astype(str) for info in layers if info["layerType"] == "Convolution"] == ["f32"]


def test_a_second_copy_of_a_network_is_loaded_only_while_the_first_is_in_use(monkeypatch):
    network = openvino_cpu.OpenVinoNetwork(DEFAULT_WEIGHTS, ("joints",), exact=True)
    monkeypatch.setattr(network, "_load", load := MagicMock(wraps=network._load))
    features = np.random.default_rng(0).normal(size=(1, 90, FEATURE_COUNT + CONTEXT_COUNT)).astype(np.float32)
    network.preload()
    network.preload()
    (expected,) = network(features)
    assert load.call_count == 1
    with network.run(features) as (first,), network.run(0 * features) as (second,):
        assert load.call_count == 2 and (first == expected).all() and (second != expected).any()
