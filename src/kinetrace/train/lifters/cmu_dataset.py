"""Builds the motion dataset that `evaluate.cmu` reads, from the CMU database's own ASF and AMC files."""

import csv
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.signal import butter, sosfiltfilt

from kinetrace.core.errors import InputError
from kinetrace.core.geometry import quaternion_from_rotation, rotation_from_vector
from kinetrace.core.options import PathLike, Progress, no_progress
from kinetrace.core.skeleton import SIDES
from kinetrace.evaluate.cmu import RATE, SEGMENTS
from kinetrace.formats import exports
from kinetrace.formats.animation import amc

# The subjects that the shipped lifters never saw. Every other subject is for training.
_HELD_OUT = {
    "val": (2, 8, 9, 12, 56, 76, 82, 115, 118, 120),
    "test": (5, 7, 10, 11, 17, 64, 86, 90, 111, 127, 128, 131, 133, 141),
}
# AMC files have no rate. Free fall and cadence show that these were captured at 60 frames/s, and not at 120.
_SUBJECTS_AT_60_FPS = (33, 34, 60, 61, 62, 74, 75, 77, 79, 80, 87, 88, 93, 107, 141, 143)
_CLIPS_AT_60_FPS = ("90_08", "90_09", "90_11")
_CUTOFF_HZ, _MIN_DURATION_S = 12, 0.5
_FLOOR_PERCENTILE, _LOWEST_JOINT_HEIGHT_M = 5, 0.03
_TO_Z_UP = rotation_from_vector(np.array([np.pi / 2, 0, 0]))
_LEG_SPLAY_RAD = np.radians(20)  # in the rest pose of CMU's skeletons

# Each joint is the end of a bone, and each segment has a bone's rotation.
_LIMB_BONES = {"shoulder": "clavicle", "elbow": "humerus", "wrist": "radius", "hand": "hand"}
_LIMB_BONES |= {"hip": "hipjoint", "knee": "femur", "ankle": "tibia", "toe": "toes"}
_JOINT_BONES = {"pelvis": "root", "spine": "upperback", "thorax": "thorax", "neck": "lowerneck", "head": "upperneck"}
_JOINT_BONES |= {"head_top": "head"}
_JOINT_BONES |= {f"{side}_{joint}": side[0] + bone for side in SIDES for joint, bone in _LIMB_BONES.items()}
_LEG_SEGMENTS = {"thigh": "femur", "shank": "tibia", "foot": "foot"}
_LIMB_SEGMENTS = {"upper_arm": "humerus", "forearm": "wrist", **_LEG_SEGMENTS}
_SEGMENT_BONES = {"pelvis": "root", "thorax": "thorax", "head": "head"}
_SEGMENT_BONES |= {f"{side}_{part}": side[0] + bone for side in SIDES for part, bone in _LIMB_SEGMENTS.items()}


@dataclass(frozen=True, eq=False)
class _ConvertedClip:
    """(T, J, 3) millimetres and (T, 13, 4) quaternions, at `RATE`."""

    name: str
    source_fps: int
    positions: np.ndarray
    quaternions: np.ndarray


def build_cmu_dataset(source: PathLike, output: PathLike, progress: Progress = no_progress) -> list[str]:
    """Converts every file such as `35_01.amc` under `source`, with the `35.asf` beside it.

    Returns a note on what was written, and one for each clip that had to be left out.

    Raises:
        InputError: no clip can be read, or `output` already holds a dataset.
    """
    source, output, notes = Path(source), Path(output), []
    if any((output / name).exists() for name in ("index.csv", "cmu")):
        raise InputError(f"{output}: it already has an index.csv or a folder 'cmu'. Choose another `output`.")
    subjects = _find_clips(source)
    exports.require_writable(output)
    index: list[tuple[int, str, int, str, int]] = []
    with exports.atomic_output(output) as stage:
        (stage / "cmu").mkdir()
        for done, (subject, files) in enumerate(sorted(subjects.items())):
            progress("Converting subjects", done, len(subjects))
            clips = []
            for file in files.values():
                try:
                    clips.append(_convert_clip(file, subject))
                except InputError as error:
                    notes.append(f"Left out {error}")
            if clips:
                _write_subject(stage / "cmu" / f"{subject:03d}.npz", clips)
            split = next((name for name, held_out in _HELD_OUT.items() if subject in held_out), "train")
            index += [(subject, clip.name, len(clip.positions), split, clip.source_fps) for clip in clips]
        if not index:
            raise InputError(f"{source}: none of its clips can be used. {notes[0]}")
        with (stage / "index.csv").open("w", newline="", encoding="utf-8") as table:
            csv.writer(table).writerows([("subject", "clip", "frames", "split", "source_fps"), *index])
    counts = ", ".join(f"{sum(row[3] == split for row in index)} {split}" for split in ("train", *_HELD_OUT))
    return [f"Wrote {output}: {sum(row[2] for row in index) / RATE / 60:.1f} minutes. Clips: {counts}.", *notes]


