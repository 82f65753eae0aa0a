"""CMU motion clips, as (T, J, 3) metres of `BODY` at 30 frames/s."""

import csv
import functools
from pathlib import Path

import numpy as np

from kinetrace.core.capture import Person, Recording
from kinetrace.core.geometry import rotation_from_vector
from kinetrace.core.motion import Motion
from kinetrace.core.skeleton import BODY
from kinetrace.core.time_series import interpolate
from kinetrace.evaluate import cmu
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.single_view import people_from_motions

MIN_CLIP_FRAMES, MAX_CLIP_FRAMES = 45, 300


@functools.cache
def clips_by_name(data: Path) -> dict[str, np.ndarray]:
    """Returns the clips of every split."""
    splits = ("train", "val", "test")
    return {clip.name: clip.positions for split in splits for clip in cmu.read_clips(data / "mocap", split)}


def read_descriptions(data: Path) -> dict[str, str]:
    """Returns what each clip shows, by its name."""
    with (data / "mocap" / "index.csv").open(encoding="utf-8-sig", newline="") as index:
        return {row["clip"]: row["description"] for row in csv.DictReader(index)}


def short_test_clips(data: Path) -> list[np.ndarray]:
    """Returns the first 10 s of each test clip that lasts at least 1.5 s."""
    clips = cmu.read_clips(data / "mocap", "test")
    return [clip.positions[:MAX_CLIP_FRAMES] for clip in clips if len(clip.positions) >= MIN_CLIP_FRAMES]


def to_motion(positions: np.ndarray) -> Motion:
    frames = np.arange(len(positions))
    return Motion.from_joints(dict(zip(BODY.joints, positions.swapaxes(0, 1), strict=True)), frames, frames / cmu.RATE)


def fit_person(positions: np.ndarray) -> Person:
    """Fits the body to a clip, as `kinetrace run` does for a motion file."""
    motion = to_motion(positions)
    return people_from_motions(Recording(motion.frames, motion.times, motions=(motion,)), CaptureOptions())[0]


def retime_and_transform(positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns the motion 30 % longer, with a tempo that varies by a quarter, scaled down and rotated."""
    steps = np.arange(round(1.3 * len(positions)))
    clock = np.cumsum(1 + 0.25 * np.sin(steps / rng.uniform(10, 30) + rng.uniform(0, 6)))
    clock = (clock - clock[0]) / (clock[-1] - clock[0]) * (len(positions) - 1)
    rotation = rotation_from_vector(np.array([0, 0, rng.uniform(0.5, 5.8)]))
    return 0.8 * interpolate(clock, np.arange(len(positions)), positions) @ rotation.T
