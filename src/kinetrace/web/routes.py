"""The app's HTTP API."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Body, Depends, FastAPI, HTTPException, Query, Request
from fastapi.responses import FileResponse, HTMLResponse, Response

from kinetrace.analysis.scoring.bones import select_parts
from kinetrace.core import limits
from kinetrace.core.capture import Edit
from kinetrace.core.errors import InputError
from kinetrace.formats.scoring import targets_toml
from kinetrace.media.source import VIDEO_SUFFIXES
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.report.capture_page import person_data
from kinetrace.report.page_data import Json
from kinetrace.web.corrections import HistoryStep, change_history, describe_keypoints, read_tracked
from kinetrace.web.jobs import StepRunner
from kinetrace.web.people import follow_people, select_person
from kinetrace.web.server import create_site, page_response
from kinetrace.web.state import app_state
from kinetrace.web.steps import DOWNLOADS, people_ids, plan_steps, read_selected, tracking_folder
from kinetrace.web.store import AppRecording, RecordingSettings, RecordingStore
from kinetrace.web.uploads import receive_upload

FileName = Annotated[str, Query(min_length=1, max_length=500)]
RecordingName = Annotated[str, Body(embed=True, max_length=500)]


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
            follow_people(store)
            return app_state(store, runner, max_bytes)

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
            follow_people(store)
            store.update(_apply_settings(store, find_recording(id), changes), downloads=[])

    @routes.put("/recordings/{id}/name")
    def rename_recording(id: str, name: RecordingName) -> None:
        """An empty name restores the file's name."""
        with store.changed:
            store.update(find_recording(id), name=name.strip() or None, number=1)

    @routes.put("/recordings/{id}/downloads/{name}")
    def request_download(id: str, name: str) -> None:
        if name not in DOWNLOADS:
            raise HTTPException(404)
        with store.changed:
            recording, prefix = find_recording(id), f"download-{name}-"
            failures = {step: message for step, message in recording.failures.items() if not step.startswith(prefix)}
            store.update(recording, downloads=list(dict.fromkeys([*recording.downloads, name])), failures=failures)

    @routes.get("/editor")
    def get_editor() -> Response:
        return page_response("editor.html", {"media-src": "'self'"})

    @routes.put("/recordings/{id}/editor")
    def open_editor(id: str) -> None:
        with store.changed:
            store.update(find_recording(id), editor_opened=True)

    @routes.get("/recordings/{id}/keypoints")
    def get_keypoints(recording: ExistingRecording) -> Json:
        return describe_keypoints(recording, tracking_folder(store, recording))

    @routes.get("/recordings/{id}/motion")
    def get_motion(recording: ExistingRecording) -> Json:
        return person_data(read_selected(store, recording))

    @routes.post("/recordings/{id}/edits")
    def correct(id: str, tracked: Annotated[str, Body()], change: Annotated[Edit | HistoryStep, Body()]) -> None:
        """`tracked` names the result that the page shows, since another one numbers its people differently."""
        read_tracked(tracking_folder(store, find_recording(id)))  # This may be slow, so it is not under the lock.
        with store.changed:
            follow_people(store)
            if tracking_folder(store, recording := find_recording(id)).name != tracked:
                raise InputError("This recording has been tracked again. Make the correction in its new result.")
            change_history(store, recording, change)

    @routes.delete("/recordings/{id}/failures")
    def retry_failed_steps(id: str) -> None:
        with store.changed:
            store.update(find_recording(id), failures={}, starts={}, rejected_views={})

    @routes.delete("/recordings/{id}")
    def remove_recording(id: str) -> None:
        with store.changed:
            store.remove(find_recording(id))

    @routes.get("/recordings/{id}/{folder}/{name}")
    def get_file(recording: ExistingRecording, folder: str, name: str) -> Response:
        """The file is looked up among those that the app created. No path is ever built from the request."""
        uploads = [store.upload_path(recording, view) for view in recording.views]
        files = [path for path in uploads if path.suffix in VIDEO_SUFFIXES]
        files += [path for step in plan_steps(store, recording).values() for path in step.files]
        path = next((path for path in files if (path.parent.name, path.name) == (folder, name)), None)
        if path is None:
            raise HTTPException(404)
        if path.suffix != ".html":
            return FileResponse(path)
        # Pages from the first release link to a very large video with a file: URL, which a served page cannot open.
        return HTMLResponse(path.read_bytes().replace(f"{store.folder.as_uri()}/".encode(), b"../../"))

    @routes.post("/quit")
    def quit_app() -> None:
        on_quit()

    return routes


def _apply_settings(store: RecordingStore, recording: AppRecording, request: RecordingSettings) -> AppRecording:
    """Returns the recording with the changes applied. Raises InputError if they are invalid."""
    changes, previous = request.model_dump(exclude_unset=True), recording.settings
    if "person" in changes:
        _require_person(store, recording, request.person)
        recording = select_person(store, recording, request.person)
    settings = recording.settings.model_copy(update=changes)
    # The constructor validates them.
    CaptureOptions(
        height=settings.height, fps=settings.fps, cutoff=settings.cutoff, angles=",".join(settings.angles) or None
    )
    reorientation = CaptureOptions(rotate=settings.rotate, mirrored=settings.mirrored)
    if len(recording.active_views) > 1 and settings.tracking_key != previous.tracking_key:
        reorientation.refuse_single_view_options("several cameras")
    settings.pooled, others = list(dict.fromkeys(settings.pooled)), {None, *store.recordings} - {recording.id}
    if not {settings.before, *settings.pooled} <= others or settings.standing not in {*others, recording.id}:
        raise InputError("That recording cannot be used here, or has been deleted. Choose from the list.")
    if settings.reference not in {None, *targets_toml.BUILT_IN, *store.recordings} - {recording.id}:
        raise InputError("The reference must be another recording or built-in target angles. Choose from the list.")
    if settings.reference in targets_toml.BUILT_IN:
        settings.mirror = settings.parts = None
    select_parts(settings.parts)  # This validates them.
    reference, updates = store.recordings.get(settings.reference or ""), dict[str, object](settings=settings)
    if reference and "reference_person" in changes:
        _require_person(store, reference, settings.reference_person)
        updates["reference_people_from"] = tracking_folder(store, reference).name
    elif not reference or settings.reference != previous.reference:
        settings.reference_person = updates["reference_people_from"] = None
    if settings.tracking_key != previous.tracking_key:
        updates["rejected_views"] = {}
    return recording.model_copy(update=updates)


def _require_person(store: RecordingStore, recording: AppRecording, person: int | None) -> None:
    if not (ids := people_ids(recording, tracking_folder(store, recording))) or person not in (None, *ids):
        raise HTTPException(400, f"There is no such person in {recording.title}. Select one of its thumbnails.")
