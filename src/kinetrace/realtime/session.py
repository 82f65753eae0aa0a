"""A live session, from its first frame to its capture."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Self, Unpack

import numpy as np

from kinetrace.core.api.arguments import public
from kinetrace.core.api.values import freeze
from kinetrace.core.camera import Camera
from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.core.motion import Motion
from kinetrace.core.options import (
    DEFAULT_EXPORTS,
    DEFAULT_RUBRIC,
    AnimationOptions,
    PathLike,
    Progress,
    Rubric,
    no_progress,
)
from kinetrace.core.skeleton import DEFAULT_STATURE_M
from kinetrace.formats import exports
from kinetrace.formats.animation.character import read_character
from kinetrace.lift.forecasting import HISTORY_S
from kinetrace.lift.lifter import CAUSAL_WEIGHTS, CausalLifter, Lifter
from kinetrace.media.arrays import Image
from kinetrace.media.decode.timestamps import TIME_TOLERANCE_S
from kinetrace.media.frame import single_threaded_opencv
from kinetrace.media.live.array_feed import ArrayFeed
from kinetrace.media.live.feed import ReceivedFrame
from kinetrace.media.metadata.focal_length import focal_length_px
from kinetrace.pipeline import inputs, networks, single_view
from kinetrace.pipeline.options import CaptureKeywords, CaptureOptions
from kinetrace.pipeline.result import Capture, write_locked
from kinetrace.pipeline.score import make_criteria
from kinetrace.pipeline.score_inputs import ScoreInput
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.tracking.camera_motion import CameraMotionDetector
from kinetrace.pose2d.tracking.linking import link_tracklets
from kinetrace.pose2d.tracking.online import OnlineTracker
from kinetrace.pose2d.tracking.tracklet import Tracklet, keypoints_from_poses
from kinetrace.realtime.instant import Instant
from kinetrace.realtime.journal import KeypointJournal, choose_output_folder, save_fallback
from kinetrace.realtime.pose_filter import LivePoseFilter
from kinetrace.realtime.reference import LiveReference
from kinetrace.realtime.scoring_process import ScoringProcess
from kinetrace.realtime.sources import LiveSource, is_in_memory, open_live_input
from kinetrace.realtime.vmc import VmcSender

_HOUSEKEEPING_INTERVAL_S = 1.0
_RECENT_S = HISTORY_S + 0.1  # so that the oldest pose of a prediction can be interpolated


def live(
    source: LiveSource = 0,
    *,
    reference: ScoreInput | None = None,
    rubric: Rubric = DEFAULT_RUBRIC,
    parts: str | Iterable[str] | None = None,
    mirror: bool | None = None,
    reference_person: int | None = None,
    output: PathLike | None = None,
    every_frame: bool = False,
    vmc: str | None = None,
    character: PathLike | None = None,
    progress: Progress = no_progress,
    **options: Unpack[CaptureKeywords],
) -> "Live":
    """Tracks one person in real time. Iterate over the result in a `with` block. See `capture` for the options.

    Args:
        source: a camera's number, a stream's URL, or a video, which is played at its own frame rate. It may also be
            an iterable of RGB frames taken at `fps`, or None if each frame will be given to `Live.update`.
        reference: what to score against, as `score` takes it with `rubric`, `parts`, `mirror` and `reference_person`.
        output: the folder for `Live.save`. The keypoints are also written there every second, in case of a crash.
        every_frame: plays a video no faster than it is processed, so that the result does not depend on timing.
        vmc: the `HOST` or `HOST:PORT` of a VMC receiver, to which each pose is sent.
        character: a rigged GLB or VRM file. Poses are sent for its skeleton, and `Live.save` puts the motion on it.

    Raises:
        InputError: the source, the reference or an option cannot be used.
        ModelError: weights are missing and cannot be fetched.
    """
    animation = AnimationOptions.from_keywords(character, root_bone=False, in_place=False)
    if options.get("method"):
        raise InputError("A published system cannot run live. Leave out `method`.")
    capture_options = CaptureOptions.from_keywords(**options, animation=animation)
    if capture_options.imu or capture_options.people not in ("all", 1):
        raise InputError(
            "a live session tracks one person, with no sensors. For `people` and `imu`, use `kinetrace run`."
        )
    folder = None if output is None else choose_output_folder(Path(output))
    criteria = make_criteria(rubric, mirror, parts)
    loaded = LiveReference.load(reference, criteria, reference_person, capture_options.quality, progress)
    return Live(source, capture_options, loaded, folder, every_frame or is_in_memory(source), progress, vmc)


def _prominence(person: Tracklet) -> float:
    return float(person.keypoints.box_heights.sum())


class Live:
    """A session that `live` has started. Each step of iteration yields an `Instant` for the newest frame.

    Attributes:
        name: of the source, with no password.
        size: the width and height of its frames, in pixels.
        folder: where `save` writes, if `output` was given.
    """

    def __init__(
        self,
        source: LiveSource,
        options: CaptureOptions,
        reference: LiveReference,
        folder: Path | None,
        every_frame: bool,
        progress: Progress,
        vmc: str | None = None,
    ) -> None:
        self.reference, self.folder, self._options = reference, folder, options
        self._backend = networks.load_pose_backend(options, progress)
        self._causal_weights = Lifter(options.lifter or CAUSAL_WEIGHTS)
        self._lifter = CausalLifter(self._causal_weights)
        self._score_pages: dict[int, Path] = {}
        with ExitStack() as stack:
            character = read_character(path) if (path := options.animation.character) else None
            self._vmc = None if vmc is None else VmcSender(vmc, options.height or DEFAULT_STATURE_M, character)
            if self._vmc:
                stack.callback(self._vmc.close)
            stack.enter_context(single_threaded_opencv())
            self._scoring = stack.enter_context(closing(ScoringProcess(reference.make_scorer(), every_frame)))
            self._input = live_input = open_live_input(source, options, every_frame)
            stack.enter_context(closing(live_input.feed))
            self.name, self.size, self.is_camera = live_input.name, live_input.feed.size, live_input.is_camera
            if source is not None:
                self._prepare_tracking(stack, every_frame)
            self._journal = stack.enter_context(closing(KeypointJournal(folder)))
            self._resources = stack.pop_all()
        self._processed_count = self._received_count = 0
        self._instants = self._run()

    def _prepare_tracking(self, stack: ExitStack, every_frame: bool) -> None:
        """Sets up whatever depends on the size of the frames."""
        self.size, video = self._input.feed.size, self._input.video
        focal = focal_length_px(video.path, self.size) if video else None
        self._camera_choice = inputs.choose_camera(Path(self.name), self.size, self._options, focal)
        self._tracker = stack.enter_context(closing(OnlineTracker(self._backend, self.size, every_frame)))
        self._pose_filter = LivePoseFilter(self._camera, self._options.height or DEFAULT_STATURE_M)
        self._recent: tuple[Motion, ...] = ()
        self._camera_motion = CameraMotionDetector(self.size, self._backend.config.camera_motion)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Instant]:
        return self._instants

    @public
    def update(self, image: Image, time: float | None = None) -> Instant:
        """Tracks the next frame of a session whose source is None. Its `time` in seconds follows `fps` by default."""
        feed = self._input.feed
        if not (isinstance(feed, ArrayFeed) and feed.is_pushed):
            raise InputError("this session reads its own frames, so iterate over it. To give them, use `source=None`.")
        if not feed.stopped:
            feed.receive(image, time)
            if len(feed.times) == 1:
                self._prepare_tracking(self._resources, every_frame=True)
        if (instant := next(self._instants, None)) is None:
            raise InputError(" ".join(["this session has ended, and takes no more frames.", *self.troubles]))
        return instant

    def _require_frames(self) -> None:
        if not self._input.feed.times:
            raise InputError("this session has had no frame yet. Give one to update first.")

    def stop(self) -> None:
        """Ends the iteration. Another thread or a signal handler may call it."""
        self._input.feed.stop()

    def close(self) -> None:
        """Releases the source. What has been captured is kept."""
        self._resources.close()

    @public
    def turn_to(self, x: float, y: float) -> None:
        """Tracks whoever is at this pixel from now on, with their own ID and score. Any thread may call it."""
        self._require_frames()
        self._tracker.turn_to((x, y))

    @property
    def score_pages(self) -> dict[int, Path]:
        """Each scored person's `score.html`, by ID, after `save`."""
        return dict(self._score_pages)

    @property
    def troubles(self) -> list[str]:
        """Messages about what has gone wrong so far."""
        messages = [self._input.feed.error, self._journal.error, self._vmc.error if self._vmc else None]
        if self._scoring.failed:
            messages.append(
                "Live scoring has stopped. The saved capture will still have the repetitions and the score."
            )
        return [message for message in messages if message]

    @public
    def capture(self, progress: Progress = no_progress) -> Capture:
        """Ends the session, and runs the offline pipeline, which also uses later frames, on its keypoints."""
        self._require_frames()
        self.close()
        feed, video, options = self._input.feed, self._input.video, replace(self._options, lifter=None)
        times = np.array(feed.times[: max(self._received_count, 1)])
        notes = [
            *(video.notes if video else ()),
            *self._backend.notes,
            *filter(None, [feed.error, self._journal.error]),
        ]
        if dropped := self._received_count - self._processed_count:
            notes.append(f"The live session dropped {dropped} of {self._received_count} frames. They are interpolated.")
        frames = feed.first_index + np.arange(len(times))
        if video:  # so that a later reader of the video gets the same frames
            options = replace(options, end=float(video.media_times([frames[-1]])[0]) + 2 * TIME_TOLERANCE_S)
        # The score thresholds hold only for a calibrated model. With another, whoever the tracker followed is a person.
        config, confirmed = self._backend.config.linking, not self._backend.confidence_scale.calibrated
        # People whom the user told apart are never linked, however alike they look.
        selected = [
            link_tracklets(group, float(np.ptp(times)), config, confirmed) for group in self._journal.tracklets()
        ]
        people = tuple(
            person.keypoints for linked in selected for person in sorted(linked, key=_prominence, reverse=True)
        )
        ids = None
        if sum(map(bool, selected)) > 1:
            ids = tuple(range(1, len(people) + 1))  # in the order of selection, so `height` is the first person's
            notes.append("Each person who was selected has a new ID. Use `kinetrace merge` if two IDs are one person.")
        recording = Recording(
            frames,
            times,
            people,
            size=self.size,
            ids=ids,
            notes=tuple(notes),
            camera_moves_at=self._camera_motion.moves_at,
        )
        view_data = inputs.ViewData(
            recording,
            "video" if video else "keypoints",
            video.sha256() if video else "",
            *self._camera_choice,
            self._backend.hashes,
            self._backend.precision,
        )
        capture = single_view.capture_view(Path(self.name), options, progress, view_data)
        return replace(capture, views=(replace(capture.views[0], source=self.name),))

    @public
    def save(
        self, formats: Iterable[str] | str = DEFAULT_EXPORTS, progress: Progress = no_progress
    ) -> tuple[Capture, list[Path], list[str]]:
        """Writes the capture into `folder`, with each person's score if there is a reference.

        It waits for any other run that is writing there, and returns the capture, the files and notes.

        Raises:
            InputError: the files cannot be written. The message says where the capture was saved instead.
        """
        if self.folder is None:
            raise InputError("this session has no folder. Give `output` to `live`, or export `capture()`.")
        capture, journal_path = self.capture(progress), self._journal.path
        try:
            formats = exports.parse_formats(formats, animation := self._options.animation)
            paths, notes = write_locked(capture, self.folder, formats, progress, animation=animation)
        except InputError as error:
            raise save_fallback(capture, self.folder, journal_path, error, progress) from error
        if journal_path:
            journal_path.unlink(missing_ok=True)
        return capture, paths, [*capture.notes, *notes, *self._write_scores(capture, self.folder, progress)]

    def _write_scores(self, capture: Capture, folder: Path, progress: Progress) -> list[str]:
        """Person 1's score goes into the folder, and each other person's into `person<ID>`."""
        notes = []
        for person in capture.people:
            subfolder = "" if person is capture.people[0] else f"person{person.id}"
            messages = self.reference.write_score(replace(capture, people=(person,)), folder / subfolder, progress)
            label = f"Person {person.id}{f', in {subfolder}' if subfolder else ''}. " * (len(capture.people) > 1)
            notes += [label + message for message in messages]
            if self.reference.model is not None and (page := folder / subfolder / "score.html").exists():
                self._score_pages[person.id] = page
        return notes

    @property
    def _camera(self) -> Camera:
        return self._camera_choice[0]

    def _run(self) -> Iterator[Instant]:
        end, next_housekeeping = None if self._input.video else self._options.end, 0.0
        for received in self._input.feed:
            frame = received.frame
            if end and frame.time >= end:
                break
            previous_id, pose = self._tracker.person_id, self._tracker.update(frame)
            if self._tracker.person_id != previous_id:
                self._start_new_person()
            instant = self._make_instant(received, pose)
            if pose:
                self._journal.add(self._tracker.person_id, self._tracker.track_id, frame.index, frame.time, pose)
            if self._vmc:
                self._vmc.send(instant.motion, frame.time)
            yield freeze(instant)
            # The rest runs after the result has been delivered, in the time that is left before the next frame.
            self._scoring.add(instant.motion, frame.time)
            if frame.time >= next_housekeeping:
                self._journal.flush()
                self._pose_filter.estimate_up()
                self._camera_motion.update(frame, [pose] if pose else [])
                next_housekeeping = frame.time + _HOUSEKEEPING_INTERVAL_S
            if self._journal.error:  # further frames might not be saved
                break
        self.close()

    def _start_new_person(self) -> None:
        self._lifter = CausalLifter(self._causal_weights)
        self._pose_filter.restart()
        self._recent = ()
        self._scoring.restart(self.reference.make_scorer())

    def _make_instant(self, received: ReceivedFrame, pose: Pose | None) -> Instant:
        frame, keypoints, motion = received.frame, None, None
        if pose:
            keypoints = keypoints_from_poses({frame.index: pose}, {frame.index: frame.time})
            lifted = self._lifter.lift(replace(keypoints, points=self._camera.undistort(keypoints.points)))
            motion = self._pose_filter.update(lifted) if lifted else None
        if motion is not None:
            self._recent = (*(past for past in self._recent if past.times[0] > frame.time - _RECENT_S), motion)
        self._processed_count, self._received_count = (
            self._processed_count + 1,
            frame.index - self._input.feed.first_index + 1,
        )
        latency = time.perf_counter() - received.received_at
        dropped, recent = self._received_count - self._processed_count, () if motion is None else self._recent
        return Instant(frame, keypoints, motion, self._scoring.tally, latency, dropped, recent)
