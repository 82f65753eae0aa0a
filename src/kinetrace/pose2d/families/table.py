"""Tells a file's family by its inputs and outputs."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kinetrace.core.errors import InputError
from kinetrace.models.interface import MASK, sha256_of_network
from kinetrace.models.runtime import layout_of
from kinetrace.pose2d.choices import Choices
from kinetrace.pose2d.families.bottom_up import BottomUp
from kinetrace.pose2d.families.card import Card
from kinetrace.pose2d.families.coordinates import Coordinates
from kinetrace.pose2d.families.detr import Detr
from kinetrace.pose2d.families.heatmaps import Heatmaps, HeatmapsWithOffsets
from kinetrace.pose2d.families.rtmo import Rtmo
from kinetrace.pose2d.families.simcc import Simcc
from kinetrace.pose2d.families.top_down import TopDown
from kinetrace.pose2d.families.whole import WholePicture
from kinetrace.pose2d.families.yolo import Yolo5, Yolo8, YoloPose
from kinetrace.pose2d.families.yolox import Yolox

_PICTURE, _CROP = (640, 640), (192, 256)  # for a network that takes any size
_LARGEST_SIDE = 4096

# Each is built from a `Card` that it `fits`; the first that does is taken. The words are its outputs, less the batch.
FAMILIES = (
    (YoloPose, "YOLO pose (56, cells)"),
    (Yolo8, "YOLOv8 and 11 (4 + classes, cells)"),
    (Yolo5, "YOLOv5 (3 x cells, 5 + classes)"),
    (Yolox, "YOLOX (cells, 5 + classes) or (N, 5)"),
    (Detr, "DETR (N, 92), (N, 4)"),
    (Rtmo, "RTMO (N, 5), (N, joints, 3)"),
    (Simcc, "RTMPose (joints, 2 W), (joints, 2 H)"),
    (Heatmaps, "HRNet, SimpleBaseline and ViTPose (joints, H / 4, W / 4)"),
    (BottomUp, "everyone's heatmaps, then fields or tags, with the grouping named in the metadata"),
    (HeatmapsWithOffsets, "heatmaps, then offsets (2 x joints, H / 4, W / 4)"),
    (Coordinates, "coordinates (joints, 2 or 3), with the joints named in the metadata"),
)


def opened(path: Path, choices: Choices) -> TopDown | WholePicture:
    """Raises InputError for a file that is not of a known family, or does not run."""
    try:
        sha256 = sha256_of_network(path)
        for card in _cards(path, choices, sha256):
            for family, _ in FAMILIES:
                if family.fits(card) and not (card.any_size and issubclass(family, TopDown) and card.size == _PICTURE):
                    model = family(card)
                    if not card.any_size or family is not Detr:  # what cannot run fails now, not deep in a video
                        model.network(np.zeros((1, *card.size[::-1], 3), np.uint8))
                    return model
        layout = layout_of(path, sha256=sha256)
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


def _cards(path: Path, choices: Choices, sha256: str) -> Iterator[Card]:
    """One for each size at which the network might be meant to run."""
    layout = layout_of(path, sha256=sha256)
    match [shape for name, shape in layout.inputs.items() if name != MASK]:
        case [(_, 3, int(height), int(width))]:
            if max(width, height) <= _LARGEST_SIDE:
                yield Card(path, layout, (width, height), False, choices)
        case [(_, 3, _, _)]:
            for usual in (_PICTURE, _CROP):
                said = Card(path, layout, usual, True, choices).numbers("input_size", usual, least=16)
                size = min(int(said[0]), _LARGEST_SIDE), min(int(said[1]), _LARGEST_SIDE)
                try:
                    yield Card(path, layout_of(path, size, sha256), size, True, choices)
                except RuntimeError:  # a transformer may say that it takes any size, and have places for one
                    continue
