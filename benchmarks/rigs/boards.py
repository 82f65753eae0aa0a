"""Board calibration, on four webcam videos of a ChArUco board."""

import csv
import itertools
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

import numpy as np

from kinetrace.core.camera import OPENCV_PIXEL_OFFSET, Camera
from kinetrace.core.options import no_progress
from kinetrace.formats.calibration import read_cameras
from kinetrace.media.decode.video import Video
from kinetrace.media.frame import Frame
from kinetrace.rig.calibration.board import detection
from kinetrace.rig.calibration.board.solve import calibrate_cameras
from kinetrace.rig.calibration.board.spec import BoardSpec, CornerGrid

_BOARD, _CAMERAS, _FRAMES = BoardSpec.parse("charuco:4x5:0.054"), 4, 57
_GRID = CornerGrid(_BOARD.columns - 1, _BOARD.rows - 1, _BOARD.square)


class EvenFrames(Video):
    def frames(self) -> Generator[Frame]:
        return (frame for frame in super().frames() if frame.index % 2 == 0)


def charuco(data: Path) -> Iterator[str]:
    folder = data / "multiview" / "charuco_4cam"
    videos = [EvenFrames(folder / f"cam_{number}.mp4") for number in range(_CAMERAS)]
    pattern = detection.identify_board(_BOARD, videos, no_progress)
    tracks = [detection.track_board(pattern, video, video.path.stem, no_progress) for video in videos]
    rig = calibrate_cameras(tracks, pattern.grid, [None] * _CAMERAS)
    corners, reference = read_reference_corners(folder), list(read_cameras(folder / "camera_array.toml").values())
    late = int(np.abs(rig.offsets).argmax())
    others = np.where(np.arange(_CAMERAS)[:, None] == late, np.nan, corners)
    for title, cameras in (("kinetrace, from the even frames", rig.cameras), ("the author's calibration", reference)):
        yield f"{title}: {_format_errors(cameras, corners[1::2])}"
        errors = _format_errors(cameras, others[1::2])
        yield f"  without cam_{late}, whose clock is {rig.offsets[late]:+.2f} s off: {errors}"
        yield f"  focal lengths {', '.join(f'{camera.matrix[0, 0]:.0f}' for camera in cameras)} px"


def read_reference_corners(folder: Path) -> np.ndarray:
    """Returns the dataset's (frames, J, cameras, 2) corners, in the frame order of timestamps.csv."""
    with (folder / "timestamps.csv").open() as file:
        sync_indices = sorted({int(row["sync_index"]) for row in csv.DictReader(file)})
    corners = np.full((_FRAMES, len(_GRID.points), _CAMERAS, 2), np.nan)
    with (folder / "xy.csv").open() as file:
        for row in csv.DictReader(file):
            index = sync_indices.index(int(row["sync_index"])), int(row["keypoint_id"]), int(row["cam_id"])
            corners[index] = float(row["img_loc_x"]), float(row["img_loc_y"])
    return corners + OPENCV_PIXEL_OFFSET


def _format_errors(cameras: Sequence[Camera], corners: np.ndarray) -> str:
    """Triangulates and reprojects every corner that two cameras saw, with no outlier rejection."""
    points = np.full((*corners.shape[:2], 3), np.nan)
    for index in itertools.product(*map(range, corners.shape[:2])):
        points[index] = _triangulate_dlt(cameras, corners[index])
    errors = np.linalg.norm(np.stack([camera.project(points) for camera in cameras], axis=2) - corners, axis=-1)
    table = points.reshape(-1, _GRID.rows, _GRID.columns, 3)
    sides = np.concatenate([np.linalg.norm(np.diff(table, axis=axis), axis=-1).ravel() for axis in (1, 2)])
    return (
        f"median {np.nanmedian(errors):.2f} px (RMS {np.sqrt(np.nanmean(errors**2)):.2f}, "
        f"{np.isfinite(errors).sum()} observations); square {1000 * np.nanmean(sides):.2f} mm, "
        f"off by {abs(np.nanmean(sides) / _GRID.square - 1):.2%} (by the median, "
        f"{abs(np.nanmedian(sides) / _GRID.square - 1):.2%})"
    )


def _triangulate_dlt(cameras: Sequence[Camera], pixels: np.ndarray) -> np.ndarray:
    """Triangulates by the plain linear method, so that the metric is independent of kinetrace's own."""
    rows = []
    for camera, pixel in zip(cameras, pixels, strict=True):
        if not np.isnan(ray := camera.rays(camera.undistort(pixel))).any():
            pose = np.column_stack([camera.rotation, camera.translation])
            rows += [ray[0] * pose[2] - pose[0], ray[1] * pose[2] - pose[1]]
    if len(rows) < 4:
        return np.full(3, np.nan)
    point = np.linalg.svd(np.array(rows))[2][-1]
    return point[:3] / point[3]
