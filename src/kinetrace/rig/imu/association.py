"""Associates sensors with the people who wear them, and rejects readings that belong to another recording."""

from collections.abc import Sequence

import numpy as np

from kinetrace.body.ik.camera_fit import BodyFit
from kinetrace.core.sensors import Sensor
from kinetrace.core.time_series import frame_period
from kinetrace.rig.imu.assignment import assign_segments
from kinetrace.rig.imu.calibration import OUTLIER_SIGMAS, ImuGroupCalibration, angular_velocities, calibrate_sensors
from kinetrace.rig.imu.reliability import SensorReliability, assess_sensor
from kinetrace.rig.imu.segments import SAMPLE_RATE_HZ, SegmentOrientations
from kinetrace.rig.imu.time_alignment import ImuAlignment, align_at_offset, align_sensors
from kinetrace.rig.imu.wearer import ImuWearer

MIN_DURATION_S = 1.0
_MAX_ID_OVERLAP_S = 0.5  # for which two IDs of one person may overlap
_MIN_USABLE_WEIGHT = 0.25
_MIN_USABLE_FRACTION = 1 / 3  # of the assigned sensors, which must have that weight

# The similarity that is required, and how much more if all the sensors are down-weighted.
_MIN_SIMILARITY, _DOWN_WEIGHTED_SIMILARITY = 0.3, 0.2
# The excess similarity, times the amount of movement, must be more than chance gives. Chance does best when it can
# choose a short overlap of the recordings' ends, or one of many windows of a long recording.
_CHANCE_MARGIN, _PARTIAL_OVERLAP_MARGIN, _SEARCH_MARGIN = 0.05, 0.6, 0.1

# Readings of another trial of the same routine are recognised in two ways. With several cameras, the median relative
# error of large movements is above a limit, which is higher if there are few seconds of them.
_MAX_RELATIVE_ERROR, _SHORT_EVIDENCE_MARGIN_S, _MIN_LARGE_MOVEMENT_S = 0.33, 0.3, 3.0
# With one camera, the best clock offset varies from window to window, by this RMS and with this mean chi-squared.
_TEMPO_WINDOW_SAMPLES = round(0.5 * SAMPLE_RATE_HZ)
_MAX_OFFSET_RMS_S, _MAX_OFFSET_CHI_SQUARED = 0.03, 6.5


def find_wearers(people: Sequence[BodyFit], sensors: Sequence[Sensor]) -> dict[int, ImuWearer]:
    """The people who wear sensors, by their index in `people`. It is empty if the sensors match nobody's movement.

    The best-matching person gets the sensors that fit them. The rest may be on someone else. Anyone who is never in
    view together with a sensor's wearer may be that same person under another ID, and may get that sensor too.
    """
    wearers = {
        index: ImuWearer(body_fit, SegmentOrientations.from_fit(body_fit))
        for index, body_fit in enumerate(people)
        if np.ptp(body_fit.motion.times) >= MIN_DURATION_S
    }
    for clock in dict.fromkeys(sensor.clock for sensor in sensors):
        _associate_group(list(wearers.values()), [sensor for sensor in sensors if sensor.clock == clock])
    return {index: wearer for index, wearer in wearers.items() if wearer.calibrations}


def _associate_group(wearers: Sequence[ImuWearer], group: Sequence[Sensor]) -> None:
    """Distributes sensors that share a clock among the wearers. The first accepted alignment fixes the clock offset."""
    candidates = [
        (wearer, alignment)
        for wearer in wearers
        if (alignment := align_sensors(wearer.camera_segments, group, wearer.occupied_segments))
    ]
    first, assigned = None, list[tuple[ImuWearer, set[str]]]()
    for wearer, alignment in sorted(candidates, key=lambda candidate: -candidate[1].gain):
        concurrent = [(other, names) for other, names in assigned if _overlap_in_time(wearer.body_fit, other.body_fit)]
        if first is not None:
            in_use = {name for _, names in concurrent for name in names}
            if not (free := [sensor for sensor in first.sensors if sensor.name not in in_use]):
                continue
            if abs(alignment.offset - first.offset) > 1 or len(free) < len(group):
                alignment = align_at_offset(wearer.camera_segments, free, first.offset, wearer.occupied_segments)
        if names := _try_to_assign(wearer, alignment, searched=first is None):
            first = first or alignment
            for other, _ in concurrent:
                _remove_sensors(other, names)
            assigned.append((wearer, names))


