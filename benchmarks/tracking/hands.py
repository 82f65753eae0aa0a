"""`--hands` and `--face` on real footage: against MediaPipe, at fewer pixels, and between two cameras."""

import json
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

import kinetrace
from benchmarks.peers import environments
from benchmarks.speed import Timing, time_command
from benchmarks.support import timing_clips
from kinetrace.core.capture import CaptureData, Person
from kinetrace.core.options import no_progress
from kinetrace.core.parts.skeletons import FINGER_DOFS, HAND
from kinetrace.core.skeleton import SIDES, both_sides
from kinetrace.media.frame import Frame
from kinetrace.media.source import reopen_source
from kinetrace.pipeline.parts.adding import attach_parts, load_part_networks
from kinetrace.pose2d.parts.regions import expect_hand
from kinetrace.pose2d.parts.tracking import PartConfig, track_parts

# Each clip, and the seconds of it that are used.
_CLIPS = {
    "videos/squats.mp4": None,
    "videos/portrait_two_people.mp4": None,
    **{f"multiview/charuco_4cam/cam_{n}.mp4": None for n in (1, 2, 3)},
    "mono3d/opencap_lab/squat/video.mp4": 4,
    **{f"multiview/opencap_phones/squats/cam{n}.mov": 4 for n in (0, 1)},
    "multiview/opencap_phones/walk/cam0.mov": None,
}
_HAND_AXIS = HAND.indices(("wrist", "middle_mcp", "middle_pip", "middle_dip", "middle_tip"))
_SAME_HAND = 0.5  # of its length; keypoints that are further apart on average are of another hand
_ANGLE_GROUPS = {
    "forearm": both_sides("elbow_pronation"),
    "wrist": both_sides("wrist_flexion", "wrist_deviation"),
    "fingers": both_sides(*(name for name in FINGER_DOFS if name.endswith("flexion"))),
    "head": ("head_flexion", "head_bend", "head_rotation"),
}


def agreement(data: Path) -> Iterator[str]:
    """Each hand's mean distance from MediaPipe Hands' 21 keypoints, over its length along the middle finger."""
    pooled = []
    for name, end in _CLIPS.items():
        capture = kinetrace.capture(data / name, hands=True, end=end)
        command = environments.hands_command("hands", data / name, len(capture.views[0].frames))
        theirs = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        errors, our_count = [], 0
        for frame, hands in enumerate(theirs):
            ours = _hands_in(capture, frame)
            our_count += len(ours)
            for hand in np.array(hands):
                length = np.linalg.norm(np.diff(hand[_HAND_AXIS], axis=0), axis=1).sum()
                distances = (np.nanmean(np.linalg.norm(own - hand, axis=1)) / length for own in ours)
                errors.append(min(distances, default=np.inf))
        pooled += (both := [error for error in errors if error < _SAME_HAND])
        yield f"{name:40} kinetrace {our_count:3}, MediaPipe {len(errors):3}, {_describe_errors(both)}"
    yield f"{'all':40} {_describe_errors(pooled)}"


def _hands_in(capture: CaptureData, frame: int) -> list[np.ndarray]:
    tracks = (person.hands.keypoints for person in capture.people)
    hands = (hand for track in tracks for hand in track.points[track.frames == frame].reshape(-1, len(HAND), 2))
    return [hand for hand in hands if np.isfinite(hand).any()]


def _describe_errors(errors: list[float]) -> str:
    median, high = np.percentile(errors or np.nan, (50, 90))
    return (
        f"both {len(errors):3}: median {median:.1%}, mean {np.mean(errors or np.nan):.1%}, 90th percentile {high:.1%}"
    )


