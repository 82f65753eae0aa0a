import pytest
from PIL import Image
from support import toy_networks

from kinetrace.core.options import NetworkOptions
from kinetrace.media.frame import Frame
from kinetrace.pose2d.loader import load_backend
from kinetrace.pose2d.roi import Roi


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("模型 toys")


@pytest.fixture(scope="package")
def files(folder):
    """A toy pose model and a toy detector, as options."""
    return {
        "model": toy_networks.heatmaps(folder / "maps.onnx"),
        "detector": toy_networks.detector(folder / "boxes.onnx"),
    }


@pytest.fixture(scope="package")
def clip(folder):
    """A folder of 28 images of `toy_networks.walkers`."""
    (folder / "clip").mkdir()
    for index in range(28):
        Image.fromarray(toy_networks.draw_people(toy_networks.walkers(index))).save(folder / "clip" / f"{index}.png")
    return folder / "clip"


@pytest.fixture(scope="package")
def blazepose(sample):
    return load_backend(NetworkOptions("balanced"))


@pytest.fixture(scope="package")
def walker(walking, blazepose):
    """Frames of a walking person, and the pose in the first."""
    frames = [Frame.from_rgb(image, index, index / 30) for index, image in enumerate(walking)]
    (proposal, *_) = blazepose.face_detector.propose(frames[0], Roi(240, 120, 240), 0.3)
    pose = blazepose.pose_model.estimate(frames[0], proposal.roi)
    return frames, blazepose.pose_model.estimate(frames[0], pose.roi)
