"""The fit on the mannequin, with exact silhouettes. tests/interop/test_mesh.py has the real network and mesh."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from kinetrace.body.model.shape import standard_offsets
from kinetrace.body.skinning.armature import SkinnedMesh, TPose
from kinetrace.body.skinning.mannequin import build_mannequin
from kinetrace.body.skinning.silhouette_fit import Silhouette, SilhouetteFitConfig, fit_build
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import rotation_from_vector

REST, CAMERA = TPose.from_offsets(standard_offsets()), Camera.assume((512, 512), 900)
PARTS = build_mannequin(REST)
STARTS = np.cumsum([0, *(len(part.vertices) for part in PARTS)])
MESH = SkinnedMesh(
    "skin",
    (0, 0, 0),
    np.vstack([part.vertices for part in PARTS]),
    np.vstack([part.triangles + start for part, start in zip(PARTS, STARTS, strict=False)]),
    np.vstack([part.weights for part in PARTS]),
)
ON_TRUNK = MESH.weights[:, REST.armature.indices(("Hips", "Spine", "Spine1", "Spine2"))].sum(axis=1, keepdims=True)
UNCLOTHED = SilhouetteFitConfig(
    components=2,
    margins_m=tuple((name, 0) for name, _ in SilhouetteFitConfig().margins_m),
    garment_sd_m=0.002,
    bone_sd_m=0.002,
)


def build(width, depth):
    return MESH.vertices * (1 + ON_TRUNK * [width, 0, depth])


EXAMPLES = np.stack([build(width, depth) for width in (-0.3, 0.3) for depth in (-0.3, 0.3)])


def silhouette(vertices, yaw, pose_error_m=0.0):
    rotation = np.diag([1.0, -1, -1]) @ rotation_from_vector(np.array([0, yaw, 0]))
    points = vertices @ rotation.T + [0, 0, 4]
    mask = np.zeros((1024, 1024), np.uint8)
    for triangle in (2 * (900 * points[:, :2] / points[:, 2:] + 256)).astype(np.int32)[MESH.triangles]:
        cv2.fillConvexPoly(mask, triangle, 255)
    transforms = np.tile(np.column_stack([rotation, [pose_error_m, 0, 4]]), (len(REST.armature), 1, 1))
    return Silhouette(
        cv2.resize(mask, (256, 256), interpolation=cv2.INTER_AREA) > 127, 2 * np.eye(2, 3), CAMERA, transforms
    )


@pytest.mark.parametrize(("width", "depth"), [(0.3, -0.2), (-0.2, 0.35)])
def test_the_build_is_recovered_despite_errors_of_pose(width, depth):
    truth = build(width, depth)
    views = [silhouette(truth, yaw, error) for yaw, error in ((0, 0.015), (1.5, -0.015), (3.0, 0.01), (4.6, 0))]
    fitted, count = fit_build(MESH, REST, EXAMPLES, views, UNCLOTHED)
    assert count == 4
    assert np.abs(fitted.vertices - truth).mean() < 0.3 * np.abs(MESH.vertices - truth).mean()


def test_silhouettes_of_something_else_leave_the_mesh_as_it_is():
    view = silhouette(MESH.vertices, 0)
    behind = replace(view, transforms=view.transforms * [1, 1, 1, -1])
    wrong = [behind, *(replace(view, mask=mask) for mask in (view.mask.T, view.mask & False, view.mask | True))]
    assert fit_build(MESH, REST, EXAMPLES, wrong, UNCLOTHED) == (MESH, 0)
