"""Lists the channels of BlazePose's landmark networks that never activate.

Run it as `python -m benchmarks.networks.idle_channels DATA`.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.support.lsp_photos import LSP, read_lsp
from kinetrace.media.source import open_source
from kinetrace.models import pruning, store
from kinetrace.models.catalog import BLAZEPOSE_FULL, BLAZEPOSE_HEAVY, BLAZEPOSE_LITE
from kinetrace.models.runtimes.openvino_import import core, ov
from kinetrace.pose2d.roi import Roi

_TUNING_PHOTOS = range(1, 1001, 2)
_MAX_IDLE_ACTIVATION = 1e-3  # Activations range from 0 to 6.


def crops(data: Path) -> Iterator[np.ndarray]:
    """Yields (1, 256, 256, 3) crops from 0 to 1. A third are far off centre, rotated and zoomed, as in a search."""
    rng = np.random.default_rng(0)
    for photo in read_lsp(data / "images2d" / "lsp", _TUNING_PHOTOS):
        x, y, side, angle = Roi.around_keypoints(photo.points, LSP)
        dx, dy, zoom, rotation = rng.normal(0, (0.2, 0.2, 0.6, 1.5)) * rng.choice([0.1, 0.1, 1])
        region = Roi(x + dx * side, y + dy * side, side * np.exp(zoom), angle + rotation)
        (frame,) = open_source(photo.path).frames()
        yield frame.crop(region.to_image(256, rng.random() < 0.5), (256, 256))[None] / np.float32(255)


def find_idle_channels(path: Path, data: Path) -> list[list[str]]:
    original = core().read_model(path)
    model = ov.Model([original.output(name).get_node() for name in pruning.LANDMARK_OUTPUTS], original.get_parameters())
    clamps = [
        clamp
        for block in pruning.prunable_blocks(model)
        for clamp in (block.expansion_activation, block.depthwise_activation)
    ]
    peaks = [ov.opset13.reduce_max(clamp, np.array([0, 2, 3])).output(0) for clamp in clamps]
    network = core().compile_model(ov.Model(peaks, model.get_parameters()), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    highest = np.max([np.concatenate(network(crop).to_tuple()) for crop in crops(data)], axis=0)
    layers = np.split(highest < _MAX_IDLE_ACTIVATION, np.cumsum([peak.shape[0] for peak in peaks])[:-1])
    return np.reshape([np.packbits(idle).tobytes().hex() for idle in layers], (-1, 2)).tolist()


if __name__ == "__main__":
    assets = [BLAZEPOSE_LITE, BLAZEPOSE_FULL, BLAZEPOSE_HEAVY]
    found = {
        a.sha256: find_idle_channels(p, Path(sys.argv[1])) for a, p in zip(assets, store.fetch(assets), strict=True)
    }
    pruning.IDLE_CHANNELS_FILE.write_text(json.dumps(found, indent=0) + "\n", encoding="utf-8")
