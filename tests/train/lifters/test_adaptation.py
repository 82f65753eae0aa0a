"""The inputs of adaptation. Whether it learns is tested in slow/."""

import numpy as np
import pytest
import torch
from support.rigs import cameras_around, write_view

import kinetrace
from kinetrace import InputError
from kinetrace.core.options import no_progress
from kinetrace.formats.capture import capture_npz
from kinetrace.lift.backends import OnnxLifterBackend
from kinetrace.lift.lifter import CAUSAL_WEIGHTS, DEFAULT_WEIGHTS
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.train.lifters import adaptation


@pytest.mark.parametrize("path", [DEFAULT_WEIGHTS, CAUSAL_WEIGHTS], ids=lambda path: path.stem)
def test_adapting_starts_from_the_shipped_weights(path):
    features, backend = np.random.default_rng(0).normal(size=(1, 90, 65)).astype(np.float32), OnnxLifterBackend(path)
    network = adaptation._load_network(path, backend)[1]
    np.testing.assert_allclose(network(torch.from_numpy(features)).detach(), backend(features)[0], atol=1e-4)


def test_adapting_reads_a_folders_captures_and_recordings_once_each(tmp_path):
    def tracks(source):
        return len(adaptation.read_tracks([source], CaptureOptions(), no_progress))

    with pytest.raises(InputError, match="there is no video"):
        tracks(tmp_path)
    first, _ = (write_view(tmp_path / f"{n}.csv", camera, seconds=2) for n, camera in enumerate(cameras_around(2)))
    (result := tmp_path / "out" / "0").mkdir(parents=True)
    capture_npz.write(kinetrace.capture(first), result / capture_npz.FILENAME)
    assert [tracks(source) for source in (result / capture_npz.FILENAME, result, result.parent, tmp_path)] == [
        1,
        1,
        1,
        2,
    ]
