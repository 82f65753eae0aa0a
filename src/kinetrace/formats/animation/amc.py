"""Reads Acclaim motion, as in the CMU database: an `.amc` file with its `.asf` skeleton in the same folder."""

from pathlib import Path

import numpy as np

from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.core.geometry import unit_vector
from kinetrace.formats.animation import asf
from kinetrace.formats.animation.asf import AsfBone, AsfSkeleton, read_acclaim_rows
from kinetrace.formats.animation.joint_tree import (
    JointTree,
    euler_rotations,
    pose_joint_tree,
    require_tree_within_limits,
)
from kinetrace.formats.animation.tree_motion import recording_from_trees
from kinetrace.formats.text import Row, parse_numbers

_DEFAULT_FPS = 120.0


def read(path: Path, fps: float | None = None) -> Recording:
    """Reads an AMC file. The format has no frame rate, so `fps` defaults to 120, as in most of the CMU database."""
    skeleton, frames, values, radians_per_unit = _parse_motion(path)
    notes = (
        []
        if fps
        else [f"AMC has no frame rate, so {_DEFAULT_FPS:g} frames/s is assumed. Set the true rate with --fps."]
    )
    if incomplete := int(np.isnan(np.hstack(values)).any(axis=1).sum()):
        notes.append(f"Some bones are missing from {incomplete} of {len(frames)} frames, and are marked unseen there.")
    return recording_from_trees(
        path,
        [_build_joint_tree(skeleton, values, radians_per_unit)],
        frames,
        fps or _DEFAULT_FPS,
        notes,
        skeleton.metres_per_unit,
    )


def read_bones(path: Path) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Returns each bone's end as (T, 3) metres, and its (T, 3, 3) rotation from rest, by name, in the file's axes."""
    skeleton, _, values, radians_per_unit = _parse_motion(path)
    bones, rotations = skeleton.bones, list[np.ndarray]()
    positions = _build_joint_tree(skeleton, values, radians_per_unit).positions * skeleton.metres_per_unit
    for index, bone in enumerate(bones):
        local = _rotation_from_rest(bone, values[index], radians_per_unit, is_root=not index)
        rotations.append(rotations[bone.parent] @ local if index else local)
    names, ends = [bone.name for bone in bones], [positions[:, 0], *positions[:, len(bones) :].swapaxes(0, 1)]
    return dict(zip(names, ends, strict=True)), dict(zip(names, rotations, strict=True))


def _parse_motion(path: Path) -> tuple[AsfSkeleton, np.ndarray, list[np.ndarray], float]:
    """Returns the skeleton, the results of `_parse_frames`, and the radians in the file's unit of angle."""
    rows = read_acclaim_rows(path)
    skeleton_path = _find_skeleton(path)
    skeleton = asf.read(skeleton_path)
    keywords = {words[0] for _, words in rows}
    radians_per_unit = (
        1.0 if ":radians" in keywords else np.pi / 180 if ":degrees" in keywords else skeleton.radians_per_unit
    )
    return skeleton, *_parse_frames(path, rows, skeleton, skeleton_path), radians_per_unit


def _find_skeleton(path: Path) -> Path:
    """Finds the skeleton of `35_01.amc`: `35_01.asf`, else `35.asf`, else the only one in the folder."""
    skeletons = {file.stem.lower(): file for file in sorted(path.parent.iterdir()) if file.suffix.lower() == ".asf"}
    words = path.stem.lower().split("_")
    for count in range(len(words), 0, -1):
        if skeleton := skeletons.get("_".join(words[:count])):
            return skeleton
    # A number identifies a subject, and another subject's skeleton would give a plausible but wrong motion.
    if len(skeletons) == 1 and not (words[0].isdecimal() and next(iter(skeletons)).isdecimal()):
        return next(iter(skeletons.values()))
    raise InputError(f"{path}: its skeleton file is missing. Put {path.stem.split('_')[0]}.asf in the same folder.")


