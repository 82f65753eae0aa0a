"""The thresholds of detection, tracking and re-identification. `presets` holds a `PoseConfig` for each quality.

Terms used below:
    score: `Pose.score`, from 0 to 1, unless it is called a detection score.
    similarity: `matching.pose_similarity`, from 0 to 1.
    mismatch: `Roi.mismatch`. Up to about 1, the network does equally well in either ROI.
    ROI side: the side of the square ROI around a person, which is about 2 m.

`python -m benchmarks DATA tracking-ablation` measures what each heuristic is worth.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self


@dataclass(frozen=True)
class DuplicateConfig:
    """When two poses in one frame are the same person."""

    min_similarity: float = 0.4  # from which the results of a search are fused into one pose
    suppress_ghosts: bool = True  # a ghost is a second skeleton on one body, from a badly placed ROI
    ghost_coverage: float = 0.8  # fraction of a pose's keypoints on the other body above which it is a ghost
    weak_ghost_coverage: float = 0.6  # the same, for a pose whose score is lower by `weak_ghost_margin`
    weak_ghost_margin: float = 0.12  # score
    rotated_ghost_coverage: float = 0.2  # the same, for a pose rotated by `rotated_ghost_rad` against the other
    rotated_ghost_rad: float = 0.9


@dataclass(frozen=True)
class SearchConfig:
    """How BlazePose searches a frame for people who are not tracked yet."""

    min_detection_score: float = 0.5
    tile_scales: tuple[float, ...] = (1, 1 / 2, 1 / 3.5)  # tile sides, as fractions of the image's long side
    fine_tile_scale: float = 1 / 6  # added when nobody, or somebody small, was found
    padded_tile_scales: tuple[float, ...] = (1.5,)  # tiles larger than the image, for close-ups
    rotated_tiles_rad: tuple[float, ...] = (math.pi, math.pi / 2, -math.pi / 2)  # rotations of the whole-image tile
    # Without a face in view the detector finds nothing, so the pose model also tries the centre at these rotations.
    centre_rois_rad: tuple[float, ...] = (0.0, math.pi, math.pi / 2, -math.pi / 2)
    centre_roi_scale: float = 1.2  # of the image's long side
    centre_filled_score: float = 0.6  # a large, central pose with this score makes the centre ROIs unnecessary
    dense: bool = True  # whether a video's first frame gets fine tiles and the crowd grid even when someone is found
    dense_in_multi_view: bool = False  # the same when other cameras will show where to look for missed people
    plausible_score: float = 0.5  # from which a pose counts as a person in those decisions
    min_crowd_size: float = 2  # people, from which a grid of ROIs of their size is tried
    max_grid_rois: int = 300
    grid_spacing: tuple[float, float] = (0.3, 0.45)  # across and down, in ROI sides
    convergence_min_scores: tuple[float, ...] = (0.02, 0.1, 0.2, 0.2)  # to go on after each re-crop of a proposal
    accept_score: float = math.inf  # from which the first estimate of a proposal is not cropped again,
    accept_mismatch: float = 2  # if its ROI is within this of the proposal's
    known_similarity: float = 0.6  # from which a proposal has converged on a tracked person, and is abandoned
    explaining_score: float = 0.65  # from which a pose rules out other proposals on the same person
    explained_mismatch: float = 2.5  # below which a proposal without a face is on that person
    explained_face_distance: float = 0.04  # ROI sides from the nose, within which a detected face is that person's
    explained_size_ratio: tuple[float, float] = (0.4, 2.5)  # of the two ROIs, for that test to apply
    explained_rotation_rad: float = 1.5  # beyond which a proposal is ruled out by touching the body anywhere
    parallel_proposals: int = 4  # fixed, so that the result does not depend on the number of cores
    parallel_mismatch: float = 3  # between proposals that are tried together
    parallel_face_distance: float = 0.15  # ROI sides, likewise
    repeated_mismatch: float = 1  # up to which a proposal repeats one that was tried


@dataclass(frozen=True)
class BoxSearchConfig:
    """How BlazePose estimates poses in the bounding boxes of another detector."""

    min_box_px: float = 32  # along the longer side
    visible_margin: float = 0.08  # of that side; the image beyond it is masked
    min_face_score: float = 0.3  # detection score of BlazePose's own detector inside the box
    accept_quality: float = 0.55  # score times IoU with the box, from which no other initial ROI is tried
    known_iou: float = 0.5  # from which a box belongs to a tracked person


@dataclass(frozen=True)
class ImageConfig:
    """Pose estimation in a single photo."""

    min_detection_score: float = 0.3  # of BlazePose's detector
    min_box_score: float = 0.2  # of another detector; low, because BlazePose rejects empty boxes
    min_refinement_score: float = 0.25  # from which a pose gets test-time augmentation
    min_score: float = 0.45  # of a reported pose
    min_score_in_box: float = 0.3  # the same, where a detector has already found a person
    box_score_power: float = 0.2  # the power to which a box's score times its IoU with the pose scales the score
    min_given_box_iou: float = 0.3  # between a given box and a one-stage model's own
    single_pass: bool = False  # whether BlazePose's own search runs the refinement model, and its poses are final
    # Test-time augmentation: the scale, rotation in radians and horizontal flip of each further ROI.
    augmentations: tuple[tuple[float, float, bool], ...] = (
        (1, 0, False),
        (1, 0, True),
        (0.87, 0.25, False),
        (0.87, -0.25, True),
        (1.15, -0.25, False),
        (1.15, 0.25, True),
    )
    early_stop_score: float = 0.72  # if the first two augmentations both reach it, the rest are skipped
    early_stop_agreement: float = 0.96  # the same, if one agrees this well with the estimates before it, as in OKS
    recentre_score_ratio: float = 0.8  # of the initial score, above which a refined pose places the next ROI


@dataclass(frozen=True)
class SchedulerConfig:
    """Where the detector runs after a video's first frame. Budgets and costs are in detector tiles."""

    budget_scale: float = 1  # multiplies every budget
    sweep_tiles_per_frame: float = 0.025  # for a slow sweep over the whole image
    motion_tiles_per_frame: float = 0.1  # for regions that move
    max_saved_tiles: float = 12  # of unspent motion budget
    max_saved_tiles_per_person: float = 4  # the same, where that is more
    motion_cost: float = 2  # of examining a moving region
    small_motion_cost: float = 6  # under half the size of the tracked people, it is mostly a ball, a leaf or a club
    max_motion_attempts: float = 3  # at one place, within `attempt_memory_s`
    attempt_memory_s: float = 4.0
    same_place_distance: float = 0.3  # ROI sides
    lost_attempts: int = 3  # searches at the place where a track was lost
    motion_interval_s: float = 0.15  # between the two frames that are compared
    motion_threshold: int = 12  # grey levels of 255
    max_moving_fraction: float = 0.15  # of the image; if more changes, the camera moved
    min_person_size: float = 0.035  # of the image's long side
    min_moving_share: float = 0.5  # the least side of a moving region's ROI, as a fraction of the person's height
    sweep_weights: tuple[int, ...] = (1, 2, 3, 2)  # tiles taken in turn from each scale, largest first


