"""The jobs of the suite `growth`: each command, and the library call that does the same work."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import kinetrace
from benchmarks.growth import app, inputs
from benchmarks.networks.training2d import with_steps
from benchmarks.speed import KINETRACE, Timing, time_command
from benchmarks.support import timing_clips
from benchmarks.support.pose2sim_samples import pose2sim_demo
from kinetrace import train
from kinetrace.evaluate import cmu, imu_ablation
from kinetrace.evaluate.simulation import imu_scenes
from kinetrace.formats.writers import WRITERS
from kinetrace.models import resolver, store
from kinetrace.models.catalog import SAMPLE_VIDEO
from kinetrace.pipeline import export
from kinetrace.train.pose2d.recipe import named
from kinetrace.web.app import opened

_BASE_FORMATS = ",".join(name for name in WRITERS if name != "mesh")
_DEMO_FORMATS = "csv,report,overlay,trc,mot,bvh,glb"
_BOARD, _BOARD_RATE = "charuco:4x5:0.054", 6


class Case(NamedTuple):
    """One job on one input, of which either the command or the call is run.

    Attributes:
        call: the library call. If it returns an `ExitStack`, that is closed after the timing.
        size: the input's actual size, if it differs from the requested one because clips are not cut.
    """

    command: Callable[[], Timing]
    call: Callable[[], object] | None
    size: float | None = None


class Job(NamedTuple):
    """`case` takes the data's folder, a size, and an empty folder for results. With no unit, there is one size."""

    case: Callable[[Path, int, Path], Case]
    unit: str = ""
    small: int = 1
    usual: int = 1


def _command(*arguments: object) -> Callable[[], Timing]:
    return lambda: time_command([KINETRACE, *map(str, arguments)])


def _run(sources: Sequence[Path], out: Path, fuse: bool = False, **options: Path) -> Case:
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    return Case(
        _command("fuse" if fuse else "run", *sources, "-o", out, *flags),
        lambda: kinetrace.run(sources, out, fuse=fuse, **options),
    )


def _run_video(data: Path, seconds: int, out: Path) -> Case:
    video = inputs.video(data, seconds)
    case = _run([video], out)

    def command() -> Timing:
        timing = case.command()
        inputs.stored_capture(video, out)  # so that `export` need not track it a third time
        return timing

    return case._replace(command=command)


def _run_hevc(data: Path, seconds: int, out: Path) -> Case:
    return _run([inputs.hevc_video(data, seconds)], out)


def _run_hand_held(data: Path, seconds: int, out: Path) -> Case:
    return _run([timing_clips.loop_clip(data / "videos" / "portrait_ball.mp4", (720, 1280), 30, seconds)], out)


def _run_photos(data: Path, count: int, out: Path) -> Case:
    return _run([inputs.lsp(data, count) / "images"], out)


def _run_keypoints(data: Path, seconds: int, out: Path) -> Case:
    return _run([inputs.keypoints(data, seconds)], out)


def _run_motion(data: Path, seconds: int, out: Path) -> Case:
    return _run([inputs.routine(data, seconds) / "person1.bvh"], out)


def _fuse_videos(data: Path, seconds: int, out: Path) -> Case:
    videos, calibration = pose2sim_demo()
    views = inputs.lengthen_views(videos[:2], seconds, 30, inputs.back_and_forth, shrink=2)
    return _run(views, out, fuse=True, calibration=calibration)


def _fuse_calibrated(data: Path, seconds: int, out: Path) -> Case:
    views, calibration, _ = inputs.rig(data, seconds)
    return _run(views, out, fuse=True, calibration=calibration)


def _fuse_uncalibrated(data: Path, seconds: int, out: Path) -> Case:
    return _run(inputs.rig(data, seconds)[0], out, fuse=True)


def _fuse_imus(data: Path, seconds: int, out: Path) -> Case:
    views, calibration, sensors = inputs.rig(data, seconds)
    return _run(views, out, fuse=True, calibration=calibration, imu=sensors)


