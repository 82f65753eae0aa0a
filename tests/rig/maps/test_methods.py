"""The compiled heatmap methods, checked against direct NumPy implementations of the papers' formulas."""

import itertools
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from support.imu_recordings import limb_positions, simulate_sensors, twisting_motion, write_sensors, write_views

import kinetrace
from kinetrace.core.geometry import unit_vector
from kinetrace.core.keypoints import JointHeatmaps
from kinetrace.core.options import Fusion
from kinetrace.core.skeleton import Skeleton
from kinetrace.evaluate.imu_ablation import fit_from_cameras
from kinetrace.evaluate.metrics.errors3d import joint_errors
from kinetrace.evaluate.simulation import imu_scenes, virtual_cameras
from kinetrace.rig.maps.frames import BODY_INDICES, HeatmapFrameBuilder
from kinetrace.rig.maps.methods import HeatmapMethod
from kinetrace.rig.maps.orn import Orn
from kinetrace.rig.maps.pictorial import Pictorial
from kinetrace.rig.maps.stack import JOINTS as MAP_JOINTS
from kinetrace.rig.maps.stack import Stack, drawn, square_about

LEG = Skeleton(
    ("pelvis", "hip", "knee", "ankle", "spine"),
    (("pelvis", "hip"), ("hip", "knee"), ("knee", "ankle"), ("pelvis", "spine")),
)
JOINTS = np.array([[0, 0, 1.0], [0, 0.1, 1], [0.25, 0.1, 0.7], [0.1, 0.15, 0.3], [0, 0, 1.3]])
BONES = JOINTS - JOINTS[LEG.parents]
LIMBS = {"knee": BONES[2], "ankle": BONES[3]}


def make_stack(seed, shape=(20, 24), clutter=0.3, joints=JOINTS):
    """Three cameras with distortion, rotated crops, and maps that have a false peak."""
    rng, values, crops = np.random.default_rng(seed), [], []
    cameras = [
        replace(camera, distortion=np.array([-0.1, 0.02, 0.002, -0.001, 0]))
        for camera in virtual_cameras.place_rig(JOINTS, 3, rng)
    ]
    for camera in cameras:
        pixels, angle = camera.project(joints), rng.uniform(-0.5, 0.5)
        middle = camera.project(JOINTS.mean(axis=0))
        crop = square_about(np.zeros(2), 2 * np.ptp(camera.project(JOINTS), axis=0).max(), shape)
        crops.append(
            np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) @ crop
            + np.outer(middle, [0, 0, 1])
        )
        false_peak = drawn(pixels + rng.normal(0, 150, pixels.shape), np.full(len(LEG), clutter), crops[-1], shape)
        values.append(np.maximum(drawn(pixels, np.ones(len(LEG)), crops[-1], shape), false_peak))
    return Stack(cameras, np.array(values), np.array(crops), LEG)


def sample_map(stack, view, joint, points):
    crop, pixels = stack.to_pixels[view], stack.cameras[view].project(points)
    cells = np.nan_to_num((pixels - crop[:, 2]) @ np.linalg.inv(crop[:, :2]).T, nan=-9)
    return map_coordinates(stack.values[view, joint].astype(float), [cells[..., 1], cells[..., 0]], order=1)


def reference_orn(stack, orn):
    fused, (rows, columns) = stack.values.astype(float), np.indices(stack.values.shape[2:])
    for view, camera in enumerate(stack.cameras):
        pixels = np.dstack([columns, rows, np.ones(rows.shape)]) @ stack.to_pixels[view].T
        local = camera.rays(camera.undistort(pixels))[:, :, None] * np.geomspace(orn.near, orn.far, orn.depths)[:, None]
        points = (local - camera.translation) @ camera.rotation
        for joint, partners in {1: [(2, BONES[2])], 2: [(1, -BONES[2]), (3, BONES[3])], 3: [(2, -BONES[3])]}.items():
            support = [
                np.sort(sample_map(stack, other, partner, points + step))[..., -2:] @ [1 - orn.first, orn.first]
                for partner, step in partners
                for other in ([view] if orn.same_view else range(len(stack.cameras)))
            ]
            fused[view, joint] = (fused[view, joint] + np.mean(support, axis=0)) / 2
    return fused


