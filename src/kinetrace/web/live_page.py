"""The page of a live session. The browser asks for each frame, so a slow one misses some and holds up nothing."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np
from fastapi import FastAPI
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, FiniteFloat

from kinetrace.body.angles import ANGLE_NAMES
from kinetrace.core.capture import Person
from kinetrace.core.motion import Angles, Motion
from kinetrace.core.skeleton import BODY
from kinetrace.media.encode.mp4 import playable_size
from kinetrace.realtime.instant import Instant
from kinetrace.realtime.session import Live
from kinetrace.report.formatting import format_label
from kinetrace.report.page_data import Json, jpeg_data_url
from kinetrace.report.plots import build_plots
from kinetrace.web.server import create_site, serve

Phase = Literal["running", "saving", "saved", "failed"]
_MAX_IMAGE_SIDE_PX = 960
_POLL_TIMEOUT_S = 1.0
_UNMEASURABLE_ANGLES = ("ankle_inversion", "elbow_pronation", "neck_rotation")  # by one camera


class _ClickPoint(BaseModel):
    x: FiniteFloat
    y: FiniteFloat


class LivePage:
    """Give it each instant with `show`, and what came of the session with `tell`."""

    def __init__(self, session: Live) -> None:
        self.address, self._session = "", session
        self._changed = threading.Condition()
        self._instant: Instant | None = None
        self._phase: Phase = "running"
        self._messages: Sequence[str] = ()
        self._version = self._delivered_version = 0

    def show(self, instant: Instant) -> None:
        with self._changed:
            self._instant, self._version = instant, self._version + 1
            self._changed.notify_all()

    def set_phase(self, phase: Phase, words: Sequence[str] = ()) -> None:
        with self._changed:
            self._phase, self._messages, self._version = phase, words, self._version + 1
            self._changed.notify_all()

    def wait_for_delivery(self) -> None:
        """Until a page that is open has heard the last word."""
        with self._changed:
            self._changed.wait_for(lambda: self._delivered_version in (0, self._version), 5 * _POLL_TIMEOUT_S)

    def routes(self) -> FastAPI:
        routes, session = create_site("live.html"), self._session

        @routes.get("/about")
        def about() -> Json:
            model = session.reference.model
            return {
                "name": Path(session.name).name,
                "size": session.size,
                "mirrored": session.is_camera,
                "reference": model and model.name,
                "joints": BODY.joints,
                "parents": BODY.parents,
                "angles": ANGLE_NAMES,
                "plots": _plot_definitions(),
            }

        @routes.get("/next")
        def next_(after: int) -> Response:
            with self._changed:
                self._changed.wait_for(lambda: self._version > after, _POLL_TIMEOUT_S)
                instant, self._delivered_version = self._instant, self._version
                answer: Json = {"version": self._version, "phase": self._phase}
                answer["words"] = session.troubles if self._phase == "running" else self._messages
                self._changed.notify_all()
            return JSONResponse(answer | {"instant": instant and answer["version"] != after and _instant_data(instant)})

        @routes.post("/follow")
        def follow(point: _ClickPoint) -> None:
            session.turn_to(*np.clip((point.x, point.y), 0, session.size).tolist())

        routes.post("/stop")(session.stop)
        return routes


@contextmanager
def showing(session: Live, port: int = 0) -> Iterator[LivePage]:
    """Serves the page on loopback, at its `address`."""
    page = LivePage(session)
    with serve(page.routes(), port) as page.address:
        try:
            yield page
        finally:
            page.wait_for_delivery()


def _instant_data(instant: Instant) -> Json:
    frame = instant.frame
    return instant.as_dict() | {
        "picture": jpeg_data_url(frame.rgb(playable_size(frame.size, _MAX_IMAGE_SIDE_PX), smooth=False)),
        "bones": instant.keypoints.skeleton.bones if instant.keypoints else (),
        "recent": [(one.start_s, one.end_s) for one in instant.tally.recent],
    }


def _plot_definitions() -> list[Json]:
    """As the report has them, for every angle that can be seen."""
    degrees = np.array([[np.nan if name.endswith(_UNMEASURABLE_ANGLES) else 0 for name in ANGLE_NAMES]])
    anyone = Person(1, (), Motion.from_joints({}, np.zeros(1, int), np.zeros(1)), angles=Angles(ANGLE_NAMES, degrees))
    return [
        {"label": format_label(plot.name), "series": [vars(one) for one in plot.series]} for plot in build_plots(anyone)
    ]