def _calibrate(views: list[Path], out: Path, board: str | None = None) -> Case:
    file, flags = out / "rig.toml", ["--board", board] if board else []
    return Case(_command("calibrate", *views, "-o", file, *flags), lambda: kinetrace.calibrate(views, board).save(file))


def _calibrate_board(data: Path, seconds: int, out: Path) -> Case:
    videos = sorted(data.glob("multiview/charuco_4cam/cam_*.mp4"))[:2]
    return _calibrate(inputs.lengthen_views(videos, seconds, _BOARD_RATE, inputs.forwards), out, _BOARD)


def _calibrate_person(data: Path, seconds: int, out: Path) -> Case:
    return _calibrate(inputs.rig(data, seconds)[0], out)


def _score(data: Path, seconds: int, out: Path) -> Case:
    captures = [inputs.routine(data, seconds, slower) / "capture.npz" for slower in (True, False)]
    return Case(_command("score", *captures, "-o", out), lambda: kinetrace.score(*captures).export(out))


def _gait(data: Path, seconds: int, out: Path) -> Case:
    capture = inputs.walks(data, seconds)
    return Case(_command("gait", capture, "-o", out), lambda: kinetrace.analyse_gait(capture).export(out))


def _compare(data: Path, seconds: int, out: Path) -> Case:
    captures = [inputs.routine(data, seconds, slower) / "capture.npz" for slower in (True, False)]
    return Case(_command("compare", *captures, "-o", out), lambda: kinetrace.compare(*captures).export(out))


def _edit(data: Path, seconds: int, out: Path) -> Case:
    capture, table = inputs.edited_table(data, seconds)
    return Case(_command("edit", capture, table, "-o", out), lambda: kinetrace.edit(capture, table, out))


def _export(data: Path, seconds: int, out: Path, formats: str = _BASE_FORMATS) -> Case:
    return _convert(inputs.stored_capture(inputs.video(data, seconds)), formats, out)


def _export_fbx(data: Path, seconds: int, out: Path) -> Case:
    return _convert(inputs.routine(data, seconds) / "capture.npz", "fbx", out)


def _convert(capture: Path, formats: str, out: Path) -> Case:
    return Case(_command("export", capture, "--to", formats, "-o", out), lambda: export.export(capture, formats, out))


def _merge(data: Path, seconds: int, out: Path) -> Case:
    capture = inputs.stored_capture(inputs.keypoints(data, seconds, ids=2))
    return Case(_command("merge", capture, 1, 2, "-o", out), lambda: kinetrace.load(capture).merged(1, 2).export(out))


def _live(data: Path, seconds: int, out: Path) -> Case:
    video = inputs.video(data, seconds)

    def call() -> None:
        with kinetrace.live(video, output=out, every_frame=True) as session:
            for _ in session:
                pass
            session.save()

    return Case(_command("live", video, "--every-frame", "--no-page", "--no-browser", "-o", out), call)


def _app(data: Path, _: int, out: Path) -> Case:
    def command() -> Timing:
        timing = time_command([sys.executable, app.__file__, KINETRACE, "app", "--no-browser", "-o", out])
        return timing._replace(seconds=float(timing.stdout))

    def call() -> ExitStack:
        with ExitStack() as stack:
            app.fetch_page(stack.enter_context(opened(out)).address)
            return stack.pop_all()

    return Case(command, call)


def _train_lifter(data: Path, steps: int, out: Path) -> Case:
    motion, file, recipe = inputs.cmu_set(data, 600), out / "lifter.onnx", train.lifter_recipe("temporal27")
    return Case(
        _command("train", "lifter", motion, "--arch", "temporal27", "--steps", steps, "-o", file),
        lambda: train.train_lifter(motion, file, replace(recipe, schedule=replace(recipe.schedule, steps=steps))),
    )