@dataclass(frozen=True)
class FollowerConfig:
    """How one person's ROI is carried from frame to frame. The budget is counted in runs of the refinement model."""

    lost_score: float = 0.3  # below which the ROI holds nobody
    poor_score: float = 0.5  # below which a pose may be of someone else, unless it is where it was predicted
    doubtful_score: float = 0.65  # below which spare budget is spent on a frame; the lite network needs this
    score_drop: float = 0.1  # below the person's running mean, from which a frame is refined
    slight_mismatch: float = 1  # between the predicted ROI and the pose's own, above which a frame is refined
    severe_mismatch: float = 2  # above which the pose does not place the next ROI until it is refined
    other_person_distance: float = 0.3  # ROI sides from the prediction, beyond which a retry found someone else
    max_miss_s: float = 0.25  # without a pose, after which the track is lost
    max_misses: int = 8  # frames, likewise

    refinement_per_frame: float = 0.025  # budget gained
    max_budget: float = 44
    spare_budget: float = 30  # what is below this is kept for sudden trouble
    retry_cost: float = 0.3  # of one more run of the pose model
    retry_previous_roi: bool = True  # whether a failed frame is first retried in the last pose's ROI
    retry_rois: tuple[tuple[float, float], ...] = ((1.1, 0.6), (1.1, -0.6))  # then at these scales and radians
    retry_upright_scales: tuple[float, ...] = (1.3,)  # and then upright, at these scales

    position_momentum: float = 0.8  # fraction of the ROI's velocity that is extrapolated
    rotation_momentum: float = 0.4
    size_update: float = 0.75  # weight of the latest ROI side against the one before; too noisy to extrapolate
    max_extrapolation: float = 3  # in intervals between the last two poses

    min_striding_fps: float = 23  # from which the network skips every other frame, unless optical flow then fails
    max_stride_frames: int = 12  # between frames on which the network must run
    max_stride_s: float = 0.21
    max_stride_mismatch: float = 1.2  # that the ROI may accumulate over one stride
    calm_stride_frames: int = 4  # from which a person is too calm to be worth spare budget
    use_flow: bool = True  # whether skipped frames are filled by optical flow; otherwise by the network

    flip_test: bool = False  # whether every frame is run twice, plain and flipped
    min_alternating_flip_fps: float = 20  # from which every other frame is run flipped
    clear_score: float = 0.7  # below which a person's estimates are flipped in turn even at long strides
    snap_rois: bool = True  # see `Roi.snap`
    narrow_crops: bool = True  # whether a slim, clearly visible person gets a narrower, quicker crop


