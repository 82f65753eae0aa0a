"""The `export` job: writes more formats from a finished capture, optionally at another frame rate or in centimetres."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from kinetrace.body.resampling import resample_motion
from kinetrace.core.capture import CaptureData
from kinetrace.core.errors import InputError
from kinetrace.core.options import AnimationOptions, PathLike, Progress, no_progress
from kinetrace.formats import exports
from kinetrace.formats.capture import capture_npz, source_paths
from kinetrace.formats.capture.identity import identify_capture
from kinetrace.pipeline import locks
from kinetrace.pipeline.adjustments import adjust
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.pipeline.result import Capture, load_or_capture

_ANIMATION_FORMATS = ("bvh", "glb", "fbx", "mesh", "scene")
# The other formats have a file for each person.
_SHARED_FILE_FORMATS = {"csv", "report", "overlay", "scene", "coco", "dataset", "dlc", "openpose"}
_MIN_RATE, _MAX_RATE = 1, 240  # frames per second


def export(
    source: PathLike,
    to: Iterable[str] | str,
    output: PathLike | None = None,
    *,
    person: int | None = None,
    rate: float | None = None,
    centimetres: bool = False,
    character: PathLike | None = None,
    root_bone: bool = False,
    in_place: bool = False,
    cutoff: float | None = None,
    standing: PathLike | None = None,
    angles: Iterable[str] | str | None = None,
    progress: Progress = no_progress,
) -> tuple[Capture, list[Path], list[str]]:
    """Writes formats of a stored capture, or of any file that `load` takes. Returns the capture, the files and notes.

    Args:
        output: by default the capture's folder, or `out/<stem>`. One person's tables and report then go into the
            subfolder `person<ID>`, so that they do not replace everyone's.
        person: the ID of the only person to write.
        rate: the frames per second of the animation formats, if not the source's.
        centimetres: write BVH in centimetres instead of metres.
        character: a rigged GLB or VRM file, which takes the mannequin's place in GLB, FBX and the scene.
        root_bone: add a bone on the floor that carries the travel and the heading.
        in_place: remove the travel. Any of these three adds GLB, if none of the formats takes it.
        cutoff, standing: as for `capture`. They make a new capture, by default in a subfolder such as `filtered-6hz`.
        angles: those to draw on the overlay.

    Raises:
        InputError: an option does not apply to the formats, or `output` holds another capture.
    """
    animation = AnimationOptions.from_keywords(character, root_bone, in_place)
    path, formats = Path(source), exports.parse_formats(to, animation)
    if rate is not None and not (_MIN_RATE <= rate <= _MAX_RATE and set(formats) <= set(_ANIMATION_FORMATS)):
        raise InputError(f"`rate` is from {_MIN_RATE} to {_MAX_RATE}, and only for {', '.join(_ANIMATION_FORMATS)}.")
    if centimetres and formats != ["bvh"]:
        raise InputError("`centimetres` is only for bvh. Export the other formats without it.")
    options = CaptureOptions.from_keywords(cutoff=cutoff, standing=standing, angles=angles)
    if options.angles and "overlay" not in formats:
        raise InputError("`angles` are drawn on the overlay. Add that format to `to`.")
    stored = capture_npz.find(path)
    folder = Path(output) if output else stored.parent if stored else Path("out", path.stem)
    adjustments = ([f"filtered-{cutoff:g}hz"] if cutoff else []) + (["zeroed"] if standing else [])
    if stored and not output:
        folder /= "-".join(adjustments)
    if person is not None and not output and _SHARED_FILE_FORMATS & set(formats):
        folder /= f"person{person}"
    if not stored and capture_npz.find(folder) and path.parent.resolve() == folder.resolve():
        _require_original_source(path, folder)
    exports.require_writable(folder)

    original = load_or_capture(path, progress)
    capture = adjust(original, options, person)
    with locks.hold_lock(folder / locks.RESULT_LOCK, progress):
        existing = capture_npz.find(folder)
        if existing and not _is_same_capture(capture, None if adjustments else stored or path, existing):
            raise InputError(
                f"{folder}: it holds another capture, and these files would be mistaken for that capture's. "
                "Choose another `output`."
            )
        converted = _convert_for_animation(capture, rate, 100 if centimetres else 1) if rate or centimetres else capture
        with_capture = not existing and converted is capture
        if options.angles:
            converted = replace(converted, settings=converted.settings | {"angles": options.angles})
        files, notes = exports.write(converted, folder, formats, progress, person, with_capture, animation)
    return capture, files, [*(note for note in capture.notes if note not in original.notes), *notes]


def _require_original_source(path: Path, folder: Path) -> None:
    """Refuses a file that was exported from the folder's capture: it would be fitted again, giving other angles."""
    if path.resolve() not in exports.resolve_sources(capture_npz.read(folder / capture_npz.FILENAME)):
        raise InputError(
            f"{path}: exports of this file would replace, or be mistaken for, the files of the capture in {folder}. "
            f"Give {folder} itself to export that capture, or choose another `output`."
        )


def _is_same_capture(capture: CaptureData, source: Path | None, stored: Path) -> bool:
    """`source` is the file that the capture was loaded from, unless it has been changed since."""

    def identity(data: CaptureData) -> object:
        settings = source_paths.hide_setting_paths(data).settings
        return [view.sha256 for view in data.views], settings, [person.id for person in data.people]

    if source is None:
        return identify_capture(capture) == identify_capture(capture_npz.read(stored))
    return source.samefile(stored) or identity(capture) == identity(capture_npz.read(stored))


def _convert_for_animation(capture: CaptureData, rate: float | None, scale: float) -> CaptureData:
    """Resamples and scales only the motions, which are all that the animation formats use."""
    start = float(capture.views[0].times[0] + capture.views[0].clock_offset)
    people = []
    for person in capture.people:
        motion = resample_motion(person.motion, start, rate) if rate else person.motion
        people.append(replace(person, motion=motion.scaled(scale), angles=None))
    return replace(capture, people=tuple(people))