def _find_clips(source: Path) -> dict[int, dict[str, Path]]:
    """The files by subject and clip. Of several copies of a clip, the first is used."""
    subjects = defaultdict[int, dict[str, Path]](dict)
    for file in sorted(source.rglob("*")):
        if match := re.fullmatch(r"(\d{1,4})_\d+\.amc", file.name, re.IGNORECASE):
            subjects[int(match[1])].setdefault(file.stem, file)
    if not subjects:
        raise InputError(f"{source}: there is no file such as 35_01.amc under it. Give CMU's unpacked allasfamc.zip.")
    return subjects


def _convert_clip(file: Path, subject: int) -> _ConvertedClip:
    ends, rotations = amc.read_bones(file)
    if missing := sorted({*_JOINT_BONES.values(), *_SEGMENT_BONES.values()} - set(ends)):
        raise InputError(f"{file}: its skeleton is not CMU's, since it has no {', '.join(missing)}.")
    fps = 60 if subject in _SUBJECTS_AT_60_FPS or file.stem in _CLIPS_AT_60_FPS else 120
    positions = np.stack([ends[bone] for bone in _JOINT_BONES.values()], axis=1) @ _TO_Z_UP.T
    if len(positions) < _MIN_DURATION_S * fps or np.isnan(positions).any():
        raise InputError(f"{file}: it lacks some bones in some frames, or lasts under {_MIN_DURATION_S} s.")
    step = round(fps / RATE)
    positions = sosfiltfilt(butter(4, _CUTOFF_HZ, fs=fps, output="sos"), positions, axis=0)[::step]
    positions[..., 2] += _LOWEST_JOINT_HEIGHT_M - np.percentile(positions[..., 2].min(axis=1), _FLOOR_PERCENTILE)
    segments = [_TO_Z_UP @ rotations[_SEGMENT_BONES[name]][::step] @ _from_t_pose(name) for name in SEGMENTS]
    return _ConvertedClip(file.stem, fps, 1000 * positions, quaternion_from_rotation(np.stack(segments, axis=1)))


def _from_t_pose(segment: str) -> np.ndarray:
    """The (3, 3) rotation from a T-pose with Z up and vertical legs to CMU's rest pose, with Y up."""
    side, _, part = segment.partition("_")
    splay = _LEG_SPLAY_RAD * (part in _LEG_SEGMENTS) * (-1 if side == "left" else 1)
    return _TO_Z_UP.T @ rotation_from_vector(np.array([0, splay, 0]))


def _write_subject(path: Path, clips: list[_ConvertedClip]) -> None:
    positions = np.concatenate([clip.positions for clip in clips])
    relative = np.round(positions - positions[:, :1])
    np.savez_compressed(
        path,
        clips=[clip.name for clip in clips],
        bounds=np.cumsum([0, *(len(clip.positions) for clip in clips)]),
        source_fps=[clip.source_fps for clip in clips],
        joint_names=list(_JOINT_BONES),
        root=positions[:, 0].astype(np.float32),
        joints_delta=np.diff(relative, axis=0, prepend=0).astype(np.int16),
        quat=np.round(32767 * np.concatenate([clip.quaternions for clip in clips])).astype(np.int16),
    )