@dataclass(frozen=True)
class FlowConfig:
    """When optical flow may replace the network. An error is in ROI sides, from the flow's end to the next estimate.

    The limit is on the keypoints' root mean square error, weighted by confidence. It is higher for a short interval, in
    which little can happen, and for someone who is hard to see, whose error is mostly the network's own noise.
    """

    interval_breakpoints_s: tuple[float, float] = (0.085, 0.11)
    score_breakpoints: tuple[float, float] = (0.62, 0.74)
    # The limit at each of those scores, for each of those intervals. It is interpolated between them.
    max_errors: tuple[tuple[float, float], ...] = ((0.155, 0.032), (0.034, 0.02))
    max_patch_error: float = 30  # mean difference in grey levels between consecutive patches; above it, one is lost
    min_found_fraction: float = 0.25  # of the patches in one step, below which the others are lost too
    max_lost_fraction: float = 0.5  # of the keypoints, weighted by confidence
    lost_error: float = 0.06  # the least error of a lost keypoint
    max_seen_error: float = 0.055  # above which a keypoint is marked as not seen between the estimates
    blend_error: float = 0.03  # from which a keypoint's path is mostly a straight line, and no longer the flow
    # For one step of a bystander, with no estimate at its end:
    max_step_travel: float = 0.03  # ROI sides, of the mean keypoint
    max_step_lost: float = 0.15  # fraction of the keypoints


@dataclass(frozen=True)
class RoiTrackerConfig:
    """How tracks of several people start, collide and end."""

    block_s: float = 0.4  # frames are processed in blocks, with one search for new people after each
    max_block_frames: int = 24
    max_block_pixels: int = 27_000_000
    start_score: float = 0.5  # from which a pose starts a track, and counts as reliable
    collision_similarity: float = 0.55  # from which two tracks are on one body
    track_backwards: bool = True  # whether a new person is tracked back to where they came in
    backward_block_frames: int = 6
    # Track n starts with n ** -decay of the refinement budget, or someone found again and again would never run out.
    budget_decay: float = 1.5
    # A short clip has no time to gain a budget, so it starts with all. A longer one starts with less, in proportion.
    full_budget_frames: int = 300
    min_budget_fraction: float = 0.3


@dataclass(frozen=True)
class SubjectConfig:
    """When only the most prominent people are asked for, and the others may be followed sparsely. See `subjects`."""

    count: int | None = None  # None follows everyone in every frame
    window_s: float = 0.8  # of a track, after which its prominence is brought up to date
    assumed_activity_s: float = 1  # of movement to come, without which someone who starts late would be outranked
    max_prominence_ratio: float = 0.9  # to another track's, below which a track is outranked
    max_absence_s: float = 2  # after which someone who is found where a track was lost starts unranked
    stride_factor: float = 2  # multiplies the follower's three limits on the stride
    max_flow_s: float = 1.3  # for which optical flow alone may follow a bystander who hardly moves


@dataclass(frozen=True)
class BoxTrackerConfig:
    """Tracking by detection. Box motion is the largest shift of an edge, as a fraction of the box's longer side."""

    min_detection_score: float = 0.35
    confident_detection_score: float = 0.55  # a track is kept if it reaches this once
    detection_interval_s: float = 0.27
    max_interval_frames: int = 24
    max_interval_pixels: int = 50_000_000
    detect_every_frame: bool = False
    use_flow: bool = False  # whether optical flow replaces the pose model while a person is calm
    max_interpolated_motion: float = 0.2  # between two detections; beyond it the detector runs again halfway
    max_linked_motion: float = 0.35  # between consecutive boxes of one track
    rival_ratio: float = 1.3  # a match is ambiguous if another box is within this times its motion,
    rival_margin: float = 0.02  # plus this
    max_miss_s: float = 0.3
    duplicate_similarity: float = 0.7  # from which two boxes gave the same body


