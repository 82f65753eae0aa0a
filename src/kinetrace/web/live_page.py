"""The page of a live session. The browser polls for frames, so a slow one skips some and never delays the session."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Literal

import numpy as np
from fastapi import FastAPI, HTTPException
from fastapi.responses import FileResponse, JSONResponse, Response
from pydantic import BaseModel, FiniteFloat

from kinetrace.body.angles import ANGLE_NAMES
from kinetrace.core.motion import Angles
from kinetrace.core.skeleton import BODY
from kinetrace.media.encode.mp4 import playable_size
from kinetrace.realtime.instant import Instant
from kinetrace.realtime.session import Live
from kinetrace.report.page_data import Json, jpeg_data_url
from kinetrace.report.plots import build_plots
from kinetrace.report.render import script_hash
from kinetrace.web.server import create_site, serve

Phase = Literal["running", "saving", "saved", "failed"]
_MAX_IMAGE_SIDE_PX = 960
_POLL_TIMEOUT_S = 1.0
_COLLECT_TIMEOUT_S = 60
_UNMEASURABLE_ANGLES = ("ankle_inversion", "elbow_pronation", "neck_rotation")  # With a single camera.


class _ClickPoint(BaseModel):
    """A position in image pixels."""

    x: FiniteFloat
    y: FiniteFloat


class LivePage:
    """Pass each instant to `show`, and report the session's outcome with `set_phase`."""

    def __init__(self, session: Live) -> None:
        self.address, self._session = "", session
        self._changed = threading.Condition()
        self._instant: Instant | None = None
        self._phase: Phase = "running"
        self._messages: Sequence[str] = ()
        self._version = 0
        self._delivered_version: int | None = None
        self._links: list[Json] = []
        self._files: list[Path] = []
        self._collecting = self._collected = False

    def show(self, instant: Instant) -> None:
        with self._changed:
            self._instant, self._version = instant, self._version + 1
            self._changed.notify_all()

    def set_phase(self, phase: Phase, messages: Sequence[str] = (), links: Mapping[str, Path] | None = None) -> None:
        """`links` are saved files by their labels. The browser fetches them at once, so they outlast the server."""
        with self._changed:
            self._phase, self._messages, self._version = phase, messages, self._version + 1
            self._links = [
                {"label": label, **self._publish(path), "videos": list(map(self._publish, _page_videos(path)))}
                for label, path in (links or {}).items()
            ]
            self._changed.notify_all()

    def wait_for_delivery(self) -> None:
        """If a browser has the page open, waits briefly for it to fetch the latest state, and then the linked files."""
        with self._changed:
            self._changed.wait_for(lambda: self._delivered_version in (None, self._version), 5 * _POLL_TIMEOUT_S)
            if self._links and self._delivered_version == self._version:
                self._changed.wait_for(lambda: self._collected, 2 * _POLL_TIMEOUT_S)
                self._changed.wait_for(lambda: self._collected or not self._collecting, _COLLECT_TIMEOUT_S)

    def _publish(self, path: Path) -> Json:
        self._files.append(path)
        return {"name": path.name, "url": f"saved/{len(self._files) - 1}"}

    def create_routes(self) -> FastAPI:
        # A page that is opened from memory inherits this page's content security policy.
        saved_scripts = " ".join(f"'sha256-{script_hash(name)}'" for name in ("report", "score"))
        routes = create_site("live.html", {"script-src": f"'self' {saved_scripts}", "media-src": "blob:"})
        session = self._session

        @routes.get("/about")
        def describe_session() -> Json:
            reference = session.reference.model
            return {
                "name": Path(session.name).name,
                "size": session.size,
                "mirrored": session.is_camera,
                "reference": reference and reference.name,
                "joints": BODY.joints,
                "parents": BODY.parents,
                "angles": ANGLE_NAMES,
                "plots": _plot_definitions(),
            }

        @routes.get("/next")
        def poll(after: int) -> Response:
            """Waits for a state that is newer than version `after`."""
            with self._changed:
                self._changed.wait_for(lambda: self._version > after, _POLL_TIMEOUT_S)
                instant, version = self._instant, self._version
                messages = session.troubles if self._phase == "running" else self._messages
                state: Json = {"version": version, "phase": self._phase, "messages": messages, "links": self._links}
                self._delivered_version = version
                self._changed.notify_all()
            return JSONResponse(state | {"instant": _instant_data(instant) if instant and version != after else None})

        @routes.post("/follow")
        def follow(point: _ClickPoint) -> None:
            session.turn_to(*np.clip((point.x, point.y), 0, session.size).tolist())

        @routes.get("/saved/{index}")
        def get_saved_file(index: int) -> Response:
            if not 0 <= index < len(self._files):
                raise HTTPException(404)
            self._collecting = True
            return FileResponse(self._files[index])

        @routes.post("/collected")
        def confirm_collection() -> None:
            with self._changed:
                self._collected = True
                self._changed.notify_all()

        routes.post("/stop")(session.stop)
        return routes


@contextmanager
def showing(session: Live, port: int = 0) -> Iterator[LivePage]:
    """Serves the session's page on the loopback interface until the block ends. Open its `address` in a browser."""
    page = LivePage(session)
    with serve(page.create_routes(), port) as page.address:
        try:
            yield page
        finally:
            page.wait_for_delivery()


def _page_videos(page: Path) -> list[Path]:
    return [path for path in page.parent.glob(f"{page.stem}-*") if path.suffix in (".mp4", ".webm")]


def _instant_data(instant: Instant) -> Json:
    frame = instant.frame
    return instant.as_dict() | {
        "image": jpeg_data_url(frame.rgb(playable_size(frame.size, _MAX_IMAGE_SIDE_PX), smooth=False)),
        "bones": instant.keypoints.skeleton.bones if instant.keypoints else (),
        "recent": [(repetition.start_s, repetition.end_s) for repetition in instant.tally.recent],
        "score": instant.tally.score and asdict(instant.tally.score),  # unrounded, because the page rounds it
    }


def _plot_definitions() -> list[Json]:
    """The same plots as in the report, for every angle that one camera can measure."""
    degrees = np.array([[np.nan if name.endswith(_UNMEASURABLE_ANGLES) else 0 for name in ANGLE_NAMES]])
    return [plot.as_json() for plot in build_plots(Angles(ANGLE_NAMES, degrees), BODY)]
