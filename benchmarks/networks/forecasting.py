"""Motion prediction: against a linear map on CMU's test clips, and against the delayed pose in real live sessions."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import kinetrace
from kinetrace.core.time_series import interpolate_gaps
from kinetrace.evaluate import cmu
from kinetrace.lift.forecasting import FUTURE_FRAMES, PAST_FRAMES, RATE, headings, predict_changes
from kinetrace.train.forecasting import stack_windows

HORIZONS = np.array([3, 12])  # frames: 100 and 400 ms
_LINEAR_PAST = np.arange(PAST_FRAMES[0], 1)
_RIDGE = 1e-7  # on the validation clips, 1e-6 and 1e-5 are no better
_LIVE_CLIPS = ("videos/tai_chi.mp4", "videos/golf_swing.mp4", "mono3d/opencap_lab/squat/video.mp4")


def _windows(poses: np.ndarray, rows: np.ndarray, past: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The past poses of each row, and their changes at `HORIZONS`, in the axes of the row's heading."""
    heading = headings(poses[rows])[:, None]
    return poses[rows[:, None] + past] @ heading, (poses[rows[:, None] + HORIZONS] - poses[rows, None]) @ heading


def _fit_linear_map(poses: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Ridge regression from every joint in each of the last 16 frames, fitted to at most 60,000 rows."""
    past, changes = _windows(poses, rows[:: -(-len(rows) // 60_000)], _LINEAR_PAST)
    inputs = past.reshape(len(past), -1).astype(float)
    gram = inputs.T @ inputs + _RIDGE * len(inputs) * np.eye(inputs.shape[1])
    return np.linalg.solve(gram, inputs.T @ changes.reshape(len(past), -1))


def mocap(data: Path, split: str = "test") -> Iterator[str]:
    """The mean error of the 22 joints about the pelvis. The linear map is fitted to the same kind of training clip."""
    train, train_rows, train_full = stack_windows(cmu.read_clips(data / "mocap", "train"))
    poses, all_rows, full = stack_windows(cmu.read_clips(data / "mocap", split))
    for label, fitted, rows in (
        ("all clips", train_rows, all_rows[::7]),
        ("full-rate clips", train_rows[train_full], all_rows[full]),
    ):
        past, changes = _windows(poses, rows, _LINEAR_PAST)
        linear = (past.reshape(len(past), -1) @ _fit_linear_map(train, fitted)).reshape(changes.shape)
        ours = predict_changes(_windows(poses, rows, PAST_FRAMES)[0])[:, np.searchsorted(FUTURE_FRAMES, HORIZONS)]
        errors = [1000 * np.linalg.norm(p - changes, axis=-1)[..., 1:].mean(axis=(0, 2)) for p in (0, linear, ours)]
        for horizon, (held, theirs, mine) in zip(HORIZONS, np.transpose(errors), strict=True):
            yield (
                f"{label}, {1000 * horizon // RATE} ms: {mine:.1f} mm; linear map {theirs:.1f} "
                f"({mine / theirs - 1:+.0%}); last pose {held:.1f}"
            )


def live(data: Path) -> Iterator[str]:
    """The distance to the live pose of 100 ms later, from the prediction and from the latest pose."""
    for clip in _LIVE_CLIPS:
        with kinetrace.live(data / clip, every_frame=True) as session:
            rows = [(i.frame.time, i.motion.positions[0], i.predict(0.1).positions[0]) for i in session if i.motion]
        times, poses, predicted = map(np.array, zip(*rows, strict=True))
        later = interpolate_gaps(poses, times, times + 0.1)
        held, ours = (1000 * np.nanmean(np.linalg.norm(p - later, axis=-1)) for p in (poses, predicted))
        yield f"{clip}: {ours:.1f} mm; last pose {held:.1f}"
