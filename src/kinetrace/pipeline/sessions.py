"""The jobs `gait` and `compare`, which pool one person's trials. A session is one or more trials."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from kinetrace.analysis.clinical.changes import Change, find_changes, main_sets, mean_stature
from kinetrace.analysis.clinical.gait_analysis import GaitAnalysis, is_walking_pace, pool_gait
from kinetrace.analysis.measures.estimates import MARKER_ANGLE_SD_DEG, is_from_video
from kinetrace.analysis.measures.measure import measure
from kinetrace.core.api import tables
from kinetrace.core.api.arguments import public
from kinetrace.core.api.values import short_repr
from kinetrace.core.capture import CaptureData, Person
from kinetrace.core.errors import InputError
from kinetrace.core.options import PathLike, Progress, no_progress
from kinetrace.formats import exports, output_folder
from kinetrace.formats.capture import capture_npz, figures, identity, measure_tables
from kinetrace.pipeline import locks
from kinetrace.pipeline.adjustments import adjust, select_person
from kinetrace.pipeline.edit import scale_to_height
from kinetrace.pipeline.options import CaptureKeywords, CaptureOptions
from kinetrace.pipeline.score_inputs import is_folder_of_recordings, list_recordings, make_unique
from kinetrace.report import session_pages
from kinetrace.report.figures import panels

if TYPE_CHECKING:
    from pandas import DataFrame

TrialInput = Person | CaptureData | str | os.PathLike[str]

_MAX_STATURE_MISMATCH = 0.03  # as a fraction


@dataclass(frozen=True, eq=False)
class SessionTrial:
    """One person in one recording. `notes` are those of its capture."""

    name: str
    person: Person = field(repr=False)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class GaitReport:
    """The pooled gait of the trials that have any."""

    analysis: GaitAnalysis
    trials: tuple[SessionTrial, ...]
    notes: tuple[str, ...]

    __repr__ = short_repr

    def to_dataframe(self) -> "DataFrame":
        """The rows of `gait_parameters.csv`."""
        return tables.make_table(list(measure_tables.gait_tables(self.analysis)["gait_parameters"]))

    @public
    def export(self, folder: PathLike, progress: Progress = no_progress) -> tuple[list[Path], list[str]]:
        """Writes `gait.html`, its tables and its figure, either all or none. Returns the files and notes."""

        def write(staging: Path) -> None:
            session_pages.write_gait_page(staging, self.analysis, _names(self.trials), self.notes)
            for name, rows in measure_tables.gait_tables(self.analysis).items():
                measure_tables.write_rows(staging / f"{name}.csv", rows)
            figures.write_figures({"gait": panels.gait_figure(self.analysis)}, staging)

        if capture_npz.find(Path(folder)):
            raise InputError(
                f"{folder}: it holds a capture, whose own gait tables have the same names. Choose another `output`."
            )
        return _write_result(Path(folder), identity.GAIT_KIND, write, progress)


@dataclass(frozen=True, eq=False)
class ChangeReport:
    """Two sessions compared. `changes` has every measure that both have."""

    changes: tuple[Change, ...]
    before: tuple[SessionTrial, ...]
    after: tuple[SessionTrial, ...]
    notes: tuple[str, ...]

    __repr__ = short_repr

    def to_dataframe(self) -> "DataFrame":
        """The rows of `changes.csv`."""
        return tables.make_table(list(map(measure_tables.change_row, self.changes)))

    @public
    def export(self, folder: PathLike, progress: Progress = no_progress) -> tuple[list[Path], list[str]]:
        """Writes `changes.html`, its table and its figures, either all or none. Returns the files and notes."""
        before, after = _people(self.before), _people(self.after)
        drawn = {
            "changes_gait": panels.gait_comparison_figure(pool_gait(before), pool_gait(after)),
            "changes_repetitions": panels.repetition_comparison_figure(main_sets(before), main_sets(after)),
        }

        def write(staging: Path) -> None:
            names = _names(self.before), _names(self.after)
            session_pages.write_changes_page(staging, self.changes, drawn.values(), names, self.notes)
            measure_tables.write_rows(staging / "changes.csv", map(measure_tables.change_row, self.changes))
            figures.write_figures(drawn, staging)

        return _write_result(Path(folder), "changes", write, progress)


def analyse_gait(
    trials: TrialInput | Iterable[TrialInput],
    *,
    person: int | None = None,
    progress: Progress = no_progress,
    **options: Unpack[CaptureKeywords],
) -> GaitReport:
    """Pools the gait cycles of one person's trials.

    Args:
        trials: people, captures, files or folders of those. A trial with no gait is left out, with a note.
        person: the ID in every trial. By default, the most prominent person.
        options: those of `capture`. Of them, a finished capture takes only `height`, `cutoff` and `standing`.

    Raises:
        InputError: a trial cannot be read, none has gait, or they cannot be pooled.
    """
    return report_gait(_load_session(trials, person, CaptureOptions.from_keywords(**options), progress))


def compare(
    before: TrialInput | Iterable[TrialInput],
    after: TrialInput | Iterable[TrialInput],
    *,
    person: int | None = None,
    progress: Progress = no_progress,
    **options: Unpack[CaptureKeywords],
) -> ChangeReport:
    """Compares one person's gait, repetitions and jumps in two sessions, or else their ranges of motion.

    Each session is given as the trials of `analyse_gait` are, and the other arguments are the same.
    """
    settings = CaptureOptions.from_keywords(**options)
    return report_changes(*(_load_session(trials, person, settings, progress) for trials in (before, after)))


def report_gait(trials: Sequence[SessionTrial]) -> GaitReport:
    gaits = {trial: gait for trial in trials if (gait := measure(trial.person).gait)}
    if (analysis := pool_gait(_people(list(gaits)))) is None:
        reasons = [note for trial in trials for note in measure(trial.person).notes][:1]
        raise InputError(" ".join([f"{', '.join(_names(trials))}: no walking or running was found.", *reasons]))
    if len({is_walking_pace(gait.cadence_per_min, gait.speed_m_s) for gait in gaits.values()}) > 1:
        paces = ", ".join(f"{trial.name} {gait.cadence_per_min:.0f}" for trial, gait in gaits.items())
        raise InputError(f"Walking and running cannot be pooled. The steps a minute are: {paces}.")
    notes = [f"{trial.name} is left out, because no gait was found in it." for trial in trials if trial not in gaits]
    return GaitReport(analysis, tuple(gaits), (*notes, *_describe_trials(list(gaits))))


def report_changes(before: Sequence[SessionTrial], after: Sequence[SessionTrial]) -> ChangeReport:
    shared_names = set(_names(before)) & set(_names(after))
    labelled = [
        replace(trial, name=f"{trial.name} ({when})") if trial.name in shared_names else trial
        for when, session in (("before", before), ("after", after))
        for trial in session
    ]
    notes = list(_describe_trials(labelled))
    if not (changes := find_changes(_people(before), _people(after))):
        raise InputError("The two recordings have no measure in common, because no joint is seen in both.")
    first, second = (mean_stature(_people(trials)) for trials in (before, after))
    if abs(second / first - 1) > _MAX_STATURE_MISMATCH:
        notes.append(
            f"The person is {first:.2f} m tall before and {second:.2f} m after. That difference is added to the error "
            "of lengths and speeds."
        )
    if not all(map(is_from_video, _people([*before, *after]))):
        notes.append(
            f"A motion file does not state its accuracy. Its angles are taken to be ±{MARKER_ANGLE_SD_DEG:g}°."
        )
    if changes[0].movement == "range_of_motion":
        notes.append("The sessions share no gait, repetitions or jumps, so the extremes of the angles are compared.")
    return ChangeReport(changes, tuple(before), tuple(after), tuple(notes))


def _describe_trials(trials: Sequence[SessionTrial]) -> Iterator[str]:
    """Raises InputError if only some of the trials are zeroed, since their angles then mean different things."""
    zeroed = [trial for trial in trials if trial.person.angles and trial.person.angles.standing is not None]
    if 0 < len(zeroed) < len(trials):
        raise InputError(f"Only {', '.join(_names(zeroed))} is zeroed on a standing trial. Zero every trial, or none.")
    if len({is_from_video(trial.person) for trial in trials}) > 1:
        yield "Video and motion files are mixed, and their angles can differ by several degrees for the same movement."
    if len(processing := {panels.describe_processing(trial.person) for trial in trials}) > 1:
        yield "The trials were filtered at different cut-offs, which changes their peaks."
    else:
        yield from filter(None, processing)
    for note in dict.fromkeys(note for trial in trials for note in trial.notes):
        names = [trial.name for trial in trials if note in trial.notes]
        yield note if len(names) == len(trials) else f"{', '.join(names)}: {note}"


def _load_session(
    sources: TrialInput | Iterable[TrialInput], person: int | None, options: CaptureOptions, progress: Progress
) -> list[SessionTrial]:
    named: list[tuple[str, Person | CaptureData | Path]] = []
    for source in [sources] if isinstance(sources, Person | CaptureData | str | os.PathLike) else sources:
        if isinstance(source, Person | CaptureData):
            source_name = Path(source.views[0].source).name if isinstance(source, CaptureData) else None
            named.append((source_name or f"Trial {len(named) + 1}", source))
        elif is_folder_of_recordings(path := Path(source)):
            named += list_recordings(path, "a trial").items()
        else:
            named.append((path.parent.absolute().name if path.name == capture_npz.FILENAME else path.name, path))
    if not named:
        raise InputError("A session needs at least one trial.")
    # A recording that is there twice, as a video and as its result, would make the spread look smaller than it is.
    trials: dict[object, SessionTrial] = {}
    for name, item in named:
        if isinstance(item, Person):
            if options.cutoff or options.standing or options.height:
                raise InputError("`cutoff`, `standing` and `height` need a capture or a file, and not a `Person`.")
            trials.setdefault(item, SessionTrial(name, item))
            continue
        capture = _load_capture(item, person, options, progress)
        key = tuple((view.sha256 or id(view), view.start, view.end) for view in capture.views)
        trials.setdefault(key, SessionTrial(name, select_person(capture, person), capture.notes))
    names = make_unique(trial.name for trial in trials.values())
    return [replace(trial, name=name) for trial, name in zip(trials.values(), names, strict=True)]


def _load_capture(
    source: CaptureData | Path, person: int | None, options: CaptureOptions, progress: Progress
) -> CaptureData:
    """The height and the standing trial are those of the chosen person, who need not be person 1."""
    if isinstance(source, CaptureData):
        capture = source
    elif stored := capture_npz.find(source):
        capture = capture_npz.read(stored)
    else:
        from kinetrace.pipeline.single_view import capture_view  # A finished capture needs no decoder and no network.

        plain = replace(options, cutoff=None, standing=None, height=options.height if person in (None, 1) else None)
        capture = capture_view(source, plain, lambda stage, *counts: progress(f"{source.name}: {stage}", *counts))
    chosen = select_person(capture, person)
    if options.height and abs(options.height - chosen.quality["stature_m"]) > 0.005:
        capture = scale_to_height(capture, chosen, options.height)
    return adjust(capture, options, person)


def _write_result(
    folder: Path, kind: str, write: Callable[[Path], None], progress: Progress
) -> tuple[list[Path], list[str]]:
    """The files are small, so they are made first, and their contents identify the result."""
    with locks.hold_lock(folder / locks.RESULT_LOCK, progress), exports.translate_write_errors(folder):
        with tempfile.TemporaryDirectory() as scratch:
            write(Path(scratch))
            contents = {path.name: path.read_bytes() for path in sorted(Path(scratch).iterdir())}
        result = output_folder.ResultId(kind, hashlib.sha256(b"".join(contents.values())).hexdigest())
        # The folder may be handed over, so another person's result does not stay inside it.
        beside = not (capture_npz.find(folder) or Path.cwd().is_relative_to(folder.resolve()))
        with output_folder.replace_result(folder, result, backup_beside=beside) as (staging, notes):
            for name, content in contents.items():
                (staging / name).write_bytes(content)
    return [folder / name for name in contents], notes


def _people(trials: Sequence[SessionTrial]) -> list[Person]:
    return [trial.person for trial in trials]


def _names(trials: Sequence[SessionTrial]) -> list[str]:
    return [trial.name for trial in trials]
