"""Recognises an ONNX file's family by the shapes of its inputs and outputs."""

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
from kinetrace.pose2d.families.yolo import Yolo5, Yolo8, YoloEndToEnd, YoloPose
from kinetrace.pose2d.families.yolox import Yolox

FamilyModel = TopDownModel | FullImageModel

_DEFAULT_IMAGE_SIZE, _DEFAULT_CROP_SIZE = (640, 640), (192, 256)  # for a network that takes any size
_MAX_INPUT_PX = 4096

# The first family that `matches` a file is built from it. The text describes its outputs, without the batch.
FAMILIES = (
    (YoloPose, "YOLO pose (56, cells)"),
    (Yolo8, "YOLOv8 and 11 (4 + classes, cells)"),
    (Yolo5, "YOLOv5 (3 x cells, 5 + classes)"),
    (Yolox, "YOLOX (cells, 5 + classes) or (N, 5)"),
    (YoloEndToEnd, "end-to-end YOLO (300, 6) or (300, 57)"),
    (Detr, "DETR (N, 92), (N, 4)"),
    (Rtmo, "RTMO (N, 5), (N, joints, 3)"),
    (SimccModel, "RTMPose (joints, 2 W), (joints, 2 H)"),
    (HeatmapModel, "HRNet, SimpleBaseline and ViTPose (joints, H / 4, W / 4)"),
    (BottomUpModel, "bottom-up heatmaps, then affinity fields or tags, with the grouping named in the metadata"),
    (OffsetHeatmapModel, "heatmaps, then offsets (2 x joints, H / 4, W / 4)"),
    (CoordinateModel, "coordinates (joints, 2 or 3), with the joints named in the metadata"),
)


def open_model(path: Path, options: NetworkOptions) -> FamilyModel:
    """Raises InputError for a file that is not of a known family, or does not run."""
    try:
        sha256 = network_sha256(path)
        for file in _candidate_files(path, options, sha256):
            sized_for_images = file.dynamic_size and file.size == _DEFAULT_IMAGE_SIZE
            for family, _ in FAMILIES:
                if family.matches(file) and (family.detects_people or not sized_for_images):
                    model = family(file)
                    if not file.dynamic_size or family is not Detr:  # what cannot run fails now, not deep in a video
                        model.network(np.zeros((1, *file.size[::-1], 3), np.uint8))
                    return model
        signature = read_signature(path, sha256=sha256)
    except (OSError, RuntimeError) as error:
        cause = "".join([line for line in str(error).splitlines() if line.strip()][-1:])[:200]
        raise InputError(
            f"{path}: this is not an ONNX network that can be run ({cause}). Export the model as ONNX."
        ) from error
    raise InputError(
        f"{path}: this network is not of a known family. It {signature}.\n"
        "The known families take images of shape (batch, 3, H, W), and output for each image:\n"
        + "\n".join(f"  {description}" for _, description in FAMILIES)
    )


def _candidate_files(path: Path, options: NetworkOptions, sha256: str) -> Iterator[ModelFile]:
    """Yields the file at each input size at which the network might be meant to run."""
    signature = read_signature(path, sha256=sha256)
    match [shape for name, shape in signature.inputs.items() if name != PIXEL_MASK_INPUT]:
        case [(_, 3, int(height), int(width))]:
            if max(width, height) <= _MAX_INPUT_PX:
                yield ModelFile(path, signature, (width, height), False, options)
        case [(_, 3, _, _)]:
            for default in (_DEFAULT_IMAGE_SIZE, _DEFAULT_CROP_SIZE):
                stated = ModelFile(path, signature, default, True, options).read_numbers(
                    "input_size", default, minimum=16
                )
                size = min(int(stated[0]), _MAX_INPUT_PX), min(int(stated[1]), _MAX_INPUT_PX)
                try:
                    yield ModelFile(path, read_signature(path, size, sha256), size, True, options)
                except RuntimeError:  # a transformer may declare any size, but have position embeddings for only one
                    continue