def _parse_frames(
    path: Path, rows: list[Row], skeleton: AsfSkeleton, skeleton_path: Path
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Returns (T,) frame numbers from 0, and each bone's (T, channels) values.

    A bone's values are NaN in frames that omit it, or 0 if every frame omits it.
    """
    counts = {bone.name: len(bone.channels) for bone in skeleton.bones}
    frames: list[int] = []
    rows_by_bone: dict[str, dict[int, Row]] = {name: {} for name in counts}
    for line, (first, *cells) in rows:
        if first.isdecimal() and len(first) < 10 and not cells:
            if frames and int(first) <= frames[-1]:
                raise InputError(
                    f"{path}, line {line}: frame {first} follows frame {frames[-1]}. Number them in order."
                )
            frames.append(int(first))
        elif not frames or first.startswith(":"):
            continue
        elif counts.get(first) == len(cells) and len(frames) - 1 not in rows_by_bone[first]:
            rows_by_bone[first][len(frames) - 1] = line, cells
        elif line != rows[-1][0]:  # the last line of a truncated file may be incomplete
            raise InputError(
                f"{path}, line {line}: {skeleton_path.name} has no bone {first} with {len(cells)} values, or the "
                "frame has it twice. Correct that line, or put this motion's own skeleton in the same folder."
            )
    if not rows_by_bone["root"]:
        raise InputError(f"{path}: it has no numbered frames with a root, so it is empty or not AMC. Export it again.")

    require_tree_within_limits(path, 2 * len(counts), len(frames))
    values = [np.full((len(frames), count), np.nan if rows_by_bone[name] else 0.0) for name, count in counts.items()]
    for table, lines in zip(values, rows_by_bone.values(), strict=True):
        if lines:
            table[list(lines)] = parse_numbers(path, list(lines.values()), list(range(table.shape[1])))
    return np.array(frames) - min(frames[0], 1), values


def _build_joint_tree(skeleton: AsfSkeleton, values: list[np.ndarray], radians_per_unit: float) -> JointTree:
    """Builds a tree with a joint at the start of each bone, followed by an end site for each bone."""
    bones, count = skeleton.bones, len(values[0])

    def column(index: int, channel: str) -> np.ndarray:
        channels = bones[index].channels
        return values[index][:, channels.index(channel)] if channel in channels else np.zeros(count)

    def translation(index: int) -> np.ndarray:
        return np.column_stack([column(index, f"t{axis}") for axis in "xyz"])

    def end(index: int) -> np.ndarray:
        """Returns the bone's (T, 3) end in its own frame. The root has no length; channel `l` lengthens a bone."""
        offset = bones[index].offset * bool(index)
        return offset + np.outer(column(index, "l"), unit_vector(offset))

    local_transforms = [
        (bones[0].offset + translation(0), _rotation_from_rest(bones[0], values[0], radians_per_unit, is_root=True))
    ]
    for index, bone in enumerate(bones[1:], start=1):
        rotation = _rotation_from_rest(bone, values[index], radians_per_unit)
        local_transforms.append((end(bone.parent) + translation(index) @ bone.axes.T, rotation))
    local_transforms += [(end(index), np.eye(3)) for index in range(1, len(bones))]

    names = [bone.name for bone in bones] + [""] * (len(bones) - 1)
    parents = [bone.parent for bone in bones] + list(range(1, len(bones)))
    return pose_joint_tree(
        names, parents, np.array([bones[parent].offset * bool(parent) for parent in parents]), local_transforms
    )


def _rotation_from_rest(
    bone: AsfBone, values: np.ndarray, radians_per_unit: float, is_root: bool = False
) -> np.ndarray:
    """Returns (T, 3, 3) rotations relative to the parent, in the world's axes at rest."""
    rotations = bone.axes @ _local_rotations(bone, values, radians_per_unit)
    return rotations if is_root else rotations @ bone.axes.T


def _local_rotations(bone: AsfBone, values: np.ndarray, radians_per_unit: float) -> np.ndarray:
    """Returns (T, 3, 3) rotations about the bone's own axes."""
    rotation_channels = [(channel[1], index) for index, channel in enumerate(bone.channels) if channel.startswith("r")][
        ::-1
    ]
    return euler_rotations(
        "".join(axis for axis, _ in rotation_channels),
        values[:, [index for _, index in rotation_channels]] * radians_per_unit,
    )