@dataclass(frozen=True)
class LinkingConfig:
    """How tracklets are joined into people. Appearance distances are in CIE Lab; see `appearance`."""

    stitch_distance: float = 0.08  # ROI sides: the median keypoint motion allowed across a chunk boundary
    stitch_rival_ratio: float = 2  # every other body must be this many times as far

    trim_score: float = 0.45  # ends below it are cut, since the network goes on seeing a person who has just left
    max_outside_fraction: float = 0.5  # of the keypoints; an unconvincing end is cut where more are outside the image
    split_appearance: float = 16.0  # change within a tracklet at which its ROI may have moved to another body
    alone_s: float = 1.0  # such a split is mended if nobody else is within an ROI side for this long on either side,
    smooth_distance: float = 0.04  # and the keypoints move by less than this many ROI sides
    window_s: float = 0.4  # over which appearance and velocity are averaged

    max_gap_s: float = 10.0
    gate_gaps_s: tuple[float, float] = (2.5, 5.0)  # between these gaps, the appearance gate narrows
    gate_appearance: tuple[float, float] = (14.0, 5.0)  # from the first of these distances to the second
    immediate_gate_appearance: float = 32.0  # the gate for someone who appears just where and when another vanished
    # After any longer absence, or a cut, appearance alone decides.
    return_appearance: float = 7.0  # the gate if nobody new has come meanwhile
    min_turn_size: float = 0.6  # of the absent person's size, from which a newcomer counts in that
    strict_return_appearance: float = 1.2  # otherwise; two people in black can be as close as 1.8
    cut_appearance: float = 14.0  # for two people who are never in the same shot, whose viewpoints and lighting differ
    shot_end_appearance: float = 9.0  # the same for the ends of their shots, where one person differs by 4 to 8
    trunk_appearance: float = 5.0  # the same for the trunk alone, since lines may be drawn over the limbs
    max_return_candidates: int = 50  # the people who left most recently
    appearance_unit: float = 7.0  # the distance that costs 1

    # Expected errors after a gap, each as a constant and a growth per second. A miss of that size costs log 2.
    position_spread: tuple[float, float] = (0.12, 0.45)  # ROI sides
    velocity_spread: tuple[float, float] = (0.8, 1.5)  # ROI sides per second
    size_spread: tuple[float, float] = (0.3, 0.2)  # log of the ratio
    gap_weight: float = 0.6  # of the log of the position spread's growth
    max_coast_s: float = 1.5  # for which velocity is extrapolated
    velocity_prior_s2: float = 0.003  # shrinks the velocity of a tracklet with few frames
    max_travel: tuple[float, float] = (0.5, 2.5)  # ROI sides, and ROI sides per second
    max_size_spreads: float = 3

    min_duration_s: float = 0.3  # of a reported person
    convincing_score: float = 0.55  # a reported person reaches it
    min_convincing_fraction: float = 0.25  # in this fraction of their frames
    max_jitter: float = 0.02  # of the body's extent; a larger jump is motion, or an error for a later stage to judge


@dataclass(frozen=True)
class CutConfig:
    """When a change from one frame to the next is a cut. Changes are fractions of the image."""

    min_contrast: int = 12  # grey levels of 255, from which a cell of the thumbnail has changed
    window_s: float = 0.25  # on either side, which holds the changes that a cut must stand out from
    max_window_frames: int = 8
    min_view_fraction: float = 0.15  # by which a cut to another view exceeds each of those
    min_view_ratio: float = 1.5  # and the factor by which it does
    max_view_correlation: float = 0.6  # between the edges on its two sides
    min_jump_fraction: float = 0.005  # of a jump cut
    min_jump_ratio: float = 2.5  # by which its change, and the motion of the keypoints, exceed those nearby
    min_jump_distance: float = 0.04  # ROI sides: the median motion of the keypoints
    min_score: float = 0.5  # of a pose whose jump counts


@dataclass(frozen=True)
class CameraMotionConfig:
    """When the camera counts as moving, and how its motion is then measured."""

    min_shift: float = 0.012  # of the image's long side, which is about 6 cm where a person stands
    min_shake: float = 0.002  # likewise, about 1 cm; from this much on, one view is stabilised
    min_corners: int = 12
    min_corner_response: float = 4e-4  # a corner of about 10 grey levels; fainter ones are noise
    min_still_fraction: float = 0.35  # of the corners, for a fixed camera
    interval_s: float = 0.4  # between checks by the box tracker; the ROI tracker checks once a block
    stabilise: bool = True  # whether to measure the motion of a camera that moves
    mask_delay_s: float = 2  # before a frame is measured, so that people who are found late are masked in it
    tracking_px: int = 400  # the long side of the thumbnails in which it is measured
    max_keyframe_shift: float = 0.1  # of the image's long side
    min_keyframe_fraction: float = 0.6  # of the corners that a keyframe had at its best


