"""A live session, from its first frame to its capture."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Self, Unpack

import numpy as np

from kinetrace.core.camera import Camera
from kinetrace.core.capture import Recording
from kinetrace.core.errors import InputError
from kinetrace.core.options import DEFAULT_EXPORTS, PathLike, Progress, Rubric, no_progress
from kinetrace.core.skeleton import DEFAULT_STATURE_M
from kinetrace.formats import exports
from kinetrace.lift.lifter import CAUSAL_WEIGHTS, CausalLifter, Lifter
from kinetrace.media.decode.timestamps import TIME_TOLERANCE_S
from kinetrace.media.frame import single_threaded_opencv
from kinetrace.media.live.feed import ReceivedFrame
from kinetrace.media.metadata.focal_length import focal_length_px
from kinetrace.pipeline import inputs, networks, single_view
from kinetrace.pipeline.options import CaptureKeywords, CaptureOptions
from kinetrace.pipeline.result import Capture, write_locked
from kinetrace.pipeline.score_inputs import ScoreInput
from kinetrace.pose2d.loader import NamedModelBackend
from kinetrace.pose2d.pose import Pose
from kinetrace.pose2d.tracking.camera_motion import CameraMotionDetector
from kinetrace.pose2d.tracking.linking import link_tracklets
from kinetrace.pose2d.tracking.online import OnlineTracker
from kinetrace.pose2d.tracking.thumbnails import Thumbnailer
from kinetrace.pose2d.tracking.tracklet import keypoints_from_poses
from kinetrace.realtime import journal, sources
from kinetrace.realtime.instant import Instant
from kinetrace.realtime.journal import save_fallback
from kinetrace.realtime.pose_filter import LivePoseFilter
from kinetrace.realtime.reference import LiveReference
from kinetrace.realtime.scoring_process import ScoringProcess

_CHORES_EVERY_S = 1.0


def live(
    source: int | PathLike = 0,
    *,
    reference: ScoreInput | None = None,
    rubric: Rubric = "dance",
    mirror: bool | None = None,
    reference_person: int | None = None,
    output: PathLike | None = None,
    every_frame: bool = False,
    progress: Progress = no_progress,
    **options: Unpack[CaptureKeywords],
) -> "Live":
    """Follows one person as they move. Iterate over the result, in a `with` block; see `capture` for the options.

    Args:
        source: a camera's number, a stream's address, or a video, which is played at its own rate.
        reference: what to score against, as `score` takes it with `rubric`, `mirror` and `reference_person`.
        output: the folder for `Live.save`. Until then the keypoints are written there each second, against a crash.
        every_frame: a video waits for each frame to be dealt with, and the result does not depend on timing.

    Raises:
        InputError: the source, the reference or an option cannot be used.
        ModelError: weights are missing and cannot be fetched.
    """
    checked = CaptureOptions.from_keywords(**options)
    if checked.imu or checked.people not in ("all", 1):
        raise InputError("live follows one person, with no sensors. For --people and --imu, use `kinetrace run`.")
    folder = None if output is None else journal.choose_output_folder(Path(output))
    model = LiveReference.load(reference, rubric, mirror, reference_person, checked.quality, progress)
    return Live(source, checked, model, folder, every_frame, progress)


class Live:
    """Yields an `Instant` for the newest frame each time that one is asked for. Made by `live`.

    Attributes:
        name: of the source, with no password.
        size: of its pictures.
        folder: where `save` writes, if `output` was given.
    """

    def __init__(
        self,
        source: int | PathLike,
        options: CaptureOptions,
        reference: LiveReference,
        folder: Path | None,
        every_frame: bool,
        progress: Progress,
    ) -> None:
        self.reference, self.folder, self._options = reference, folder, options
        self._networks = networks.load_pose_backend(options, progress)
        self._lifter = CausalLifter(Lifter(options.lifter or CAUSAL_WEIGHTS))
        with ExitStack() as stack:
            stack.enter_context(single_threaded_opencv())
            self._judge = stack.enter_context(closing(ScoringProcess(reference.make_scorer(), every_frame)))
            self._origin = origin = sources.open_live_input(source, options, every_frame)
            stack.enter_context(closing(origin.feed))
            self.name, self.size, self.is_camera = origin.name, origin.feed.size, origin.is_camera
            focal = focal_length_px(origin.video.path, self.size) if origin.video else None
            self._lens = inputs.choose_camera(Path(self.name), self.size, options, focal)
            self._pursuit = stack.enter_context(closing(OnlineTracker(self._networks, self.size, every_frame)))
            self._keeper = stack.enter_context(closing(journal.KeypointJournal(folder)))
            self._running = stack.pop_all()
        self._figure, self._watch = (
            LivePoseFilter(self._camera, options.height or DEFAULT_STATURE_M),
            CameraMotionDetector(Thumbnailer(self.size)),
        )
        self._read = self._came = 0
        self._instants = self._followed()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Instant]:
        return self._instants

    def stop(self) -> None:
        """Ends the iteration. Another thread or a signal handler may call it."""
        self._origin.feed.stop()

    def close(self) -> None:
        """Lets go of the source. What was captured stays."""
        self._running.close()

    def turn_to(self, x: float, y: float) -> None:
        """Follows whoever is at this pixel from now on. Any thread may call it."""
        self._pursuit.turn_to((x, y))

    @property
    def troubles(self) -> list[str]:
        """What has gone wrong so far, in words."""
        judge = "Repetitions and the running score have stopped. The capture will have them." * self._judge.failed
        return [trouble for trouble in (self._origin.feed.error, self._keeper.trouble, judge) if trouble]

    def capture(self, progress: Progress = no_progress) -> Capture:
        """Ends the session, and puts its keypoints through the ordinary pipeline, which sees later frames too."""
        self.close()
        feed, video, options = self._origin.feed, self._origin.video, replace(self._options, lifter=None)
        times = np.array(feed.times[: max(self._came, 1)])
        notes = [
            *(video.notes if video else ()),
            *self._networks.notes,
            *filter(None, [feed.error, self._keeper.trouble]),
        ]
        if dropped := self._came - self._read:
            notes.append(f"Live, {dropped} of {self._came} frames came too late to be read: they are filled in.")
        frames = feed.first_index + np.arange(len(times))
        if video:  # so that whatever opens it again reads the same frames
            options = replace(options, end=float(video.media_times([frames[-1]])[0]) + 2 * TIME_TOLERANCE_S)
        vouched = isinstance(self._networks, NamedModelBackend)
        people = tuple(link_tracklets(self._keeper.tracklets(), float(np.ptp(times)), vouched))
        recording = Recording(
            frames, times, people, size=self.size, notes=tuple(notes), camera_moves_at=self._watch.moves_at
        )
        found = inputs.ViewData(
            recording,
            "video" if video else "keypoints",
            video.sha256() if video else "",
            *self._lens,
            self._networks.hashes,
            self._networks.precision,
        )
        capture = single_view.capture_view(Path(self.name), options, progress, found)
        return replace(capture, views=(replace(capture.views[0], source=self.name),))

    def save(
        self, formats: Iterable[str] | str = DEFAULT_EXPORTS, progress: Progress = no_progress
    ) -> tuple[Capture, list[Path], list[str]]:
        """Writes the capture into `folder`, with its score if there is a reference. Also returns the files, and notes.

        Raises InputError if the disk is full; its message says where what was captured is.
        """
        if self.folder is None:
            raise InputError("this session has no folder. Give `output` to `live`, or export `capture()`.")
        capture, journal = self.capture(progress), self._keeper.journal
        try:
            paths, notes = write_locked(capture, self.folder, exports.parse_formats(formats), progress)
        except InputError as error:
            raise save_fallback(capture, self.folder, journal, error, progress) from error
        if journal:
            journal.unlink(missing_ok=True)
        return capture, paths, [*capture.notes, *notes, *self.reference.write_score(capture, self.folder, progress)]

    @property
    def _camera(self) -> Camera:
        return self._lens[0]

    def _followed(self) -> Iterator[Instant]:
        end, chores_at = None if self._origin.video else self._options.end, 0.0
        for arrival in self._origin.feed:
            frame = arrival.frame
            if end and frame.time >= end:
                break
            pose = self._pursuit.update(frame)
            instant = self._instant(arrival, pose)
            if pose:
                self._keeper.add(self._pursuit.track_id, frame.index, frame.time, pose)
            yield instant
            # In the time that is left before the next frame.
            self._judge.add(instant.motion, frame.time)
            if frame.time >= chores_at:
                self._keeper.flush()
                self._figure.estimate_up()
                self._watch.update(frame, [pose] if pose else [])
                chores_at = frame.time + _CHORES_EVERY_S
            if self._keeper.trouble:  # what came next might have nowhere to go
                break
        self.close()

    def _instant(self, arrival: ReceivedFrame, pose: Pose | None) -> Instant:
        frame, keypoints, motion = arrival.frame, None, None
        if pose:
            keypoints = keypoints_from_poses({frame.index: pose}, {frame.index: frame.time})
            lifted = self._lifter.lift(replace(keypoints, points=self._camera.undistort(keypoints.points)))
            motion = self._figure.update(lifted) if lifted else None
        self._read, self._came = self._read + 1, frame.index - self._origin.feed.first_index + 1
        latency = time.perf_counter() - arrival.received_at
        return Instant(frame, keypoints, motion, self._judge.tally, latency, self._came - self._read)
