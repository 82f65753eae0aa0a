"""The data that lifters are trained on: motion, simulated keypoints, features and windows."""

from dataclasses import replace

import numpy as np
import pytest
from support.bodies import walking_poses
from support.training.lifter_recipes import TIMES, quick_recipe, write_walks

from kinetrace import InputError
from kinetrace.core.skeleton import BODY, H36M, LIMB_JOINTS
from kinetrace.evaluate import cmu
from kinetrace.evaluate.sets3d import read_set
from kinetrace.lift.features import INPUT_SKELETON, encode
from kinetrace.train.lifters.keypoint_simulator import KeypointErrorConfig, KeypointSimulator
from kinetrace.train.lifters.motion_sampler import MotionSampler
from kinetrace.train.lifters.recipe import named
from kinetrace.train.lifters.single_frames import SINGLE_FRAME_SPEC, SingleFrameSampler
from kinetrace.train.lifters.tasks import SemiSupervisedSampler
from kinetrace.train.lifters.windows import WindowSampler, augment_poses, split_labelled, up_vector


@pytest.fixture(scope="module")
def mocap(tmp_path_factory):
    return write_walks(tmp_path_factory.mktemp("mocap"))


def test_the_reader_gives_metres_with_a_mid_hip_pelvis_and_heels(mocap):
    (clip,) = cmu.read_clips(mocap, "val")
    errors = np.linalg.norm(clip.positions - (walking_poses(TIMES, 2) + np.array([0, 0, 0.9])), axis=-1)
    assert errors[:, :-2].max() < 0.001 and errors[:, -2:].max() < 0.03
    with pytest.raises(InputError, match="no clip"):
        cmu.read_clips(mocap, "test")


def test_a_truncated_motion_dataset_is_rejected(tmp_path):
    subject = write_walks(tmp_path) / "cmu" / "001.npz"
    subject.write_bytes(subject.read_bytes()[:999])
    with pytest.raises(InputError, match="cannot be read as a motion dataset"):
        cmu.read_clips(tmp_path, "train")


def test_features_are_invariant_to_position_scale_and_masked_keypoints():
    rng = np.random.default_rng(0)
    points, confidence = (
        rng.normal(size=(30, len(INPUT_SKELETON), 2)) @ [1, 1j],
        rng.uniform(-0.2, 1, (30, len(INPUT_SKELETON))),
    )
    moved = np.where(confidence > 0, 40 * points + 300 - 7j, 999)
    np.testing.assert_allclose(encode(moved, confidence), encode(points, confidence), atol=1e-4)
    assert not encode(points, np.zeros_like(confidence)).any()


def test_simulated_keypoints_without_errors_are_a_projection_of_the_target(mocap):
    rng = np.random.default_rng(0)
    joints, trajectory = MotionSampler(cmu.read_clips(mocap, "train")).sample(rng, 50, 9)
    points, confidence, _ = KeypointSimulator(KeypointErrorConfig(0, 0, 0, 0, 0, 0, 0, 0)).simulate(
        rng, joints, trajectory
    )
    projected = joints[:, :, BODY.indices(LIMB_JOINTS), :2] @ [1, 1j]
    observed, true = (p - p.mean(axis=-1, keepdims=True) for p in (points[..., :12], projected))
    similarity = (
        (observed * true.conj()).sum(-1).real / np.linalg.norm(observed, axis=-1) / np.linalg.norm(true, axis=-1)
    )
    assert np.median(similarity) > 0.995 and np.all(confidence == 1)
    thighs = joints[:, :, BODY.index("left_knee")] - joints[:, :, BODY.index("left_hip")]
    np.testing.assert_allclose(np.linalg.norm(thighs, axis=-1), 0.405, rtol=0.12)


def test_causal_features_do_not_depend_on_future_frames():
    rng = np.random.default_rng(0)
    points, confidence = (
        rng.normal(size=(90, len(INPUT_SKELETON), 2)) @ [1, 1j],
        rng.uniform(-0.2, 1, (90, len(INPUT_SKELETON))),
    )
    np.testing.assert_allclose(
        encode(points[:50], confidence[:50], True), encode(points, confidence, True)[:50], atol=1e-5
    )


