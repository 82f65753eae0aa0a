"""Whether a user's corrections change what they should and nothing else, and how long they take, on real clips."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import kinetrace
from benchmarks.support.variant_clips import derive_clip
from kinetrace import Capture, Edit
from kinetrace.formats.capture.identity import identify_capture
from kinetrace.pipeline.corrections.refit import refit
from kinetrace.pipeline.corrections.tracks import EditedTracks

# Each clip, and its options.
CLIPS: dict[str, dict] = {
    "videos/tai_chi.mp4": {},
    "videos/dancer.avi": {"start": 30, "end": 40},
    "videos/outdoor_acrobatics.mp4": {},
    "videos/portrait_two_people.mp4": {},
    "videos/portrait_ball_rotated.mp4": {"mirrored": True, "cutoff": 4, "height": 1.7},
    "mono3d/opencap_lab/squat/video.mp4": {},
}
_PHONES = "multiview/opencap_phones/squats"
_DRAG_EXTENTS, _DRAGGED_FRAMES, _NEARBY_S = 0.08, 5, 2.0


def corrections(data: Path) -> Iterator[str]:
    for name, options in CLIPS.items():
        yield f"{name}: {check(kinetrace.capture(data / name, **options))}"
    joined = derive_clip(data / "videos/dancer.avi", "two-shots", _reframe_second_shot, np.r_[750:875, 1200:1325])
    capture = kinetrace.capture(joined)
    yield f"dancer.avi in {len(capture.views[0].cuts) + 1} shots: {check(capture)}"
    videos = sorted((data / _PHONES).glob("*.mov"))
    yield f"{_PHONES}: {check(kinetrace.fuse(videos, calibration=data / _PHONES / 'calibration.toml'))}"


def _reframe_second_shot(image: np.ndarray, frame: int) -> np.ndarray:
    return image if frame < 125 else np.roll(image[..., ::-1], 90, axis=1)


def check(capture: Capture) -> str:
    """Makes an unedited round trip, fits again with no edit, and drags the left knee in the middle of the clip."""
    with tempfile.TemporaryDirectory() as folder:
        capture.export(folder, "csv")
        capture = kinetrace.load(folder)
        identical = identify_capture(kinetrace.edit(folder, export="csv")[0]) == identify_capture(capture)
    tracks = EditedTracks(capture)
    tracks.changed.update(tracks.ids)
    refitted = refit(capture, tracks)
    drift = np.nanmax([_angle_changes(*pair).max() for pair in zip(capture.people, refitted.people, strict=True)])

    person, view = capture.people[0], capture.views[0]
    track, knee = person.keypoints, person.keypoints.skeleton.index("left_knee")
    rows = slice(middle := len(track.frames) // 2, middle + _DRAGGED_FRAMES)
    distance = _DRAG_EXTENTS * float(np.median(track.extents))
    points = track.points[rows, knee] + [distance, 0]
    started = time.process_time()
    edited = capture.edited(Edit("move", person.id, track.frames[middle], joints=("left_knee",), points=points))
    seconds = time.process_time() - started

    miss = np.linalg.norm(
        _project_knee(edited, track.frames[rows][_DRAGGED_FRAMES // 2]) - points[_DRAGGED_FRAMES // 2]
    )
    far = np.abs(person.motion.times - track.times[middle]) > _NEARBY_S
    elsewhere = _angle_changes(person, edited.people[0])[far] if far.any() else np.zeros(1)
    return (
        f"{np.ptp(view.times):.1f} s, {len(view.frames)} frames, {len(capture.people)} people; round trip "
        f"{'identical' if identical else 'DIFFERENT'}; a fit with no edit moves an angle by {drift:.3f} deg; a drag "
        f"of {distance:.0f} px takes {seconds:.2f} s of CPU, the knee lands {miss:.1f} px from it, and angles over "
        f"{_NEARBY_S:g} s away move by {elsewhere.mean():.2f} deg on average and {elsewhere.max():.1f} at most"
    )


def _angle_changes(before: kinetrace.Person, after: kinetrace.Person) -> np.ndarray:
    """(T, A) degrees, and 0 for an angle that is unseen."""
    return np.nan_to_num(np.abs(after.angles.degrees - before.angles.degrees))


def _project_knee(capture: Capture, frame: int) -> np.ndarray:
    """The fitted left knee's (2,) pixels in the first view."""
    motion, view = capture.people[0].motion, capture.views[0]
    point = motion.positions[np.searchsorted(motion.frames, frame), motion.skeleton.index("left_knee")]
    path = view.camera_path
    return (path.camera_at(np.searchsorted(view.frames, frame), view.camera) if path else view.camera).project(point)
