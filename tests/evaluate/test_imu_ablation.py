"""The IMU ablation, and the simulation behind it."""

import numpy as np
import pytest
from support.imu_recordings import simulate_sensors, twisting_motion

from kinetrace import InputError
from kinetrace.evaluate.imu_ablation import CAMERAS_ONLY, DEFAULT_FUSION, AblationScorer, fit_from_cameras, run_ablation
from kinetrace.evaluate.simulation import imu_scenes
from kinetrace.evaluate.simulation.keypoint_noise import OcclusionConfig
from kinetrace.evaluate.simulation.virtual_imus import ImuNoise


def test_simulated_occlusion_and_imu_noise_have_their_configured_sizes():
    motion = twisting_motion(np.arange(3000) / 30)
    (clean,), (occluded,) = (
        imu_scenes.simulate_views(motion.positions, 30, 1, 0, occlusion)
        for occlusion in (OcclusionConfig(0, 0), imu_scenes.OCCLUDED)
    )
    ends = clean.tracks[0].skeleton.indices(("left_wrist", "right_wrist", "left_ankle", "right_ankle"))
    moved = np.linalg.norm(occluded.tracks[0].points - clean.tracks[0].points, axis=-1)[:, ends]
    assert np.isnan(moved).mean() == pytest.approx(0.22, abs=0.05) and np.mean(moved > 1) == pytest.approx(
        0.1, abs=0.04
    )
    exact, noisy = (simulate_sensors(motion, ["left_shank"], ImuNoise(noise=noise)) for noise in (0, 5))
    measured, true = (
        item.sensors[0].rotations_at(item.sensors[0].times)[0] @ item.mountings[0, :, 2] for item in (noisy, exact)
    )
    assert np.degrees(np.sqrt(np.mean(np.sum((measured - true) ** 2, axis=1)))) == pytest.approx(5, abs=0.6)


def test_the_ablation_has_every_step_and_sensors_help():
    truth, ablation = twisting_motion(np.arange(120) / 30), AblationScorer(every=30)
    views = imu_scenes.simulate_views(truth.positions, 30, 2, 3, imu_scenes.OCCLUDED)
    scene = imu_scenes.ImuScene("dance", truth.positions, views, simulate_sensors(truth).sensors)
    ablation.add(fit_from_cameras(scene)[0], scene.sensors, scene.truth)
    steps, peaks, orn_sweep, bone_sweep = ablation.tables().values()
    assert steps["+ORN+ +ORPSM+"]["MPJPE mm"] < steps["baseline (PSM)"]["MPJPE mm"]
    assert steps[DEFAULT_FUSION]["MPJPE mm"] < 0.75 * steps[CAMERAS_ONLY]["MPJPE mm"]
    assert peaks["after ORN+"]["PCKh@1/2"] > peaks["maps as they come"]["PCKh@1/2"]
    assert orn_sweep["0.7"] == bone_sweep["0.7"] == steps["+ORN+ +ORPSM+"]


def test_a_folder_with_no_dataset_is_rejected(tmp_path):
    with pytest.raises(InputError, match="neither CMU's"):
        run_ablation(tmp_path)
