"""What the app's page can ask for."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException, Query, Request
from fastapi.responses import FileResponse, HTMLResponse, Response

from kinetrace.core import limits
from kinetrace.core.errors import InputError
from kinetrace.formats.scoring import targets_toml
from kinetrace.media.source import VIDEO_SUFFIXES
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.report.page_data import Json
from kinetrace.web import uploads
from kinetrace.web.jobs import StepRunner
from kinetrace.web.messages import translate_message
from kinetrace.web.server import create_site
from kinetrace.web.steps import DOWNLOADS, NOTES_FILE, PEOPLE_FILE, AppStep, plan_steps
from kinetrace.web.store import AppRecording, RecordingSettings, RecordingStore

Name = Annotated[str, Query(min_length=1, max_length=500)]


def create_routes(library: RecordingStore, jobs: StepRunner, most_bytes: int, close: Callable[[], None]) -> FastAPI:
    routes = create_site("app.html")

    def take_of(id: str) -> AppRecording:
        if take := library.recordings.get(id):
            return take
        raise HTTPException(404, "This take has been deleted.")

    Found = Annotated[AppRecording, Depends(take_of)]

    @routes.get("/state")
    def state() -> Json:
        with library.changed:
            takes = sorted(library.recordings.values(), key=lambda take: -take.created)
            described = [_recording_state(library, jobs, take) for take in takes]
        accepted = {"bytes": most_bytes, "suffixes": uploads.SUFFIXES}
        return {"takes": described, "targets": list(targets_toml.BUILT_IN), "limits": accepted}

    @routes.post("/takes")
    async def start_take(request: Request, name: Name) -> Json:
        async with uploads.receive_upload(request, name, library.folder, most_bytes) as file:
            return {"id": library.add_view(None, name, file).id}

    @routes.post("/takes/{id}/views")
    async def add_view(request: Request, take: Found, name: Name) -> Json:
        limits.require_within(limits.CAMERAS, len(take.views) + 1, name)
        async with uploads.receive_upload(request, name, library.folder, most_bytes) as file:
            with library.changed:
                return {"id": library.add_view(take_of(take.id), name, file).id}

    @routes.delete("/takes/{id}/views/{stored}")
    def remove_view(id: str, stored: str) -> None:
        with library.changed:
            take = take_of(id)
            if not (views := [view for view in take.views if view.stored != stored]):
                raise InputError("A take needs one camera. Delete the take instead.")
            library.set_views(take, views)

    @routes.patch("/takes/{id}")
    def change(id: str, changes: RecordingSettings) -> None:
        with library.changed:
            take = take_of(id)
            library.update(take, settings=_apply_settings(library, take, changes), downloads=[])

    @routes.put("/takes/{id}/downloads/{name}")
    def ask_for(id: str, name: str) -> None:
        if name not in DOWNLOADS:
            raise HTTPException(404)
        with library.changed:
            take = take_of(id)
            failures = {step: why for step, why in take.failures.items() if not step.startswith(f"download-{name}-")}
            library.update(take, downloads=list(dict.fromkeys([*take.downloads, name])), failures=failures)

    @routes.delete("/takes/{id}/failures")
    def try_again(id: str) -> None:
        with library.changed:
            library.update(take_of(id), failures={})

    @routes.delete("/takes/{id}")
    def remove(id: str) -> None:
        with library.changed:
            library.remove(take_of(id))

    @routes.get("/takes/{id}/{folder}/{name}")
    def result(take: Found, folder: str, name: str) -> Response:
        """The path is looked up among those that we made, and never put together from the request."""
        files = [library.upload_path(take, view) for view in take.views if Path(view.stored).suffix in VIDEO_SUFFIXES]
        files += [path for step in plan_steps(library, take).values() for path in _result_files(step)]
        path = next((path for path in files if (path.parent.name, path.name) == (folder, name)), None)
        if path is None:
            raise HTTPException(404)
        if path.suffix != ".html":
            return FileResponse(path)
        # A page plays a huge video from where it lies, and one that is served may not open a file.
        return HTMLResponse(path.read_bytes().replace(f"{library.folder.as_uri()}/".encode(), b"../../"))

    @routes.post("/quit")
    def quit_() -> None:
        close()

    return routes


def _apply_settings(library: RecordingStore, take: AppRecording, changes: RecordingSettings) -> RecordingSettings:
    settings = take.settings.model_copy(update=changes.model_dump(exclude_unset=True))
    try:
        CaptureOptions(height=settings.height, fps=settings.fps)
    except InputError as error:
        raise InputError(translate_message(str(error), ())) from None
    if settings.reference not in {None, *targets_toml.BUILT_IN, *library.recordings} - {take.id}:
        raise InputError("That reference is not another take of this app. Choose one from the list.")
    if settings.reference in targets_toml.BUILT_IN:
        settings.mirror = None
    if (settings.quality, settings.fps) != (take.settings.quality, take.settings.fps):
        settings.person = None  # people are numbered afresh
    return settings


def _result_files(step: AppStep) -> list[Path]:
    return [path for path in sorted(step.folder.glob("[!.]*")) if path.is_file() and not path.is_symlink()]


def _recording_state(library: RecordingStore, jobs: StepRunner, take: AppRecording) -> Json:
    """Each step is done and has a `url`, or has `progress`, or a `failure`, or waits."""
    steps: dict[str, Json] = {}
    for kind, step in plan_steps(library, take).items():
        if step.done:
            name = {"tracking": PEOPLE_FILE, "report": "report.html", "score": "score.html"}.get(kind)
            steps[kind] = {"url": f"takes/{take.id}/{step.folder.name}/{name or _result_files(step)[0].name}"}
            if kind == "score":
                score = json.loads((step.folder / "score.json").read_bytes())
                steps[kind] |= {name: score[name] for name in ("score", "full_marks")}
            if (notes := step.folder / NOTES_FILE).exists():
                steps[kind]["notes"] = json.loads(notes.read_bytes())
        elif progress := jobs.progress.get(step.folder):
            steps[kind] = {"progress": (translate_message(progress[0], take.views), *progress[1:])}
        else:
            steps[kind] = {"failure": take.failures.get(step.folder.name)}
    return {**take.model_dump(include={"id", "views", "settings"}), "steps": steps}