def speed(data: Path) -> Iterator[str]:
    """Whole processes with warm caches. Holistic only decodes and infers; kinetrace also writes its tables."""
    lab = data / "mono3d/opencap_lab/squat/video.mp4"
    clips = [
        data / "multiview/opencap_phones/squats/cam1.mov",
        lab,
        timing_clips.loop_clip(data / "videos/tai_chi.mp4", (1920, 1080), 30, 20),
        data / "videos/squats.mp4",
    ]
    with tempfile.TemporaryDirectory() as output:
        run = [sys.executable, "-m", "kinetrace", "run", "--hands", "--face", "--export", "csv", "-o"]
        time_command([*run, Path(output, "warm"), data / "videos/squats.mp4", "--end", "1"])
        time_command(environments.hands_command("holistic", lab, 1))
        for clip in clips:
            (theirs, their_cpu), folder = _time(environments.hands_command("holistic", clip)), Path(output, clip.stem)
            ours, our_cpu = _time([*run, folder, clip])
            person, counts = kinetrace.load(folder).people[0], json.loads(theirs.stdout)
            hands = person.hands.keypoints.confidence.reshape(-1, len(HAND)).any(axis=1).sum()
            yield (
                f"{clip.name:36} wall {theirs.seconds:.1f} s against {ours.seconds:.1f} s, "
                f"{theirs.seconds / ours.seconds:.2f}x; CPU {their_cpu:.1f} s against {our_cpu:.1f} s, "
                f"{their_cpu / our_cpu:.2f}x\n    (bodies {len(person.keypoints.frames)} against Holistic's "
                f"{counts['bodies']}, hands {hands} against {counts['hands']}, "
                f"faces {len(person.face.keypoints.frames)} against {counts['faces']})"
            )


def _time(command: list) -> tuple[Timing, float]:
    """Also returns the seconds of CPU, user and system."""
    before, timing = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time_command(command)
    return timing, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


class _CoarseSource:
    """A source whose frames have fewer pixels, but the same coordinates."""

    def __init__(self, frames: list[Frame], scale: float) -> None:
        self.size = frames[0].size
        coarse = round(self.size[0] * scale), round(self.size[1] * scale)
        self._frames = [
            replace(Frame.from_rgb(frame.rgb(), frame.index), planes=(frame.rgb(coarse),)) for frame in frames
        ]

    def frames(self) -> Iterator[Frame]:
        yield from self._frames


def pixels(data: Path) -> Iterator[str]:
    """The change in the angles as the picture shrinks, with the same body and no lower limit on a part's size."""
    capture = kinetrace.capture(data / "videos/squats.mp4")
    person, frames = capture.people[0], list(reopen_source(capture, capture.views[0], "this suite").frames())
    networks, config = load_part_networks(True, True, no_progress), PartConfig(min_hand_px=0, min_face_px=0)
    full_px = float(np.nanmedian(expect_hand(person.keypoints, SIDES[1], 0).sizes))

    def measure(size_px: float) -> Person:
        (found,) = track_parts(_CoarseSource(frames, size_px / full_px), [person.keypoints], *networks, config)
        return attach_parts(person, [found.hands], [found.face], capture.views)

    reference = measure(full_px)
    for size_px in (48, 32, 24, 16):
        coarse = measure(size_px)
        hands, faces = (part.states.astype(bool).mean() for part in (coarse.hands, coarse.face))
        found = f"{hands:.0%} of hands and {faces:.0%} of faces"
        yield f"{size_px} px for {full_px:.0f}: {found}; {_describe_differences(reference, coarse, 0)}"


def cameras(data: Path) -> Iterator[str]:
    """Each of several cameras alone, on one performance. The phones are 28° apart, and their faces are blurred."""
    folder = data / "multiview/opencap_phones/squats"
    first, second = (kinetrace.capture(folder / f"cam{n}.mov", hands=True, face=True, end=4).people[0] for n in (0, 1))
    yield f"phones: {_describe_differences(first, second, 3)}"
    folder = data / "multiview/charuco_4cam"
    people = {n: kinetrace.capture(folder / f"cam_{n}.mp4", hands=True, face=True).people[0] for n in (1, 2, 3)}
    for one, other in combinations(people, 2):
        yield f"seated, cameras {one} and {other}: {_describe_differences(people[one], people[other], 0)}"


def _describe_differences(first: Person, second: Person, frame_offset: int) -> str:
    """The mean absolute difference of each group of angles, where both have them, and the SD of each view."""
    _, *rows = np.intersect1d(first.motion.frames, second.motion.frames + frame_offset, return_indices=True)
    angles = [
        {
            name: own[name][selected]
            for own in (person.angles, person.hands.angles, person.face.angles)
            for name in own.names
        }
        for person, selected in zip((first, second), rows, strict=True)
    ]
    texts = []
    for group, names in _ANGLE_GROUPS.items():
        differences = np.abs([(angles[0][name] - angles[1][name] + 180) % 360 - 180 for name in names])
        texts.append(
            f"{group} {np.nanmean(differences):.1f}° (SD {np.sqrt(np.nanmean(differences**2) / 2):.0f}°)"
            if np.isfinite(differences).any()
            else f"{group} unseen"
        )
    return ", ".join(texts)