def _train_pose2d(data: Path, steps: int, out: Path) -> Case:
    labels, file = data / "images2d" / "lsp", out / "pose2d.onnx"
    return Case(
        _command("train", "pose2d", labels, "--steps", steps, "-o", file),
        lambda: train.train_pose2d(labels, file, with_steps(named(), steps)),
    )


def _eval_2d(data: Path, count: int, out: Path) -> Case:
    labels = inputs.lsp(data, count)
    return Case(_command("eval", "2d", labels), lambda: kinetrace.evaluate_2d(labels))


def _eval_3d(data: Path, seconds: int, out: Path) -> Case:
    motion = inputs.cmu_set(data, seconds)
    size = _seconds_in(cmu.read_clips(motion, "test"))
    return Case(_command("eval", "3d", motion), lambda: kinetrace.evaluate_3d(motion), size)


def _eval_imu(data: Path, seconds: int, out: Path) -> Case:
    motion = inputs.cmu_set(data, seconds)
    size = _seconds_in(imu_scenes.read_full_rate_clips(motion, "test"))
    return Case(
        _command("eval", "imu", motion, "--cameras", 2), lambda: imu_ablation.run_ablation(motion, cameras=[2]), size
    )


def _seconds_in(clips: list[cmu.CmuClip]) -> float:
    return sum(len(clip.positions) for clip in clips) / imu_scenes.RATE


def _demo(data: Path, _: int, out: Path) -> Case:
    return Case(
        _command("demo", "-o", out), lambda: kinetrace.run(store.fetch([SAMPLE_VIDEO]), out, export=_DEMO_FORMATS)
    )


def _models(data: Path, _: int, out: Path) -> Case:
    return Case(
        _command("models", "list"), lambda: [resolver.find_local(entry) for entry in resolver.SHORT_NAMES.values()]
    )


def _help(data: Path, _: int, out: Path) -> Case:
    return Case(_command("--help"), None)


# Sizes are such that the whole suite takes about a quarter of an hour on two cores. Those of `live`, `eval` and
# `train` are therefore much smaller than in real use.
JOBS = {
    "help": Job(_help),
    "models list": Job(_models),
    "app": Job(_app),
    "demo": Job(_demo),
    "run video": Job(_run_video, "s", 5, 15),
    "run hevc": Job(_run_hevc, "s", 3, 3),
    "run hand-held": Job(_run_hand_held, "s", 3, 3),
    "run photos": Job(_run_photos, "photos", 2, 5),
    "run keypoints": Job(_run_keypoints, "s", 10, 30),
    "run motion": Job(_run_motion, "s", 10, 30),
    "fuse videos": Job(_fuse_videos, "s", 2, 2),
    "fuse calibrated": Job(_fuse_calibrated, "s", 5, 10),
    "fuse uncalibrated": Job(_fuse_uncalibrated, "s", 5, 10),
    "fuse imus": Job(_fuse_imus, "s", 5, 10),
    "calibrate board": Job(_calibrate_board, "s", 10, 10),
    "calibrate person": Job(_calibrate_person, "s", 5, 10),
    "score": Job(_score, "s", 10, 30),
    "gait": Job(_gait, "s", 10, 30),
    "compare": Job(_compare, "s", 10, 30),
    "edit": Job(_edit, "s", 10, 30),
    "export": Job(_export, "s", 5, 15),
    "export overlay": Job(partial(_export, formats="overlay"), "s", 5, 15),
    "export fbx": Job(_export_fbx, "s", 10, 30),
    "merge": Job(_merge, "s", 10, 30),
    "live": Job(_live, "s", 3, 3),
    "eval 2d": Job(_eval_2d, "photos", 5, 5),
    "eval 3d": Job(_eval_3d, "s", 10, 60),
    "eval imu": Job(_eval_imu, "s", 5, 5),
    "train lifter": Job(_train_lifter, "steps", 5, 5),
    "train pose2d": Job(_train_pose2d, "steps", 3, 3),
}