def _try_to_assign(wearer: ImuWearer, alignment: ImuAlignment, searched: bool) -> set[str]:
    """Calibrates the sensors on the wearer, and returns the names of those that fit well.

    If the sensors are rejected, the wearer is left unchanged.

    Args:
        searched: whether the clock offset was searched for, and not confirmed by another wearer.
    """
    if (initial := assign_segments(alignment, wearer.occupied_segments)) is None:
        return set()
    camera_segments = wearer.camera_segments
    calibration = calibrate_sensors(camera_segments, initial, wearer.body_fit.static_camera)
    sensors = calibration.sensors
    ratings = [assess_sensor(calibration, camera_segments, index) for index in range(len(sensors))]
    usable = [index for index, rating in enumerate(ratings) if rating.weight >= _MIN_USABLE_WEIGHT]
    if len(usable) < _MIN_USABLE_FRACTION * len(ratings):
        return set()
    if not _is_better_than_chance(camera_segments, sensors, ratings, searched):
        return set()
    # The lifter's error also grows with the size of a movement, so one camera has to rely on the tempo.
    if has_uneven_tempo(calibration, camera_segments) if camera_segments.monocular else _movements_differ(ratings):
        return set()
    # An unnamed sensor that never agrees is more likely to be somewhere else than to be loose.
    keep = [
        index
        for index, rating in enumerate(ratings)
        if sensors[index].segment or rating.weight >= _MIN_USABLE_WEIGHT / 2
    ]
    wearer.calibrations.append(calibration.select(keep))
    if alignment.ambiguous_offset is not None:
        wearer.ambiguous_offsets.append(alignment.ambiguous_offset - alignment.offset)
    return {sensors[index].name for index in usable if ratings[index].similarity >= _MIN_SIMILARITY / 2}


def _is_better_than_chance(
    camera_segments: SegmentOrientations,
    sensors: Sequence[Sensor],
    ratings: Sequence[SensorReliability],
    searched: bool,
) -> bool:
    usable = [rating for rating in ratings if rating.weight >= _MIN_USABLE_WEIGHT]
    sensor_samples = SAMPLE_RATE_HZ * max(np.ptp(sensor.times) for sensor in sensors)
    shorter, longer = sorted([camera_segments.visible.sum(), sensor_samples])
    overlap = min(max(rating.valid.sum() for rating in ratings) / shorter, 1)
    required = _MIN_SIMILARITY + _DOWN_WEIGHTED_SIMILARITY * (1 - np.mean([rating.weight for rating in ratings]))
    excess = sum(rating.movement * (rating.similarity - required) for rating in usable)
    search_margin = searched * _SEARCH_MARGIN * np.log(longer / shorter)
    return bool(excess > _CHANCE_MARGIN + _PARTIAL_OVERLAP_MARGIN * (1 - overlap) + search_margin)


def _movements_differ(ratings: Sequence[SensorReliability]) -> bool:
    """Whether the readings are of another trial. That error grows with the size of a movement, and noise does not."""
    errors = np.concatenate([rating.relative_errors for rating in ratings if rating.weight >= _MIN_USABLE_WEIGHT])
    seconds = len(errors) / SAMPLE_RATE_HZ
    if seconds <= _MIN_LARGE_MOVEMENT_S:
        return False
    return bool(np.median(errors) > _MAX_RELATIVE_ERROR + _SHORT_EVIDENCE_MARGIN_S / seconds)


def has_uneven_tempo(calibration: ImuGroupCalibration, camera_segments: SegmentOrientations) -> bool:
    """Whether the sensors together run now ahead of the video and now behind it, as those of another trial do."""
    rhs, hessian = np.zeros((2, len(camera_segments.times)))  # of the clock offset, in each sample
    for sensor, segment in enumerate(calibration.segments):
        rotations, valid, residuals = calibration.compare(camera_segments, sensor)
        information = camera_segments.information(segment)
        velocity = np.einsum("ti,tij->tj", angular_velocities(rotations, valid), camera_segments.rotations[:, segment])
        weights = valid / (1 + np.einsum("ti,tij,tj->t", residuals, information, residuals) / OUTLIER_SIGMAS**2)
        rhs += weights * np.einsum("ti,tij,tj->t", velocity, information, residuals)
        hessian += weights * np.einsum("ti,tij,tj->t", velocity, information, velocity)
    starts = np.arange(0, len(rhs), _TEMPO_WINDOW_SAMPLES)
    rhs, hessian = np.add.reduceat(rhs, starts), np.add.reduceat(hessian, starts)
    chi_squared = rhs[hessian > 0] ** 2 / hessian[hessian > 0]
    limit = max(_MAX_OFFSET_RMS_S**2 * hessian.sum(), _MAX_OFFSET_CHI_SQUARED * len(chi_squared))
    return bool(chi_squared.sum() > limit)


def _remove_sensors(wearer: ImuWearer, names: set[str]) -> None:
    latest = wearer.calibrations[-1]
    keep = [index for index, sensor in enumerate(latest.sensors) if sensor.name not in names]
    wearer.calibrations[-1] = latest.select(keep)


def _overlap_in_time(first: BodyFit, second: BodyFit) -> bool:
    shared_frames = len(np.intersect1d(first.motion.frames, second.motion.frames))
    return shared_frames * frame_period(first.motion.times) > _MAX_ID_OVERLAP_S
