"""What each figure shows. A function returns None if the recording has nothing for it."""

from collections.abc import Sequence

import numpy as np

from kinetrace.analysis.clinical.gait_analysis import GaitAnalysis
from kinetrace.analysis.clinical.normal_gait import normal_gait
from kinetrace.analysis.kinematics.derive import derive_kinematics
from kinetrace.analysis.kinematics.filtering import describe_filter
from kinetrace.analysis.measures.gait_cycles import CYCLE_PERCENT, GAIT_ANGLES
from kinetrace.analysis.measures.results import Repetition, whole_repetitions
from kinetrace.core.capture import Person
from kinetrace.core.skeleton import SIDES
from kinetrace.core.text import plural
from kinetrace.core.time_series import interpolate, is_covered
from kinetrace.report.figures.layout import Chart, Curve, Figure
from kinetrace.report.formatting import format_label

MAIN_ANGLES = ("hip_flexion", "knee_flexion", "ankle_dorsiflexion", "shoulder_elevation", "elbow_flexion")
_TIME_CHART_SIZE = 960, 170
_GAIT_AXIS, _REPETITION_AXIS = "Gait cycle (%), from foot strike", "Repetition (%), turning at 50"
_MAX_DRAWN_REPETITIONS = 12  # Of a longer set, only this many are drawn behind the mean.
_ERROR_CAPTION = "Bands are one standard deviation of the measurement error."

SetTrials = Sequence[tuple[Person, Sequence[Repetition]]]
_Series = dict[str, tuple[np.ndarray, np.ndarray | None]]  # (T,) values and their SD, by name


def angle_figure(person: Person) -> Figure | None:
    caption = _ERROR_CAPTION * any(sd is not None for _, sd in _angle_series(person).values())
    charts = _time_charts(person, _angle_series(person), (*MAIN_ANGLES, "trunk_inclination"), "°")
    title = f"Joint angles of person {person.id}"
    return Figure(title, charts, f"{caption} {describe_processing(person)}", 1, _TIME_CHART_SIZE) if charts else None


def velocity_figure(person: Person) -> Figure | None:
    kinematics = derive_kinematics(person)
    velocities = kinematics.velocities
    series = {name.removesuffix("_deg_s"): (velocities[name], velocities.sd.get(name)) for name in velocities.values}
    caption = _ERROR_CAPTION * bool(velocities.sd)
    if kinematics.cutoff_hz:
        caption += f" Central differences, after a {describe_filter(kinematics.cutoff_hz)}."
    charts = _time_charts(person, series, MAIN_ANGLES, "°/s")
    return Figure(f"Angular velocities of person {person.id}", charts, caption, 1, _TIME_CHART_SIZE) if charts else None


def describe_processing(person: Person) -> str:
    angles = person.angles
    filtered = [f"Smoothed with a {describe_filter(angles.cutoff_hz)}."] if angles and angles.cutoff_hz else []
    return " ".join(filtered + ["Zeroed on a standing trial."] * bool(angles and angles.standing is not None))


def gait_figure(analysis: GaitAnalysis | None) -> Figure | None:
    if analysis is None or not analysis.curves:
        return None
    toe_offs = tuple(
        (stance.value, side) for side in SIDES if (stance := analysis.parameters.get(f"{side}_stance_pct"))
    )
    charts = []
    for angle in GAIT_ANGLES:
        own = {side: curve for side in SIDES if (curve := analysis.curves.get(f"{side}_{angle}"))}
        curves = [Curve(CYCLE_PERCENT, curve.mean, side, side.title(), curve.spread) for side, curve in own.items()]
        if curves:
            remark = _error_remark([curve.sd for curve in own.values()])
            curves = [*_normal_band(angle, analysis.is_walking), *curves]
            charts.append(Chart(f"{format_label(angle)} (°)", _GAIT_AXIS, curves, remark, toe_offs))
    counts = " and ".join(
        plural(count, f"{side} cycle") if count else f"parts of {side} cycles"
        for side, count in analysis.cycle_counts.items()
        if any(name.startswith(side) for name in analysis.curves)
    )
    caption = f"Mean ± one standard deviation between cycles, from {counts} in {plural(analysis.trial_count, 'trial')}."
    caption += " Vertical lines mark toe-off." * bool(toe_offs)
    if analysis.is_walking:
        caption += (
            f" Grey: ± one and two standard deviations between {normal_gait().subjects} adults who walk at their own "
            "pace in CMU's motion capture. It is a guide to the shape, and no clinical norm."
        )
    return Figure("Gait cycle", charts, caption)


def gait_comparison_figure(before: GaitAnalysis | None, after: GaitAnalysis | None) -> Figure | None:
    if not (before and after):
        return None
    charts = []
    for side in SIDES:
        for angle in GAIT_ANGLES[:3]:
            first, second = (analysis.curves.get(f"{side}_{angle}") for analysis in (before, after))
            if first and second:
                curves = _before_and_after(side, (first.mean, first.sd), (second.mean, second.sd))
                charts.append(Chart(f"{format_label(f'{side}_{angle}')} (°)", _GAIT_AXIS, curves))
    caption = "Mean curves. " + _ERROR_CAPTION * _has_bands(charts)
    return Figure("Gait before and after", charts, caption) if charts else None