@pytest.mark.parametrize("augment", [False, True])
@pytest.mark.parametrize("name", ["temporal27", "causal81", "martinez"])
def test_a_batchs_features_are_the_projection_of_its_ground_truth(mocap, name, augment):
    recipe = replace(named(name), batch=40, augment=augment)
    batch = WindowSampler(read_set(mocap, "train"), recipe)(np.random.default_rng(0))
    joints, (focal, centre) = batch["truth"] + batch["roots"], batch["intrinsics"].swapaxes(0, 1)[:, :, None, None]
    observed = batch["features"][:, recipe.target_frames].reshape(40, -1, 17, 2)
    np.testing.assert_allclose(joints[..., :2] / joints[..., 2:] * focal + centre, observed, atol=1e-5)
    assert batch["weights"][:, recipe.targets // 2].all()


def test_augmented_bodies_are_rigid_symmetric_and_on_the_floor(mocap):
    sequence = read_set(mocap, "val")[1]
    positions, up = np.tile(sequence.positions[:30], (50, 1, 1, 1)), up_vector(sequence.placed).astype(np.float32)
    augmented = augment_poses(H36M, positions, np.tile(up, (50, 1)), np.random.default_rng(0))
    ratios = np.divide(*(np.linalg.norm(p - p[:, :, H36M.parents], axis=-1)[..., 1:] for p in (augmented, positions)))
    assert np.ptp(ratios, axis=1).max() < 1e-3 and 0.03 < ratios.std() < 0.12
    np.testing.assert_allclose(ratios[..., :3], ratios[..., 3:6], atol=1e-3)
    np.testing.assert_allclose((augmented @ up).min(axis=2), (positions @ up).min(axis=2), atol=0.05)
    np.testing.assert_allclose(up, sequence.placed.rotation[:, 2], atol=1e-6)


def test_the_unlabelled_half_of_a_batch_has_no_3d(mocap):
    sequences = read_set(mocap, "train")
    labelled, unlabelled = split_labelled(sequences, 0.25, seed=0)
    assert len(labelled) == 2 and {s.name for s in labelled + unlabelled} == {s.name for s in sequences}
    batch = SemiSupervisedSampler(
        *(WindowSampler(part, quick_recipe("temporal27")) for part in (labelled, unlabelled))
    )(np.random.default_rng(0))
    assert {name.split()[1] for name in batch if " " in name} == {"features", "weights", "intrinsics"}


@pytest.mark.parametrize(("name", "mirrored"), [("transformer", False), ("temporal27", True)])
def test_only_the_temporal_paper_mirrors_its_training_data(mocap, name, mirrored):
    sequences = read_set(mocap, "train")
    batch = WindowSampler(sequences, named(name, published=True))(np.random.default_rng(0), 8)
    roots = np.concatenate([sequence.positions[:, 0] for sequence in sequences])
    in_dataset = np.linalg.norm(batch["roots"][:, 0] - roots, axis=-1).min(axis=1) < 1e-6
    assert in_dataset.tolist() == [not mirrored, True] * 4


def test_single_frames_without_errors_show_their_targets_at_the_size_of_the_spec(mocap):
    motions, exact = MotionSampler(cmu.read_clips(mocap, "train")), KeypointErrorConfig(0, 0, 0, 0, 0, 0, 0, 0)
    batch = SingleFrameSampler(motions, KeypointSimulator(exact), 200)(np.random.default_rng(0))
    observed, true = batch["features"][:, 0].view(np.complex64), batch["truth"][:, 0, :, :2] @ [1, 1j]
    assert np.median(observed.std(axis=1)) == pytest.approx(SINGLE_FRAME_SPEC.size, rel=0.05)
    assert np.median([np.corrcoef(pair)[0, 1].real for pair in zip(observed, true, strict=True)]) > 0.99
