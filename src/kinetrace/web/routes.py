"""The app's HTTP API."""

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
from kinetrace.report import capture_page, score_page
from kinetrace.report.page_data import Json
from kinetrace.web.jobs import StepRunner
from kinetrace.web.messages import restore_file_names
from kinetrace.web.server import create_site
from kinetrace.web.steps import DOWNLOADS, NOTES_FILE, PEOPLE_FILE, TRACKING, AppStep, plan_steps
from kinetrace.web.store import AppRecording, RecordingSettings, RecordingStore
from kinetrace.web.uploads import SUFFIXES, receive_upload

FileName = Annotated[str, Query(min_length=1, max_length=500)]
_MAIN_FILES = {TRACKING: PEOPLE_FILE, "report": capture_page.NAME, "score": score_page.NAME}


def create_routes(store: RecordingStore, runner: StepRunner, max_bytes: int, on_quit: Callable[[], None]) -> FastAPI:
    routes = create_site("app.html")

    def find_recording(id: str) -> AppRecording:
        if recording := store.recordings.get(id):
            return recording
        raise HTTPException(404, "This recording has been deleted.")

    ExistingRecording = Annotated[AppRecording, Depends(find_recording)]

    @routes.get("/state")
    def get_state() -> Json:
        with store.changed:
            newest_first = sorted(store.recordings.values(), key=lambda recording: -recording.created)
            recordings = [_recording_state(store, runner, recording) for recording in newest_first]
        upload_limits = {"bytes": max_bytes, "suffixes": SUFFIXES}
        return {"recordings": recordings, "targets": list(targets_toml.BUILT_IN), "limits": upload_limits}

    @routes.post("/recordings")
    async def create_recording(request: Request, name: FileName) -> Json:
        async with receive_upload(request, name, store.folder, max_bytes) as file:
            return {"id": store.add_view(None, name, file).id}

    @routes.post("/recordings/{id}/views")
    async def add_view(request: Request, recording: ExistingRecording, name: FileName) -> Json:
        limits.require_within(limits.CAMERAS, len(recording.views) + 1, name)
        async with receive_upload(request, name, store.folder, max_bytes) as file:
            with store.changed:
                return {"id": store.add_view(find_recording(recording.id), name, file).id}

    @routes.delete("/recordings/{id}/views/{stored}")
    def remove_view(id: str, stored: str) -> None:
        with store.changed:
            recording = find_recording(id)
            if not (views := [view for view in recording.views if view.stored != stored]):
                raise InputError("A recording needs at least one camera. Delete the recording instead.")
            store.set_views(recording, views)

    @routes.patch("/recordings/{id}")
    def change_settings(id: str, changes: RecordingSettings) -> None:
        with store.changed:
            recording = find_recording(id)
            store.update(recording, settings=_apply_settings(store, recording, changes), downloads=[])

    @routes.put("/recordings/{id}/downloads/{name}")
    def request_download(id: str, name: str) -> None:
        if name not in DOWNLOADS:
            raise HTTPException(404)
        with store.changed:
            recording, prefix = find_recording(id), f"download-{name}-"
            failures = {step: message for step, message in recording.failures.items() if not step.startswith(prefix)}
            store.update(recording, downloads=list(dict.fromkeys([*recording.downloads, name])), failures=failures)

    @routes.delete("/recordings/{id}/failures")
    def retry_failed_steps(id: str) -> None:
        with store.changed:
            store.update(find_recording(id), failures={})

    @routes.delete("/recordings/{id}")
    def remove_recording(id: str) -> None:
        with store.changed:
            store.remove(find_recording(id))

    @routes.get("/recordings/{id}/{folder}/{name}")
    def get_file(recording: ExistingRecording, folder: str, name: str) -> Response:
        """The file is looked up among those that the app created. No path is ever built from the request."""
        uploads = [store.upload_path(recording, view) for view in recording.views]
        files = [path for path in uploads if path.suffix in VIDEO_SUFFIXES]
        files += [path for step in plan_steps(store, recording).values() for path in _result_files(step)]
        path = next((path for path in files if (path.parent.name, path.name) == (folder, name)), None)
        if path is None:
            raise HTTPException(404)
        if path.suffix != ".html":
            return FileResponse(path)
        # A page links to a very large video with a file: URL, which a page that is served over HTTP cannot open.
        return HTMLResponse(path.read_bytes().replace(f"{store.folder.as_uri()}/".encode(), b"../../"))

    @routes.post("/quit")
    def quit_app() -> None:
        on_quit()

    return routes


def _apply_settings(store: RecordingStore, recording: AppRecording, changes: RecordingSettings) -> RecordingSettings:
    """Returns the recording's settings with the changes applied. Raises InputError if they are invalid."""
    settings = recording.settings.model_copy(update=changes.model_dump(exclude_unset=True))
    CaptureOptions(height=settings.height, fps=settings.fps)  # The constructor validates them.
    if settings.reference not in {None, *targets_toml.BUILT_IN, *store.recordings} - {recording.id}:
        raise InputError("The reference must be another recording or built-in target angles. Choose from the list.")
    if settings.reference in targets_toml.BUILT_IN:
        settings.mirror = None
    if (settings.quality, settings.fps) != (recording.settings.quality, recording.settings.fps):
        settings.person = None  # Tracking again assigns new IDs.
    return settings


def _result_files(step: AppStep) -> list[Path]:
    return [path for path in sorted(step.folder.glob("[!.]*")) if path.is_file() and not path.is_symlink()]


def _recording_state(store: RecordingStore, runner: StepRunner, recording: AppRecording) -> Json:
    """A finished step has a `url`, a running one `progress`, and a failed one a `failure`. The rest are queued."""
    steps: dict[str, Json] = {}
    for kind, step in plan_steps(store, recording).items():
        if step.done:
            name = _MAIN_FILES.get(kind) or _result_files(step)[0].name
            steps[kind] = {"url": f"recordings/{recording.id}/{step.folder.name}/{name}"}
            if kind == "score":
                score = json.loads((step.folder / "score.json").read_bytes())
                steps[kind] |= {key: score[key] for key in ("score", "full_marks")}
            if (notes := step.folder / NOTES_FILE).exists():
                steps[kind]["notes"] = json.loads(notes.read_bytes())
        elif progress := runner.progress.get(step.folder):
            steps[kind] = {"progress": (restore_file_names(progress[0], recording.views), *progress[1:])}
        else:
            steps[kind] = {"failure": recording.failures.get(step.folder.name)}
    return {**recording.model_dump(include={"id", "views", "settings"}), "steps": steps}