@dataclass(frozen=True)
class OnlineConfig:
    """Tracking of one person in live video."""

    confident_score: float = 0.5  # below which the search for the person resumes
    search_interval_s: float = 0.15
    max_motion_interval_s: float = 1  # between two searched frames, for their difference to show what moves
    wait_s: float = 3.0  # for a lost person, before someone in other clothes takes their place
    max_appearance_distance: float = 20.0  # CIE Lab
    appearance_decay: float = 0.97  # per frame
    initial_budget_fraction: float = 0.2  # small, because refinement here delays the frame itself
    max_click_distance: float = 0.2  # ROI sides from a chosen pixel to the nearest keypoint
    min_iou: float = 0.2  # between the last pose and a detector's box
    max_miss_s: float = 0.3  # without such a box


@dataclass(frozen=True)
class GuidedConfig:
    """The second pass over a view, in ROIs predicted from other cameras.

    Agreement is the fraction of the limb keypoints that are confident and near their predicted positions.
    """

    max_distance: float = 0.035  # ROI sides, within which a keypoint agrees
    min_in_view: float = 0.75  # fraction of the limb keypoints predicted inside the image
    poor_agreement: float = 0.55  # below which a frame is estimated again
    min_agreement: float = 0.4  # of a new pose that is accepted
    min_gain: float = 0.15  # in agreement, likewise
    max_failures: int = 2  # in a row, after which the person is skipped
    pause_frames: int = 12  # for this long
    initial_budget: int = 20  # failed attempts allowed in a view
    budget_factor: float = 4.0  # further ones per frame, in units of `FollowerConfig.refinement_per_frame`


@dataclass(frozen=True)
class ChunkConfig:
    """A chunk ends after about half a minute's work. A count of poses, unlike a clock, is the same on any machine."""

    max_poses: int = 4000  # with BlazePose alone
    max_slow_poses: int = 800  # with any other network


@dataclass(frozen=True)
class PoseConfig:
    """Every threshold of the 2D stage."""

    duplicates: DuplicateConfig = DuplicateConfig()
    search: SearchConfig = SearchConfig()
    # The refinement model will crop a photo's poses again, so rougher ones will do.
    photo_search: SearchConfig = SearchConfig(
        plausible_score=0.45, centre_filled_score=0.54, explaining_score=0.58, accept_score=0.65
    )
    box_search: BoxSearchConfig = BoxSearchConfig()
    image: ImageConfig = ImageConfig()
    scheduler: SchedulerConfig = SchedulerConfig()
    follower: FollowerConfig = FollowerConfig()
    flow: FlowConfig = FlowConfig()
    roi_tracker: RoiTrackerConfig = RoiTrackerConfig()
    subjects: SubjectConfig = SubjectConfig()
    box_tracker: BoxTrackerConfig = BoxTrackerConfig()
    linking: LinkingConfig = LinkingConfig()
    cuts: CutConfig = CutConfig()
    camera_motion: CameraMotionConfig = CameraMotionConfig()
    online: OnlineConfig = OnlineConfig()
    guided: GuidedConfig = GuidedConfig()
    chunks: ChunkConfig = ChunkConfig()

    def override(self, **sections: dict[str, Any]) -> Self:
        """Returns a copy with some fields changed, as in `config.override(follower={"use_flow": False})`."""
        return replace(self, **{name: replace(getattr(self, name), **fields) for name, fields in sections.items()})


@dataclass(frozen=True)
class KeypointTrackerConfig:
    """Tracking in keypoint files, which have no images. Distances are in diagonals of the box around the keypoints."""

    max_gap_s: float = 3.0
    velocity_window_s: float = 0.2
    max_coast_s: float = 1.5  # for which velocity is extrapolated
    spread: float = 0.04  # expected distance from the prediction
    spread_per_s: float = 0.3
    initial_spread_per_s: float = 2.0  # added until the track's velocity is known
    gate: float = 0.4  # the largest distance of a match,
    gate_spreads: float = 2.0  # plus this many spreads
    reversal_penalty: float = 0.3  # added to the distance from where someone vanished, against where they were heading
    max_cost: float = 8.0  # costs are roughly negative log likelihoods
    missing_keypoint_cost: float = 2.0  # of a pose that has none of the track's keypoints, after a gap
    young_track_cost: float = 1.0  # of a new track, which may be a fragment of a person
    mature_poses: int = 8  # after which a track no longer pays that
    size_decay: float = 0.9  # per pose: a track's size grows at once, and shrinks slowly