@pytest.mark.parametrize(
    ("seed", "orn"), [(0, Orn()), (1, Orn(first=1)), (2, Orn(same_view=True)), (3, Orn(1, True, depths=37))]
)
def test_orn_matches_the_reference_implementation(seed, orn):
    stack = make_stack(seed)
    expected = reference_orn(stack, orn)
    # A sample on the very edge of a map may fall either side of it in float32.
    assert np.mean(np.abs(replace(orn, faint=0)(stack, LIMBS).values - expected) > 1e-4) < 1e-3
    assert np.mean(np.abs(orn(stack, LIMBS).values - expected) > orn.faint / 2) < 1e-3
    assert np.abs(expected - stack.values).max() > 0.1


def reference_search(stack, model, candidates):
    """The best of each joint's candidates, by dynamic programming with a full table for every bone."""

    def unary(joint, points):
        return np.log(np.maximum(sum(sample_map(stack, view, joint, points) for view in range(3)), 1e-6))

    def pairwise(joint, vectors):
        excess = np.abs(np.linalg.norm(vectors, axis=-1) - np.linalg.norm(BONES[joint]))
        limb = (model.softness * np.cos(np.pi / 2 / model.slack * excess) + 1 - model.softness) * (
            excess <= model.slack
        )
        imu = unit_vector(vectors) @ unit_vector(BONES[joint]) if model.oriented and LEG.joints[joint] in LIMBS else 1
        return np.log(np.maximum(limb, 1e-6)) + np.log(np.maximum(imu, 1e-6))

    scores, backpointers = [unary(joint, points) for joint, points in enumerate(candidates)], {}
    for joint in range(len(LEG) - 1, 0, -1):
        parent = LEG.parents[joint]
        table = pairwise(joint, candidates[joint][None] - candidates[parent][:, None]) + scores[joint]
        scores[parent], backpointers[joint] = scores[parent] + table.max(axis=1), table.argmax(axis=1)
    chosen = [scores[0].argmax()]
    for joint in range(1, len(LEG)):
        chosen.append(backpointers[joint][chosen[LEG.parents[joint]]])
    return np.array([points[index] for points, index in zip(candidates, chosen, strict=True)])


@pytest.mark.parametrize("name", ["psm", "orpsm", "orpsm+"])
@pytest.mark.parametrize("displaced", [False, True])
def test_pictorial_models_match_the_reference_implementation(name, displaced):
    """With a displaced ankle and sharp maps, the best pose violates a bone length, at the minimum likelihood."""
    joints = JOINTS + np.outer(np.arange(5) == 3, [-0.3, -0.3, 1.1]) * displaced
    stack = make_stack(4, clutter=0, joints=joints) if displaced else make_stack(5)
    stack = replace(stack, values=300 * stack.values**6) if displaced else stack
    model, centre = (
        replace(HeatmapMethod.from_name(name).pictorial, cells=8, side=1.5, refinements=5),
        np.array([0.03, 0.02, 0.83]),
    )
    line = np.linspace(-0.75, 0.75, 8)
    expected = reference_search(stack, model, [centre + np.array(list(itertools.product(line, repeat=3)))] * len(LEG))
    for level in range(5):
        corners = np.array(list(itertools.product([-0.5, 0.5], repeat=3))) * 1.5 / 8 / 2**level
        expected = reference_search(stack, model, expected[:, None] + corners)
    np.testing.assert_allclose(model(stack, centre, np.linalg.norm(BONES, axis=1), LIMBS), expected, atol=1e-5)