def repetition_figure(person: Person, repetitions: Sequence[Repetition]) -> Figure | None:
    """One set: every repetition, and their mean."""
    charts, trials = [], [(person, repetitions)]
    for angle in _angles_of_set(repetitions):
        curves, sds = [], []
        for side, name in _sided_names(angle):
            degrees, sd = _normalise_repetitions(trials, name)
            if np.isfinite(degrees).any():
                drawn = degrees[:: -(-len(degrees) // _MAX_DRAWN_REPETITIONS)] if len(degrees) > 1 else degrees[:0]
                curves += [Curve(CYCLE_PERCENT, each, side, width=0.8, opacity=0.4) for each in drawn]
                curves.append(Curve(CYCLE_PERCENT, _nan_mean(degrees), side, side.title() * (side in SIDES)))
                sds.append(sd)
        if curves:
            charts.append(Chart(f"{format_label(angle)} (°)", _REPETITION_AXIS, curves, _error_remark(sds)))
    count = len(whole_repetitions(repetitions))
    caption = f"Thick lines are the mean of {count} repetitions. " * (count > 1) + describe_processing(person)
    return Figure(f"Repetitions of person {person.id}, set {repetitions[0].set}", charts, caption) if charts else None


def repetition_comparison_figure(before: SetTrials, after: SetTrials) -> Figure | None:
    charts = []
    for angle in _angles_of_set(before[0][1])[:3] if before and after else ():
        for side, name in _sided_names(angle):
            first, second = (tuple(map(_nan_mean, _normalise_repetitions(trials, name))) for trials in (before, after))
            if np.isfinite(first[0]).any() and np.isfinite(second[0]).any():
                charts.append(
                    Chart(f"{format_label(name)} (°)", _REPETITION_AXIS, _before_and_after(side, first, second))
                )
    charts.sort(key=lambda chart: chart.title.startswith("Right"))
    caption = "The mean repetition. " + _ERROR_CAPTION * _has_bands(charts)
    return Figure("Repetitions before and after", charts, caption) if charts else None


def _angle_series(person: Person) -> _Series:
    angles, segments = person.angles, derive_kinematics(person).segments
    series = {name.removesuffix("_deg"): (segments[name], segments.sd.get(name)) for name in segments.values}
    for column, name in enumerate(angles.names) if angles else ():
        assert angles is not None
        series[name] = angles.degrees[:, column], None if angles.sd is None else angles.sd[:, column]
    return series


def _sided_names(angle: str) -> list[tuple[str, str]]:
    """The colour and the full name of each line of an angle."""
    on_midline = angle.startswith(("pelvis", "trunk", "neck"))
    return [("middle", angle)] if on_midline else [(side, f"{side}_{angle}") for side in SIDES]


def _time_charts(person: Person, series: _Series, angles: Sequence[str], unit: str) -> list[Chart]:
    gaps = np.flatnonzero(np.diff(person.motion.frames) > 1) + 1
    times, charts = np.insert(person.motion.times, gaps, person.motion.times[gaps - 1]), []
    for angle in angles:
        curves = []
        for side, name in _sided_names(angle):
            if name in series and np.isfinite(series[name][0]).sum() > 1:
                values, sd = series[name]
                band = None if sd is None else np.insert(sd, gaps, np.nan)
                label = side.title() * (side in SIDES)
                curves.append(Curve(times, np.insert(values, gaps, np.nan), side, label, band, width=1.3))
        if curves:
            charts.append(Chart(f"{format_label(angle)} ({unit})", "Time (s)", curves))
    return charts


def _normal_band(angle: str, is_walking: bool) -> list[Curve]:
    if not is_walking or angle not in normal_gait().curves:
        return []
    mean, sd = normal_gait().curves[angle]
    return [Curve(CYCLE_PERCENT, mean, "muted", "Normal band", factor * sd, width=0) for factor in (2, 1)]


def _before_and_after(side: str, before: Sequence[np.ndarray], after: Sequence[np.ndarray]) -> list[Curve]:
    """From the mean and the SD of each."""
    label = f"After, {side}" if side in SIDES else "After"
    return [
        Curve(CYCLE_PERCENT, before[0], "muted", "Before", before[1], dashed=True),
        Curve(CYCLE_PERCENT, after[0], side, label, after[1]),
    ]


def _has_bands(charts: Sequence[Chart]) -> bool:
    return any(curve.band is not None and np.isfinite(curve.band).any() for chart in charts for curve in chart.curves)


def _error_remark(sds: Sequence[np.ndarray]) -> str:
    known = np.concatenate([sd[np.isfinite(sd)] for sd in sds])
    return f"error ±{known.mean():.0f}°" if len(known) else ""


def _angles_of_set(repetitions: Sequence[Repetition]) -> list[str]:
    """The unsided angles that describe this exercise: those of the legs or of the arms, and the main one."""
    main = repetitions[0].angle.removeprefix("left_").removeprefix("right_")
    arms = ("shoulder_elevation", "elbow_flexion", "trunk_inclination")
    legs = ("hip_flexion", "knee_flexion", "ankle_dorsiflexion", "trunk_inclination", "knee_valgus")
    usual = arms if repetitions[0].works_the_arms else legs
    return [*usual] if main in usual else [main, *usual]


def _normalise_repetitions(trials: SetTrials, name: str) -> tuple[np.ndarray, np.ndarray]:
    """(R, 101) an angle and its SD, with each stroke stretched to half of the repetition."""
    curves = []
    for person, repetitions in trials:
        (frames, times), (values, sd) = (person.motion.frames, person.motion.times), _angle_series(person)[name]
        spans = [(each.start_s, each.turn_s, each.end_s) for each in whole_repetitions(repetitions)]
        at = np.concatenate([np.interp(CYCLE_PERCENT, (0, 50, 100), span) for span in spans])
        pair = interpolate(at, times, np.column_stack([values, values * np.nan if sd is None else sd]))
        curves.append(np.where(is_covered(at, frames, times)[:, None], pair, np.nan))
    degrees, sds = np.concatenate(curves).T.reshape(2, -1, len(CYCLE_PERCENT))
    return degrees, sds


def _nan_mean(values: np.ndarray) -> np.ndarray:
    return np.ma.masked_invalid(values).mean(axis=0).filled(np.nan)
