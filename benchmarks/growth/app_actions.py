"""How long a user of the app waits after each action, on a short recording and on one ten times as long."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.growth import inputs
from benchmarks.scale import scratch_folder
from benchmarks.speed import KINETRACE
from benchmarks.support import timing_clips
from benchmarks.support.app_client import AppClient

_SECONDS = (5, 50)
_DOWNLOADS = ("csv", "figures", "trc", "c3d", "fbx", "scene", "dataset", "overlay")


def table(data: Path) -> Iterator[str]:
    """Each length has a new `kinetrace app` process. A time ends when the page or file has been fetched."""
    columns = [dict(_time_actions(data, seconds)) for seconds in _SECONDS]
    yield f"| Action | {' | '.join(f'{seconds} s of input' for seconds in _SECONDS)} |"
    yield "|---" * (len(columns) + 1) + "|"
    for action in columns[0]:
        yield f"| {action} | {' | '.join(f'{column[action]:.1f}' for column in columns)} |"


def _time_actions(data: Path, seconds: int) -> Iterator[tuple[str, float]]:
    files = {
        "a vault": inputs.video(data, seconds),
        "1080p HEVC": inputs.hevc_video(data, seconds),
        "a hand-held clip": timing_clips.loop_clip(data / "videos" / "portrait_ball.mp4", (720, 1280), 30, seconds),
    }
    with _running_app() as client:
        start = time.perf_counter()
        for action in _act(client, files, inputs.walk_file(data, seconds)):
            yield action, time.perf_counter() - start
            start = time.perf_counter()


def _act(client: AppClient, files: dict[str, Path], walk: Path) -> Iterator[str]:
    """Yields the name of each action once it is done."""

    def change(id_: str, page: str, **settings: object) -> None:
        client.ok("PATCH", f"recordings/{id_}", settings)
        client.result(id_, page)

    def add(file: Path) -> str:
        client.result(id_ := client.upload(file), "report")
        return id_

    ids = []
    for name, file in files.items():
        ids.append(add(file))
        yield f"Add {name}"
    vault, _, hand_held = ids
    change(vault, "report", height=1.8)
    yield "Give a height"
    change(vault, "report", cutoff=6)
    yield "Filter"
    client.ok("PUT", f"recordings/{vault}/editor")
    client.result(vault, "footage")
    client.ok("GET", f"recordings/{vault}/keypoints")
    yield "Open the editor"
    move = {"kind": "move", "person": 1, "first_frame": 10, "joints": ["left_knee"], "points": [[300, 400]]}
    client.ok("POST", f"recordings/{vault}/edits", {"tracked": client.recording(vault)["tracked"], "change": move})
    client.result(vault, "report")
    yield "Move a keypoint"
    for name in _DOWNLOADS:
        client.download(vault, name)
        yield f"Download `{name}`"
    change(hand_held, "report", hands=True, face=True)
    yield "Add hands and face"
    change(vault, "score", reference=hand_held)
    yield "Score"
    first, second = add(walk), add(walk)
    yield "Add two motion files"
    change(first, "gait", pooled=[second])
    yield "Pool them in a gait report"
    change(second, "changes", before=first)
    yield "Compare before and after"


@contextmanager
def _running_app() -> Iterator[AppClient]:
    with scratch_folder() as folder:
        command: list[str | Path] = [KINETRACE, "app", "--no-browser", "-o", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app:
            assert app.stdout
            try:
                yield AppClient(app.stdout.readline().split()[-1])
            finally:
                app.terminate()
