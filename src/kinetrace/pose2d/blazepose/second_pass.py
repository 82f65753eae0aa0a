"""BlazePose's outputs that tracking leaves out: 3D landmarks and segmentation masks.

They are read in a second pass over the frames, around keypoints from any model, so tracking never pays for them.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import Progress
from kinetrace.core.skeleton import BLAZEPOSE
from kinetrace.media.frame import Frame
from kinetrace.media.source import FrameSource, read_ahead
from kinetrace.models.runtimes.openvino_cpu import OpenVinoNetwork
from kinetrace.pose2d.backend import inference_pool
from kinetrace.pose2d.roi import Roi, rotation_matrix

_WORLD_OUTPUT, _MASK_OUTPUT = "Identity_4", "Identity_2"
_CROP_PX, _BLOCK_FRAMES = 256, 8
_Result = TypeVar("_Result")


class PersonMask(NamedTuple):
    """(S, S) logits that are positive on the person, and the (2, 3) affine transform from them to the image."""

    logits: np.ndarray
    to_image: np.ndarray


def estimate_world_landmarks(
    weights: Path, source: FrameSource, tracks: Sequence[Keypoints], progress: Progress
) -> list[np.ndarray]:
    """Each track's (T, J, 3) `BLAZEPOSE` joints, in metres about the hips, as a camera that looks at them sees them."""
    network = _load_network(weights, _WORLD_OUTPUT)

    def estimate(frame: Frame, roi: Roi) -> np.ndarray:
        points = _run(network, frame, roi).reshape(-1, 3)[: len(BLAZEPOSE)]
        points[:, :2] = points[:, :2] @ rotation_matrix(roi.angle).T
        return points

    found = _map_rois(estimate, source, tracks, functools.partial(progress, "Estimating 3D"))
    missing = np.full((len(BLAZEPOSE), 3), np.nan, np.float32)
    return [np.stack([missing if points is None else points for points in track]) for track in found]


def estimate_masks(
    weights: Path, source: FrameSource, tracks: Sequence[Keypoints], progress: Progress
) -> list[list[PersonMask | None]]:
    """A mask for each row of each track."""
    network = _load_network(weights, _MASK_OUTPUT)

    def estimate(frame: Frame, roi: Roi) -> PersonMask:
        return PersonMask(_run(network, frame, roi)[..., 0], roi.to_image(_CROP_PX))

    return _map_rois(estimate, source, tracks, functools.partial(progress, "Finding silhouettes"))


@functools.cache
def _load_network(weights: Path, output: str) -> OpenVinoNetwork:
    # In bf16, the 3D landmarks are wrong by about 10 cm, and a mask by 2 % of its area.
    return OpenVinoNetwork(weights, (output,), (0, 1), exact=True)


def _run(network: OpenVinoNetwork, frame: Frame, roi: Roi) -> np.ndarray:
    return network(frame.crop(roi.to_image(_CROP_PX), (_CROP_PX, _CROP_PX))[None])[0][0]


def _map_rois(
    estimate: Callable[[Frame, Roi], _Result],
    source: FrameSource,
    tracks: Sequence[Keypoints],
    progress: Callable[[int, int], None],
) -> list[list[_Result | None]]:
    """Decodes the source once, and calls `estimate` for each row of each track that has a keypoint."""
    results: list[list[_Result | None]] = [[None] * len(track.frames) for track in tracks]
    wanted = {index for track in tracks for index in track.frames.tolist()}

    def visit(job: tuple[Frame, int]) -> None:
        frame, person = job
        track = tracks[person]
        if (row := track.row_of(frame.index)) is not None and np.isfinite(track.points[row]).any():
            results[person][row] = estimate(frame, Roi.around_keypoints(track.points[row], track.skeleton))

    last, done = max(wanted, default=-1), 0
    with inference_pool() as pool, closing(read_ahead(source.frames(), _BLOCK_FRAMES)) as decoded:
        frames = (f for f in itertools.takewhile(lambda frame: frame.index <= last, decoded) if f.index in wanted)
        while block := list(itertools.islice(frames, _BLOCK_FRAMES)):
            list(pool.map(visit, itertools.product(block, range(len(tracks)))))
            progress(done := done + len(block), len(wanted))
    return results
