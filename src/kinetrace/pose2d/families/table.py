"""Tells a file's family by its inputs and outputs."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.core.options import NetworkOptions
from kinetrace.models.runtimes.interface import PIXEL_MASK_INPUT, network_sha256
from kinetrace.models.runtimes.openvino_cpu import read_signature
from kinetrace.pose2d.families.bottom_up import BottomUpModel
from kinetrace.pose2d.families.coordinates import CoordinateModel
from kinetrace.pose2d.families.detr import Detr
from kinetrace.pose2d.families.full_image import FullImageModel
from kinetrace.pose2d.families.heatmaps import HeatmapModel, OffsetHeatmapModel
from kinetrace.pose2d.families.model_file import ModelFile
from kinetrace.pose2d.families.rtmo import Rtmo
from kinetrace.pose2d.families.simcc import SimccModel
from kinetrace.pose2d.families.top_down import TopDownModel
from kinetrace.pose2d.families.yolo import Yolo5, Yolo8, YoloPose
from kinetrace.pose2d.families.yolox import Yolox

_PICTURE, _CROP = (640, 640), (192, 256)  # for a network that takes any size
_LARGEST_SIDE = 4096

# Each is built from a `ModelFile` that it `fits`; the first that does is taken. The words are its outputs, less the batch.
FAMILIES = (
    (YoloPose, "YOLO pose (56, cells)"),
    (Yolo8, "YOLOv8 and 11 (4 + classes, cells)"),
    (Yolo5, "YOLOv5 (3 x cells, 5 + classes)"),
    (Yolox, "YOLOX (cells, 5 + classes) or (N, 5)"),
    (Detr, "DETR (N, 92), (N, 4)"),
    (Rtmo, "RTMO (N, 5), (N, joints, 3)"),
    (SimccModel, "RTMPose (joints, 2 W), (joints, 2 H)"),
    (HeatmapModel, "HRNet, SimpleBaseline and ViTPose (joints, H / 4, W / 4)"),
    (BottomUpModel, "everyone's heatmaps, then fields or tags, with the grouping named in the metadata"),
    (OffsetHeatmapModel, "heatmaps, then offsets (2 x joints, H / 4, W / 4)"),
    (CoordinateModel, "coordinates (joints, 2 or 3), with the joints named in the metadata"),
)


def open_model(path: Path, choices: NetworkOptions) -> TopDownModel | FullImageModel:
    """Raises InputError for a file that is not of a known family, or does not run."""
    try:
        sha256 = network_sha256(path)
        for card in _cards(path, choices, sha256):
            for family, _ in FAMILIES:
                if family.fits(card) and not (
                    card.any_size and issubclass(family, TopDownModel) and card.size == _PICTURE
                ):
                    model = family(card)
                    if not card.any_size or family is not Detr:  # what cannot run fails now, not deep in a video
                        model.network(np.zeros((1, *card.size[::-1], 3), np.uint8))
                    return model
        layout = read_signature(path, sha256=sha256)
    except (OSError, RuntimeError) as error:
        cause = [line for line in str(error).splitlines() if line.strip()][-1:]
        raise InputError(
            f"{path}: this is no ONNX network that can be run ({''.join(cause)[:200]}). Export the model as ONNX."
        ) from error
    raise InputError(
        f"{path}: this network is of no known family. It {layout}.\n"
        "The known ones take a picture (batch, 3, H, W), and give for each:\n"
        + "\n".join(f"  {words}" for _, words in FAMILIES)
    )


def _cards(path: Path, choices: NetworkOptions, sha256: str) -> Iterator[ModelFile]:
    """One for each size at which the network might be meant to run."""
    layout = read_signature(path, sha256=sha256)
    match [shape for name, shape in layout.inputs.items() if name != PIXEL_MASK_INPUT]:
        case [(_, 3, int(height), int(width))]:
            if max(width, height) <= _LARGEST_SIDE:
                yield ModelFile(path, layout, (width, height), False, choices)
        case [(_, 3, _, _)]:
            for usual in (_PICTURE, _CROP):
                said = ModelFile(path, layout, usual, True, choices).numbers("input_size", usual, least=16)
                size = min(int(said[0]), _LARGEST_SIDE), min(int(said[1]), _LARGEST_SIDE)
                try:
                    yield ModelFile(path, read_signature(path, size, sha256), size, True, choices)
                except RuntimeError:  # a transformer may say that it takes any size, and have places for one
                    continue
