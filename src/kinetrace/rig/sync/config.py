"""The thresholds of synchronisation."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SyncConfig:
    """Distances and epipolar errors are fractions of the person's size in the image, unless a name gives a unit."""

    # Audio
    audio_min_peak_sigmas: float = 7.0  # the correlation peak's height, in standard deviations of chance
    audio_max_second_peak: float = 0.6  # as a fraction of the first; more than this indicates a repeating beat
    audio_echo_s: float = 0.08  # a second peak this close to the first is its echo, and is ignored

    # Lifted tracks
    max_tracks_per_view: int = 4  # only the most prominent people are used
    min_track_frames: int = 8  # shorter tracks are ignored
    correct_swaps: bool = True  # whether left/right swaps are corrected before lifting
    spike_threshold: float = 0.04  # a keypoint that jumps this far for a single frame is removed
    smooth_keypoints: bool = True  # without it, interpolation averages noise and biases offsets to half frames
    min_motion: float = 0.07  # the range of the most mobile joints, under which a person counts as still

    # Motion correlation
    peaks_per_track: int = 4  # correlation peaks that become candidate offsets
    max_candidates: int = 5  # candidates verified for a pair of views; twice as many with known extrinsics
    min_correlation: float = 0.25  # of a candidate

    # Verification of candidates
    max_error_uncalibrated: float = 0.024  # the epipolar error of a match, with a fitted fundamental matrix
    max_error_calibrated: float = 0.035  # the same with known extrinsics, whose own error adds to it
    max_error_static: float = 0.02  # the same, for views that are accepted with no evidence from motion
    max_unrefined_error_ratio: float = 3.0  # times `max_error_calibrated`; worse candidates are not worth refining
    max_rotation_error_deg: float = 70.0  # between the relative rotation from the calibration and from lifted poses
    full_sharpness: float = 1.5  # error beside an offset over error at it, for full confidence in 1 s of overlap
    min_sharpness_score: float = 0.5  # from 0 to 1; a candidate needs either this or a strong correlation
    strong_correlation: float = 0.72  # the correlation that counts as strong
    strong_overlap_s: float = 1.2  # the overlap over which it must hold
    full_margin: float = 1.25  # the cost of the next best offset over that of the best, for full confidence

    # Rejection of another trial of the same movement, whose timing runs ahead and behind by turns
    warp_window_s: float = 8.0  # the time warp is measured over this much, so that clock drift does not count
    min_warp_fraction: float = 0.03  # the fraction of the squared epipolar error that a time warp explains
    min_warp_s: float = 0.01  # the RMS of the time warp
    conclusive_warp_error: float = 0.004  # the error that a warp explains, beyond that of uneven frame times
    max_date_gap_s: float = 5.0  # how far two phones' dates may differ; beyond it, a slight warp is conclusive

    # Matching over all views
    max_anchors: int = 8  # tracks that are tried as the person to find in the other views
    max_extra_people: int = 3  # further people that are matched for self-calibration
    max_offset_difference_s: float = 0.06  # between such a person's offset and the first person's
    retry_uncalibrated: bool = True  # whether views that contradict the calibration are matched without it

    # Clocks
    drop_unmatched_views: bool = True  # whether a view started by hand is left out if nothing gives its offset
    trigger_tolerance_frames: float = 0.6  # equally long views that are this close are taken to share a trigger
    low_confidence: float = 0.3  # an offset with less confidence gets a note
    reference_coverage_ratio: float = 1.3  # a view that covers this many times as much of the trial as the first...
    reference_coverage_gain_s: float = 2.0  # ...and this much more, becomes the reference clock
    shift_error_ratio: float = 1.5  # the side of a camera's shift whose error is this many times higher is discarded

    # Clock drift
    drift_segment_s: float = 5.0  # the shortest segment in which a local offset is measured
    min_drift_segments: int = 4  # the fewest local offsets to which a line is fitted
    max_drift_segments: int = 12  # longer trials get longer segments
    min_drift_sharpness: float = 1.25  # error beside a local offset over error at it, for the offset to be used
    min_drift_s: float = 0.01  # less drift over the trial is ignored, as is less than half a frame
    min_drift_to_scatter: float = 6.0  # the drift over the median residual of the local offsets

    # A jump of the clock
    jump_end_s: float = 3.0  # the offset is measured over this much at each end; a trial must be three times as long
    jump_bin_s: float = 1.0  # the shortest segment in which the two offsets are compared
    min_jump_frames: float = 1.5
    max_jump_s: float = 1.5
    jump_error_ratio: float = 1.3  # each end's error at the other's offset, over its error at its own


DEFAULT_SYNC = SyncConfig()
