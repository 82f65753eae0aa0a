"""Reconstructs an edited video shot by shot, so that nothing is smoothed, lifted or stabilised across a cut."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kinetrace.body.monocular.camera_travel import keep_on_the_spot
from kinetrace.body.monocular.reconstruction import MonocularScene
from kinetrace.core.camera import CameraPath
from kinetrace.core.capture import Recording
from kinetrace.core.keypoints import Keypoints
from kinetrace.core.motion import Motion
from kinetrace.core.text import plural
from kinetrace.core.time_series import rows_by_shot

_MAX_LISTED_CUTS = 5


def reconstruct_shots(
    tracks: Sequence[Keypoints], recording: Recording, height: float | None, reconstruct: Callable[..., MonocularScene]
) -> MonocularScene:
    """Gives each shot its own camera and ground plane, and each person one skeleton. The result has no `fits`.

    Args:
        height: of the first person, in metres.
        reconstruct: `reconstruction.reconstruct`, given all but its tracks, recording, `height` and `skeletons`.
    """
    if not recording.cuts:
        return reconstruct(tracks, recording, height=height)
    shots, rows = (
        rows_by_shot(recording.frames, recording.cuts),
        [rows_by_shot(t.frames, recording.cuts) for t in tracks],
    )
    present = {shot: people for shot in shots if (people := [n for n in range(len(tracks)) if shot in rows[n]])}

    def priority(shot: int) -> tuple[int, int]:
        """The first person's longest shot comes first, and gives them their skeleton."""
        span = rows[present[shot][0]][shot]
        return present[shot][0], span.start - span.stop

    scenes: dict[int, MonocularScene] = {}
    skeletons: dict[int, np.ndarray | None] = {}
    for shot in sorted(present, key=priority):
        people = present[shot]
        scenes[shot] = reconstruct(
            [tracks[n].take(rows[n][shot]) for n in people],
            _take_shot(recording, shots[shot]),
            height=height if people[0] == 0 else None,
            skeletons=[skeletons.get(n) for n in people],
        )
        skeletons |= {n: motion.offsets for n, motion in zip(people, scenes[shot].motions, strict=True)}

    main = next(iter(scenes.values()))
    travel_known = all(scene.motions[0].origin == "world" for scene in scenes.values())
    notes = [note for shot, scene in scenes.items() if present[shot][0] == 0 for note in scene.notes]
    scenes = {shot: scenes[shot] if travel_known else _on_the_spot(scenes[shot]) for shot in present}
    if travel_known and main.camera.assumed:
        scenes = _align_origins(scenes, present)
    cut_times = tuple(recording.times[np.searchsorted(recording.frames, recording.cuts)].tolist())
    parts = [[(scenes[shot], present[shot].index(n)) for shot in rows[n]] for n in range(len(tracks))]
    return MonocularScene(
        main.camera,
        [Keypoints.join([scene.keypoints[row] for scene, row in person]) for person in parts],
        [tuple(repair for scene, row in person for repair in scene.repairs[row]) for person in parts],
        [replace(Motion.join([scene.motions[row] for scene, row in person]), cuts=cut_times) for person in parts],
        [],
        [_describe_cuts(cut_times), *dict.fromkeys(notes)],
        _join_cameras(scenes, shots, main) if travel_known else None,
    )


def _take_shot(recording: Recording, rows: slice) -> Recording:
    times, background, moves_at = recording.times[rows], recording.background_motion, recording.camera_moves_at
    return replace(
        recording,
        frames=recording.frames[rows],
        times=times,
        camera_moves_at=moves_at if moves_at is not None and moves_at <= times[-1] else None,
        background_motion=background and background.take(rows),
        cuts=(),
    )


def _on_the_spot(scene: MonocularScene) -> MonocularScene:
    """A motion has one origin, so if travel is unknown in one shot, it is left out of all."""
    fits = keep_on_the_spot(scene.fits) if scene.fits[0].travel_known else scene.fits
    return replace(scene, motions=[replace(fit.to_output(fit.motion), contacts=None) for fit in fits])


def _align_origins(scenes: dict[int, MonocularScene], present: dict[int, list[int]]) -> dict[int, MonocularScene]:
    """Shifts each shot's world so that its first person starts where they were last seen. The shift is not known."""
    last_seen: dict[int, np.ndarray] = {}
    aligned = {}
    for shot, scene in scenes.items():
        paths = [fit.all_positions[:, 0] * [1, 1, 0] for fit in scene.fits]
        shift = last_seen.get(present[shot][0], paths[0][0]) - paths[0][0]
        last_seen |= {n: path[-1] + shift for n, path in zip(present[shot], paths, strict=True)}
        aligned[shot] = replace(
            scene,
            camera=scene.camera.with_world_frame(np.eye(3), -shift),
            motions=[replace(motion, positions=motion.positions + shift) for motion in scene.motions],
            camera_path=scene.camera_path and replace(scene.camera_path, centres=scene.camera_path.centres + shift),
        )
    return aligned


def _join_cameras(scenes: dict[int, MonocularScene], shots: dict[int, slice], main: MonocularScene) -> CameraPath:
    """The camera of every frame. A shot with nobody in it has the main shot's, and is marked as not tracked."""
    parts = []
    for shot, rows in shots.items():
        scene, count = scenes.get(shot, replace(main, camera_path=None)), rows.stop - rows.start
        camera = scene.camera
        fixed = np.tile(camera.rotation, (count, 1, 1)), np.tile(camera.centre, (count, 1)), np.ones(count)
        path = scene.camera_path or CameraPath(*fixed, np.full(count, shot in scenes))
        parts.append(vars(replace(path, zoom=path.zoom * camera.matrix[0, 0] / main.camera.matrix[0, 0])).values())
    return CameraPath(*map(np.concatenate, zip(*parts, strict=True)))


def _describe_cuts(times: Sequence[float]) -> str:
    listed = ", ".join(f"{time:.1f}" for time in times[:_MAX_LISTED_CUTS])
    more = " and later" if len(times) > _MAX_LISTED_CUTS else ""
    return (
        f"The video has {plural(len(times), 'cut')}, at {listed} s{more}. Each shot is measured by itself, so "
        "positions and headings cannot be compared across a cut."
    )
