"""`kinetrace.load_pose_networks`, and backends made of other parts than ours."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from support import toy_networks

import kinetrace
from kinetrace import InputError
from kinetrace.core import skeleton
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import COCO_JOINTS, LIMB_JOINTS
from kinetrace.media.chunks import ChunkedVideo
from kinetrace.media.source import open_source
from kinetrace.pose2d import decoders
from kinetrace.pose2d.backend import inference_pool
from kinetrace.pose2d.config import PoseConfig
from kinetrace.pose2d.estimation import track_chunk
from kinetrace.pose2d.families.backends import TopDownBackend
from kinetrace.pose2d.pose import ConfidenceScale, Pose
from kinetrace.pose2d.tracking.linking import link_tracklets


def test_blazepose_returns_the_boxes_keypoints_and_heatmaps_of_an_image(walking):
    image, backend = walking[10], kinetrace.load_pose_networks(quality="fast")
    assert isinstance(backend, kinetrace.PoseBackend)
    (box,), (person,) = backend.detect_boxes(image), backend.estimate_keypoints(image)
    limbs = person.skeleton.indices(LIMB_JOINTS)
    assert ((box[:2] < person.points[0, limbs]) & (person.points[0, limbs] < box[2:4])).all()
    in_box, nobody = backend.estimate_keypoints(image, [box[:4], [5, 5, 40, 50]])
    assert np.median(np.abs(in_box.points - person.points)[0, limbs]) < 2
    assert nobody is None or nobody.scores[0] < 0.05
    assert backend.estimate_keypoints(image, []) == []

    heatmaps = backend.compute_heatmaps(image, person)
    peaks = decoders.dark(heatmaps.values) @ heatmaps.to_pixels[:, :2].T + heatmaps.to_pixels[:, 2]
    assert np.abs(np.median((peaks - person.points[0])[limbs], axis=0)).max() < 1.5  # Half a cell is 2 pixels.
    assert backend.compute_heatmaps(image, replace(person, points=person.points * np.nan)) is None


def test_blazepose_estimates_the_same_pose_in_another_detectors_box(walking, tmp_path):
    (box,) = kinetrace.load_pose_networks(quality="fast").detect_boxes(walking[10])
    decoy = [5, 5, 40, 50, 0.9]
    detector = toy_networks.constant(tmp_path / "a.onnx", (1, 3, 360, 360), [[box, decoy]])
    Image.fromarray(walking[10]).save(tmp_path / "a.png")
    (boxed,), (tiled,) = (
        kinetrace.capture(tmp_path / "a.png", quality="fast", detector=name).people for name in (detector, "blazepose")
    )
    limbs = boxed.keypoints.skeleton.indices(LIMB_JOINTS)
    assert np.median(np.abs(boxed.keypoints.points - tiled.keypoints.points)[0, limbs]) < 2


@pytest.mark.parametrize(
    ("image", "boxes", "message"),
    [
        (np.zeros((8, 8), np.uint8), None, r"`image` must be .* got shape \(8, 8\)"),
        (np.zeros((8, 8, 3)), None, "`image` must be .* float64"),
        ("photo.jpg", None, "`image` must be"),
        (np.zeros((8, 8, 3), np.uint8), [0, 0, 8, 8], r"`boxes` must be .* got shape \(4,\)"),
        (np.zeros((8, 8, 3), np.uint8), [[0, 0, 8, np.nan]], "`boxes` must be .* finite"),
    ],
)
def test_a_malformed_image_or_box_is_rejected(files, image, boxes, message):
    with pytest.raises(InputError, match=message):
        kinetrace.load_pose_networks(**files).estimate_keypoints(image, boxes)


def test_an_unknown_quality_is_rejected():
    with pytest.raises(InputError, match="fast, balanced, best"):
        kinetrace.load_pose_networks(quality="quick")


class Estimator3D:
    """A `BoxPoseEstimator` that is none of ours. Its depth is the frame number, and its confidence saturates early."""

    confidence_scale = ConfidenceScale(floor=0, visible_span=0.1, certain_span=0.2)
    skeleton = skeleton.skeleton_from_joints(COCO_JOINTS)
    network = SimpleNamespace(name="3d", sha256="", batch=4, precision="f32")

    def estimate(self, rois):
        return [self._estimate(roi.frame, roi.box) for roi in rois]

    def _estimate(self, frame, box):
        points, confidence = box[:2] + np.add(toy_networks.FIGURE, (0.25, 0)) * (box[3] - box[1]), np.full(17, 0.2)
        points_3d = np.column_stack([toy_networks.FIGURE, np.full(17, frame.index)])
        arguments = points, confidence, box, frame.size, frame.rgb(), points, points_3d
        return Pose.from_box(self.skeleton, self.confidence_scale, *arguments)


def test_an_estimators_3d_output_and_confidence_scale_reach_the_linked_tracklets(files, clip):
    config, detector = PoseConfig(), kinetrace.load_pose_networks(**files).box_detector
    backend, video = TopDownBackend(config, Estimator3D(), detector), ChunkedVideo(open_source(clip, fps=30, end=0.35))
    with inference_pool() as pool:
        chunk = track_chunk(video, video.ranges[0], backend, pool, no_progress)
    (person,) = link_tracklets(list(chunk.tracklets), 0.35, config.linking, backend.detector_confirms_people)
    assert person.points_3d[:, 0, 2].tolist() == list(range(11))
    np.testing.assert_allclose(person.keypoints.confidence, 1)


def test_overriding_a_threshold_changes_only_the_copy(blazepose):
    changed = blazepose.with_config(blazepose.config.override(follower={"use_flow": False}))
    assert blazepose.config.follower.use_flow and not changed.config.follower.use_flow
    assert changed.pose_model is blazepose.pose_model and changed.config.search == blazepose.config.search
    with pytest.raises(TypeError, match="use_flwo"):
        blazepose.config.override(follower={"use_flwo": False})
