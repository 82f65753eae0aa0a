"""Reads Acclaim motion, as the CMU database has it: an `.amc` file with its `.asf` skeleton beside it."""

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
    """The format has no frame rate: without `fps` it is 120, as in most of the CMU database."""
    rows = read_acclaim_rows(path)
    skeleton_path = _find_skeleton(path)
    skeleton = asf.read(skeleton_path)
    keywords = {words[0] for _, words in rows}
    radians = 1.0 if ":radians" in keywords else np.pi / 180 if ":degrees" in keywords else skeleton.radians_per_unit
    frames, values = _parse_frames(path, rows, skeleton, skeleton_path)
    notes = (
        [] if fps else [f"AMC has no frame rate, so {_DEFAULT_FPS:g} frames/s was assumed. Give another with --fps."]
    )
    if partial := int(np.isnan(np.hstack(values)).any(axis=1).sum()):
        notes.append(f"{partial} of {len(frames)} frames lack some bones, which are unseen there.")
    return recording_from_trees(
        path,
        [_build_joint_tree(skeleton, values, radians)],
        frames,
        fps or _DEFAULT_FPS,
        notes,
        skeleton.metres_per_unit,
    )


def _find_skeleton(path: Path) -> Path:
    """`35_01.amc` goes with `35_01.asf`, else `35.asf`, else the only skeleton in its folder."""
    skeletons = {file.stem.lower(): file for file in sorted(path.parent.iterdir()) if file.suffix.lower() == ".asf"}
    words = path.stem.lower().split("_")
    for count in range(len(words), 0, -1):
        if found := skeletons.get("_".join(words[:count])):
            return found
    # A number names a performer, and another's bones would give a wrong motion that looks right.
    if len(skeletons) == 1 and not (words[0].isdecimal() and next(iter(skeletons)).isdecimal()):
        return next(iter(skeletons.values()))
    raise InputError(f"{path}: its skeleton is not beside it. Put {path.stem.split('_')[0]}.asf in the same folder.")


def _parse_frames(
    path: Path, rows: list[Row], skeleton: AsfSkeleton, skeleton_path: Path
) -> tuple[np.ndarray, list[np.ndarray]]:
    """(T,) frame numbers from 0, and each bone's (T, channels): NaN where a frame lacks it, 0 if all do."""
    counts = {bone.name: len(bone.channels) for bone in skeleton.bones}
    frames: list[int] = []
    given: dict[str, dict[int, Row]] = {name: {} for name in counts}
    for line, (first, *cells) in rows:
        if first.isdecimal() and len(first) < 10 and not cells:
            if frames and int(first) <= frames[-1]:
                raise InputError(
                    f"{path}, line {line}: frame {first} follows frame {frames[-1]}. Number them in order."
                )
            frames.append(int(first))
        elif not frames or first.startswith(":"):
            continue
        elif counts.get(first) == len(cells) and len(frames) - 1 not in given[first]:
            given[first][len(frames) - 1] = line, cells
        elif line != rows[-1][0]:  # the last line of a file that was cut short may be anything
            raise InputError(
                f"{path}, line {line}: {skeleton_path.name} has no bone {first} with {len(cells)} values, or the frame "
                "has it twice. Mend that line, or put the skeleton that this motion was made for beside it."
            )
    if not given["root"]:
        raise InputError(f"{path}: it has no numbered frames with a root, so it is empty or not AMC. Export it again.")

    require_tree_within_limits(path, 2 * len(counts), len(frames))
    values = [np.full((len(frames), count), np.nan if given[name] else 0.0) for name, count in counts.items()]
    for table, lines in zip(values, given.values(), strict=True):
        if lines:
            table[list(lines)] = parse_numbers(path, list(lines.values()), list(range(table.shape[1])))
    return np.array(frames) - min(frames[0], 1), values


def _build_joint_tree(skeleton: AsfSkeleton, values: list[np.ndarray], radians: float) -> JointTree:
    """A joint where each bone starts, which is where its parent ends, then a point where each bone ends."""
    bones, count = skeleton.bones, len(values[0])

    def column(index: int, channel: str) -> np.ndarray:
        channels = bones[index].channels
        return values[index][:, channels.index(channel)] if channel in channels else np.zeros(count)

    def shift(index: int) -> np.ndarray:
        return np.column_stack([column(index, f"t{axis}") for axis in "xyz"])

    def end(index: int) -> np.ndarray:
        """(T, 3) in the bone's own frame. The root has no length, and a bone's `l` adds to its own."""
        reach = bones[index].offset * bool(index)
        return reach + np.outer(column(index, "l"), unit_vector(reach))

    moves = [(bones[0].offset + shift(0), bones[0].axes @ _local_rotations(bones[0], values[0], radians))]
    for index, bone in enumerate(bones[1:], start=1):
        turn = bone.axes @ _local_rotations(bone, values[index], radians) @ bone.axes.T
        moves.append((end(bone.parent) + shift(index) @ bone.axes.T, turn))
    moves += [(end(index), np.eye(3)) for index in range(1, len(bones))]

    names = [bone.name for bone in bones] + [""] * (len(bones) - 1)
    parents = [bone.parent for bone in bones] + list(range(1, len(bones)))
    return pose_joint_tree(names, parents, np.array([bones[parent].offset * bool(parent) for parent in parents]), moves)


def _local_rotations(bone: AsfBone, values: np.ndarray, radians: float) -> np.ndarray:
    """(T, 3, 3) about the bone's own axes."""
    turns = [(channel[1], index) for index, channel in enumerate(bone.channels) if channel.startswith("r")][::-1]
    return euler_rotations("".join(axis for axis, _ in turns), values[:, [index for _, index in turns]] * radians)
