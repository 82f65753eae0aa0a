"""The thresholds of cross-view association and 3D tracking."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AssociationConfig:
    """Distances are in statures (heights of the person concerned), so the world's unit of length does not matter.

    A residual is the distance from a 3D joint to a keypoint's ray.
    """

    # Resampling of 2D tracks to the reference view's frame times
    min_confidence: float = 0.15  # less confident keypoints are ignored
    max_interpolation_gap_frames: float = 2.5  # consecutive frames that are farther apart are not interpolated

    # Cross-view grouping
    max_residual: float = 0.07  # the mean residual of a detection that shows the person
    max_joint_residual: float = 0.15  # each joint's contribution to that mean is truncated here
    max_prediction_residual: float = 0.11  # the mean residual from a tracked person's predicted pose
    prediction_bonus: float = 1.2  # the factor on the score of a candidate that continues a track
    correct_seed_bias: bool = True  # whether residuals are scaled up for the detections that gave the pose
    size_tolerance: float = 0.3  # the log ratio of a detection's size to the person's that costs nothing
    size_cost: float = 0.15  # the residual that is added for each unit of log ratio beyond that
    duplicate_distance: float = 0.1  # two poses whose joints are closer than this are one person

    # Frame-to-frame tracking
    max_coast_s: float = 0.25  # how long a track is predicted without a detection
    velocity_smoothing_s: float = 0.1  # the time constant of the velocity estimate
    gate: float = 0.15  # the largest distance of a pose from a track's prediction...
    gate_per_s: float = 2.0  # ...which grows by this many statures for each second since its last detection
    coast_cost_per_s: float = 0.5  # added to that distance, as a cost, for each second since the last detection

    # Tracklet filtering and linking
    max_bone_log_ratio: float = 0.3  # the median, between a tracklet's bones and those of a body of its stature
    min_tracklet_fraction: float = 0.25  # of `min_track_s`; shorter tracklets are discarded before linking
    min_track_s: float = 0.4  # shorter tracks are discarded after linking
    max_absence_s: float = 3.5  # after a longer absence, only two views' 2D tracks can re-identify a person
    min_newcomer_gap_s: float = 0.5  # after this absence, someone whom no video re-identifies is another person
    link_gate: float = 0.3  # the largest distance from the predicted place of return...
    link_gate_per_s: float = 0.7  # ...which grows by this many statures for each second of absence
    turn_back_cost: float = 0.1  # in gates, for returning where the person left rather than where they were heading
    max_stature_log_ratio: float = 0.25  # between two tracklets of one person
    link_by_track_ids: bool = True  # whether shared 2D tracks widen the gates and lower the cost of a link

    # Detections that belong to no group
    extend_along_2d_tracks: bool = True  # whether they are given to the person whom their 2D track shows nearby
    max_track_jump: float = 0.3  # a 2D track whose pose moves farther between frames has switched identity

    # Ghosts: two views' different bystanders, whose rays happen to meet
    min_confirmed_fraction: float = 0.3  # a person is confirmed if three views show them in this fraction of frames
    ghost_error_ratio: float = 3.2  # a ghost's median residual is this many times that of the best person
    ghost_error_ratio_if_missed: float = 1.7  # the same, if unconfirmed and missing from a view that should show them
    min_ghost_error: float = 0.025  # a residual that is always accepted, except in that last case
    min_reference_error: float = 0.007  # a floor on the best person's residual, doubled if they are unconfirmed
    keep_main_person: bool = True  # whether the person with the most detections is always kept, if confirmed

    # Bad cameras
    max_suspect_cameras: int = 3  # those with the lowest inlier ratios, each of which is tested by leaving it out
    bad_camera_error: float = 0.042  # the 75th percentile of a bad camera's residuals exceeds this...
    bad_camera_error_ratio: float = 2.2  # ...and this many times that of the other cameras
    bad_camera_inlier_ratio: float = 0.2  # or its inlier ratio is under this fraction of theirs


DEFAULT_ASSOCIATION = AssociationConfig()
