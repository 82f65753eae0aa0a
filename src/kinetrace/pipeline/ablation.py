"""`kinetrace eval imu`: the ablation on simulated takes, or on TotalCapture."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kinetrace.body.seen import Seen
from kinetrace.core.errors import InputError
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.options import PathLike, Progress, no_progress
from kinetrace.core.recording import Recording
from kinetrace.core.sensors import LIMBS, Sensor
from kinetrace.evaluate import imu_scenes, totalcapture
from kinetrace.evaluate.ablation import Ablation
from kinetrace.evaluate.cmu import Clip
from kinetrace.evaluate.imu_scenes import Scene
from kinetrace.evaluate.result import Table
from kinetrace.formats.imu import read_sensors
from kinetrace.media.video import Video
from kinetrace.pipeline.heatmaps import real_maps
from kinetrace.pipeline.options import Options
from kinetrace.pipeline.people import from_keypoints, lifter_for
from kinetrace.pipeline.reading import read
from kinetrace.rig.bodies import seen_of
from kinetrace.rig.reconstruction import reconstruct
from kinetrace.rig.sight import Sight

SEED = 1000  # of the reported figures; the methods were tuned on seeds under 100, and on other clips
_SIMULATED = "The cameras and their 2D errors are simulated, so these do not compare with published millimetres."


@dataclass(frozen=True)
class Ablated:
    """`tables` are by the number of cameras, and then by title."""

    tables: dict[int, dict[str, Table]]
    notes: tuple[str, ...]


def ablate(
    dataset: PathLike,
    *,
    cameras: Sequence[int] | None = None,
    split: str = "test",
    takes: int | None = None,
    every: int = 16,
    seed: int = SEED,
    progress: Progress = no_progress,
) -> Ablated:
    """Every way of fusing eight limb sensors with cameras. The truth is used only to simulate and to score.

    Args:
        dataset: CMU's motion, laid out as in docs/lifter.md, or TotalCapture. Where that has no videos, its real
            sensors go with simulated cameras.
        cameras: the sizes of rig to try, if not 4, 2 and 1.
        split: of CMU's clips.
        takes: at most so many.
        every: one frame in so many is scored.

    Raises:
        InputError: the set or an option cannot be used.
    """
    folder, most, cameras = Path(dataset), len(totalcapture.CAMERAS), cameras or (4, 2, 1)
    if not all(1 <= count <= most for count in cameras) or min(every, seed + 1, 1 if takes is None else takes) < 1:
        raise InputError(f"--cameras is from 1 to {most}, --every and --takes are from 1, and --seed is from 0.")
    is_cmu, ablations = (folder / "index.csv").exists(), {count: Ablation(every) for count in cameras}
    found: Sequence[Clip | totalcapture.Take] = (
        imu_scenes.full_rate_clips(folder, split)[:takes] if is_cmu else totalcapture.takes_in(folder)[:takes]
    )
    if not found:
        raise InputError(f"{folder}: neither CMU's index.csv nor TotalCapture's {totalcapture.TRUTH} is here.")
    notes = []
    scenes: Iterator[tuple[Scene, list[Video | None] | None]]
    for done, take in enumerate(found):
        progress("measuring", done, len(found))
        if isinstance(take, Clip):
            notes += [_SIMULATED, "So are the sensors."]
            scenes = ((imu_scenes.simulated(take, count, seed + done), None) for count in ablations)
        elif take.videos:
            notes.append("The videos and sensors are real; TotalCapture's calibration of the sensors is not used.")
            scenes = _filmed(take, list(ablations), progress)
        else:
            notes += [_SIMULATED, "The sensors are real."]
            scenes = ((with_simulated_cameras(take, count, seed + done), None) for count in ablations)
        for ablation, (scene, videos) in zip(ablations.values(), scenes, strict=True):
            _add(ablation, scene, videos)
    notes += [
        f"{count} camera(s): {len(found)} take(s), {one.frames} frames; sensors refused in {one.refused}."
        for count, one in ablations.items()
    ]
    return Ablated({count: one.tables() for count, one in ablations.items()}, tuple(dict.fromkeys(notes)))


def seen_in(scene: Scene) -> tuple[Seen, tuple[Keypoints, ...]]:
    """Person 1 by the pictures alone, as `run` or `fuse` gives them, and their keypoints in each view."""
    first = scene.sights[0]
    if len(scene.sights) > 1:
        if not (people := reconstruct(scene.sights).people):
            raise InputError(f"{scene.name}: nobody is seen in two views at once. Check the calibration.")
        return seen_of(people[0], scene.sights), people[0].views
    if not first.tracks:
        raise InputError(f"{scene.name}: nobody is seen in {first.name}.")
    recording = Recording(first.frames, first.times, first.tracks)
    (person, *_), found = from_keypoints(recording, first.camera, True, lifter_for(None), Options())
    return found.seen[0], person.views


def with_simulated_cameras(take: totalcapture.Take, cameras: int, seed: int) -> Scene:
    """Its real limb sensors, and occluded cameras that film Vicon's joints at 30 frames/s."""
    truth = totalcapture.read_truth(take.truth)[:: round(totalcapture.RATE / imu_scenes.RATE)]
    sights = imu_scenes.filmed(truth, imu_scenes.RATE, cameras, seed, imu_scenes.OCCLUDED)
    return Scene(take.name, truth, sights, _limb_sensors(take))


def _limb_sensors(take: totalcapture.Take) -> list[Sensor]:
    return [sensor for sensor in read_sensors(take.sensors)[0] if sensor.segment in LIMBS]


def _filmed(
    take: totalcapture.Take, counts: list[int], progress: Progress
) -> Iterator[tuple[Scene, list[Video | None]]]:
    """Each video is read once, for all the sizes of rig."""
    numbers = totalcapture.CAMERAS[: max(counts)]
    if take.calibration is None or not set(numbers) <= set(take.videos):
        raise InputError(f"{take.name}: it needs {totalcapture.CALIBRATION}, and the videos of cameras {numbers}.")
    cameras, truth = totalcapture.read_cameras(take.calibration), totalcapture.read_truth(take.truth)
    sights, videos, options = [], [], Options(end=len(truth) / totalcapture.RATE)
    for number in numbers:
        reading = read(take.videos[number], options, progress, alone=False)
        own, name = reading.recording, take.videos[number].name
        sights.append(Sight(name, cameras[number], own.frames, own.times, own.keypoints))
        videos.append(reading.video)
    for count in counts:
        yield Scene(take.name, truth, sights[:count], _limb_sensors(take)), videos[:count]


def _add(ablation: Ablation, scene: Scene, videos: list[Video | None] | None) -> None:
    seen, keypoints = seen_in(scene)
    times = seen.motion.times[ablation.rows_of(seen)]
    footage = [(video, own, 0.0) for video, own in zip(videos or (), keypoints, strict=False)]
    # One camera finds a world of its own, and the truth is put where that camera would see it so.
    ours, theirs = seen.views[0].camera, scene.sights[0].camera
    truth = ours.to_world(theirs.from_world(scene.truth))
    ablation.add(seen, scene.sensors, truth, real_maps(footage, times, Options()) if footage else None)