def test_a_joint_missing_from_every_view_is_recovered_from_its_limb():
    stack = make_stack(0, (64, 64), clutter=0)
    stack.values[:, 3] = 0
    assert np.isnan(stack.peaks()[0][:, 3]).all()
    fused = Orn()(stack, LIMBS)
    for camera, peaks in zip(stack.cameras, fused.peaks()[0], strict=True):
        assert np.abs(peaks - camera.project(JOINTS)).max() < 2 * np.abs(stack.to_pixels[:, :, :2]).max()
    assert joint_errors(Pictorial()(fused, JOINTS[0], np.linalg.norm(BONES, axis=1), LIMBS), JOINTS).max() < 0.03


def test_a_second_search_finds_peaks_that_the_grid_misses():
    stack = make_stack(0, (64, 64), clutter=0)
    sharp = replace(stack, cameras=stack.cameras[:2], values=stack.values[:2] ** 3, to_pixels=stack.to_pixels[:2])
    arguments, rng = (np.linalg.norm(BONES, axis=1), LIMBS), np.random.default_rng(0)
    centres, near = JOINTS[0] + rng.uniform(-0.2, 0.2, (12, 3)), JOINTS + rng.normal(0, 0.02, JOINTS.shape)
    published, with_near, with_far = (
        np.array(
            [
                joint_errors(Pictorial(cells=8)(sharp, centre, *arguments, second_start), JOINTS).mean()
                for centre in centres
            ]
        )
        for second_start in (None, near, JOINTS + 3)
    )
    assert with_near.mean() < 0.5 * published.mean()
    np.testing.assert_array_equal(with_far, published)


def test_every_fusion_name_gives_a_distinct_method():
    assert len({HeatmapMethod.from_name(name) for name in get_args(Fusion)}) == len(get_args(Fusion)) == 5 * 4 + 1


@pytest.mark.parametrize("fusion", ["same-orn+", "orn+,orpsm+"])
def test_a_recording_is_fused_with_heatmaps_rendered_from_its_keypoints(tmp_path, fusion):
    truth = twisting_motion(np.arange(40) / 15)
    views, rig = write_views(tmp_path, [truth], 2)
    sensors = write_sensors(tmp_path / "imu.csv", simulate_sensors(truth).sensors)
    person = kinetrace.fuse(views, calibration=rig, imu=sensors, fusion=fusion).people[0]
    assert joint_errors(*limb_positions(person.motion, truth)).mean() < 0.025 and len(person.sensors) == 8


def test_a_models_own_midline_maps_are_used_and_do_not_move_the_body():
    truth = twisting_motion(np.arange(20) / 15)
    views = imu_scenes.simulate_views(truth.positions, 15, 3, 0, imu_scenes.OCCLUDED)
    body_fit, _ = fit_from_cameras(imu_scenes.ImuScene("midline", truth.positions, views, []))
    builder, thorax = HeatmapFrameBuilder(body_fit, []), MAP_JOINTS.index("thorax")
    poses = body_fit.all_positions[:, BODY_INDICES].copy()
    poses[:, thorax, 2] += 0.13  # as in Human3.6M

    def model_maps(pose):
        crops = [
            square_about(camera.project(pose[0]), 2 * np.ptp(camera.project(pose), axis=0).max())
            for camera in builder.cameras
        ]
        return [
            JointHeatmaps(MAP_JOINTS, drawn(camera.project(pose), np.ones(len(pose)), crop), crop)
            for camera, crop in zip(builder.cameras, crops, strict=True)
        ]

    method = HeatmapMethod.from_name("psm+")
    assert np.linalg.norm(method(builder.build(5, model_maps(poses[5])))[thorax] - poses[5, thorax]) < 0.03
    fitted = method.fit(body_fit, [], lambda _: map(model_maps, poses))
    assert (
        joint_errors(fitted.positions[:, BODY_INDICES], body_fit.all_positions[:, BODY_INDICES])[:, thorax].mean()
        < 0.02
    )
