"""What lifters are trained on, and the files that training writes."""

import importlib.util
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from bodies import CAMERA, filmed, walker

import kinetrace
from kinetrace import InputError, KinetraceError, train
from kinetrace.core.h36m import H36M
from kinetrace.core.skeleton import BODY, COCO_JOINTS, LIMB_JOINTS, Skeleton
from kinetrace.evaluate import cmu
from kinetrace.evaluate.metrics3d import aligned_joint_errors
from kinetrace.evaluate.sets3d import read_set
from kinetrace.lift.features import INPUTS, encode
from kinetrace.lift.lifter import Lifter
from kinetrace.train.lifters import adapting, footage, training
from kinetrace.train.lifters.augmentation import up_in, varied
from kinetrace.train.lifters.lessons import BothHalves
from kinetrace.train.lifters.motions import MotionSampler
from kinetrace.train.lifters.observations import FAULTLESS, Observer
from kinetrace.train.lifters.recipe import named
from kinetrace.train.lifters.windows import Windows, labelled_part
from kinetrace.train.schedule import Schedule

TIMES = np.arange(150) / 30
TRUTH, LIMBS = walker(TIMES), BODY.indices(LIMB_JOINTS)


def quick(name, steps=150, **changes):
    schedule = Schedule(steps, learning_rate=0.01)
    return replace(named(name), channels=64, depth=0, batch=24, targets=3, schedule=schedule, **changes)


def error_of(path, keypoints):
    return aligned_joint_errors(
        Lifter(path).lift(keypoints, keypoints.frames, TIMES).poses[:, LIMBS], TRUTH[:, LIMBS]
    ).mean()


@pytest.fixture(scope="module")
def mocap(tmp_path_factory):
    """Three walks, stored as the CMU set is: millimetres about a root above the hips, delta-coded, no heels."""
    folder = tmp_path_factory.mktemp("mocap")
    (folder / "cmu").mkdir()
    (folder / "index.csv").write_text("subject,clip,split\n1,a,train\n1,b,train\n1,c,val\n")
    names = [joint for joint in BODY.joints if "heel" not in joint]
    world = 1000 * (
        np.concatenate([walker(TIMES, heading) for heading in (0, 1, 2)])[:, BODY.indices(names)] + [0, 0, 0.9]
    )
    root = world[:, 0] + [0, 0, 100]
    relative = (world - root[:, None]).round().astype(np.int16)
    relative[:, 0] = 0
    arrays = {"root": root, "joints_delta": np.diff(relative, axis=0, prepend=0), "bounds": [0, 150, 300, 450]}
    np.savez(folder / "cmu" / "001.npz", clips=["a", "b", "c"], source_fps=[120] * 3, joint_names=names, **arrays)
    return folder


@pytest.fixture(scope="module")
def published(mocap, tmp_path_factory):
    path = tmp_path_factory.mktemp("lifters") / "causal.onnx"
    return path, train.train_lifter(mocap, path, quick("causal27", noise_px=2))


def test_the_reader_gives_metres_with_a_mid_hip_pelvis_and_heels(mocap):
    (clip,) = cmu.read_clips(mocap, "val")
    errors = np.linalg.norm(clip.positions - (walker(TIMES, 2) + np.array([0, 0, 0.9])), axis=-1)
    assert errors[:, :-2].max() < 0.001 and errors[:, -2:].max() < 0.03
    with pytest.raises(InputError, match="no clip"):
        cmu.read_clips(mocap, "test")


def test_features_ignore_place_and_size_and_what_is_masked():
    rng = np.random.default_rng(0)
    points, confidence = rng.normal(size=(30, len(INPUTS), 2)) @ [1, 1j], rng.uniform(-0.2, 1, (30, len(INPUTS)))
    moved = np.where(confidence > 0, 40 * points + 300 - 7j, 999)
    np.testing.assert_allclose(encode(moved, confidence), encode(points, confidence), atol=1e-4)
    assert not encode(points, np.zeros_like(confidence)).any()


def test_faultless_observations_are_a_projection_of_the_target(mocap):
    rng = np.random.default_rng(0)
    joints, travel = MotionSampler(cmu.read_clips(mocap, "train")).draw(rng, 50, 9)
    points, confidence = Observer(FAULTLESS).observe(rng, joints, travel)
    flat = joints[:, :, BODY.indices(LIMB_JOINTS), :2] @ [1, 1j]
    seen, true = (p - p.mean(axis=-1, keepdims=True) for p in (points[..., :12], flat))
    likeness = (seen * true.conj()).sum(-1).real / np.linalg.norm(seen, axis=-1) / np.linalg.norm(true, axis=-1)
    assert np.median(likeness) > 0.995 and np.all(confidence == 1)
    thighs = joints[:, :, BODY.index("left_knee")] - joints[:, :, BODY.index("left_hip")]
    np.testing.assert_allclose(np.linalg.norm(thighs, axis=-1), 0.405, rtol=0.12)


def test_causal_features_do_not_read_ahead():
    rng = np.random.default_rng(0)
    points, confidence = rng.normal(size=(90, len(INPUTS), 2)) @ [1, 1j], rng.uniform(-0.2, 1, (90, len(INPUTS)))
    np.testing.assert_allclose(
        encode(points[:50], confidence[:50], True), encode(points, confidence, True)[:50], atol=1e-5
    )


@pytest.mark.parametrize("augment", [False, True])
@pytest.mark.parametrize("name", ["temporal27", "causal81", "martinez"])
def test_a_batchs_features_are_its_truth_through_its_lenses(mocap, name, augment):
    recipe = replace(named(name), batch=40, augment=augment)
    batch = Windows(read_set(mocap, "train"), recipe)(np.random.default_rng(0))
    joints, (focal, centre) = batch["truth"] + batch["roots"], batch["lenses"].swapaxes(0, 1)[:, :, None, None]
    seen = batch["features"][:, recipe.target_frames].reshape(40, -1, 17, 2)
    np.testing.assert_allclose(joints[..., :2] / joints[..., 2:] * focal + centre, seen, atol=1e-5)
    assert batch["weights"][:, recipe.targets // 2].all()


def test_varied_bodies_are_rigid_symmetric_and_on_their_floor(mocap):
    sequence = read_set(mocap, "val")[1]
    positions, up = np.tile(sequence.positions[:30], (50, 1, 1, 1)), up_in(sequence.placed).astype(np.float32)
    changed = varied(H36M, positions, np.tile(up, (50, 1)), np.random.default_rng(0))
    ratios = np.divide(*(np.linalg.norm(p - p[:, :, H36M.parents], axis=-1)[..., 1:] for p in (changed, positions)))
    assert np.ptp(ratios, axis=1).max() < 1e-3 and 0.03 < ratios.std() < 0.12
    np.testing.assert_allclose(ratios[..., :3], ratios[..., 3:6], atol=1e-3)
    np.testing.assert_allclose((changed @ up).min(axis=2), (positions @ up).min(axis=2), atol=0.05)
    np.testing.assert_allclose(up, sequence.placed.rotation[:, 2], atol=1e-6)


def test_the_unlabelled_half_gives_no_3d_away(mocap):
    sequences = read_set(mocap, "train")
    labelled, unlabelled = labelled_part(sequences, 0.25, seed=0)
    assert len(labelled) == 2 and {s.name for s in labelled + unlabelled} == {s.name for s in sequences}
    batch = BothHalves(*(Windows(part, quick("temporal27")) for part in (labelled, unlabelled)))(
        np.random.default_rng(0)
    )
    assert {name.split()[1] for name in batch if " " in name} == {"features", "weights", "lenses"}


def test_reprojection_is_learned_from_the_unlabelled_half(mocap, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "write_lifter", lambda *_: None)
    history = train.train_lifter(mocap, tmp_path / "a.onnx", quick("temporal27", 80, labels=0.25, semi_supervised=True))
    (_, first), *_, (_, last) = history.losses["reprojection"]
    assert last < min(first / 2, 0.03) and set(history.losses) == {
        "mpjpe",
        "trajectory",
        "reprojection",
        "bones",
        "rigidity",
    }


def test_the_shipped_kind_learns_from_simulation(mocap, tmp_path):
    train.train_lifter(mocap, tmp_path / "a.onnx", quick("shipped", blocks=1))
    assert error_of(tmp_path / "a.onnx", filmed(TRUTH, TIMES)) < 0.15


def test_a_published_lifter_is_measured_as_it_was_trained_and_works_on_any_picture(mocap, published):
    path, history = published
    measured = kinetrace.evaluate_3d(mocap, split="val", lifter=path, noise=2, flip=False).metrics["mpjpe_mm"]
    assert measured < 70 and measured == pytest.approx(history.figures["mpjpe_mm"], rel=0.25)
    assert error_of(path, filmed(TRUTH, TIMES, place=(2, 8, 0.4))) < 0.08


def test_the_causal_file_never_reads_ahead(mocap, published):
    sequence, lifter = read_set(mocap, "val")[0], Lifter(published[0])
    whole, start = (lifter.on_sequence(H36M, sequence.pixels[:n], TIMES[:n], sequence.camera)[1] for n in (150, 60))
    np.testing.assert_allclose(start, whole[:60], atol=1e-5)


def test_a_lifter_for_other_joints_is_refused_naming_them(published, walking_clip, tmp_path):
    model, card = onnx.load(published[0]), Lifter(published[0]).card
    paws = Skeleton(tuple(joint.replace("wrist", "paw") for joint in H36M.joints))
    onnx.helper.set_model_props(model, replace(card, inputs=paws, outputs=paws).as_metadata())
    onnx.save(model, tmp_path / "dog.onnx")
    with pytest.raises(InputError, match=r"other joints.*does not give left_wrist, right_wrist.*needs left_paw"):
        kinetrace.capture(walking_clip, lifter=tmp_path / "dog.onnx")
    with pytest.raises(InputError, match="needs left_paw, right_paw"):
        Lifter(tmp_path / "dog.onnx").on_sequence(H36M, np.zeros((3, 17, 2)), TIMES[:3], CAMERA)


def test_detections_in_another_layout_take_the_place_of_true_2d(mocap, tmp_path, monkeypatch):
    columns = [H36M.index(joint if joint in LIMB_JOINTS else "head") for joint in COCO_JOINTS]
    sequences = read_set(mocap, "train") + read_set(mocap, "val")
    np.savez(tmp_path / "found.npz", joints=COCO_JOINTS, **{s.name: s.pixels[:, columns] for s in sequences})
    cards = []
    monkeypatch.setattr(training, "write_lifter", lambda _, card, *__: cards.append(card))
    history = train.train_lifter(mocap, tmp_path / "a.onnx", quick("temporal27", 60), detections=tmp_path / "found.npz")
    assert (cards[0].inputs.joints, cards[0].outputs) == (COCO_JOINTS, H36M) and history.losses["mpjpe"][-1][1] < 0.05
    with pytest.raises(InputError, match="own joints"):
        train.train_lifter(mocap, tmp_path / "b.onnx", quick("semgcn"), detections=tmp_path / "found.npz")


def test_adapting_starts_from_the_shipped_weights_and_lowers_the_reprojection_error(tmp_path, monkeypatch):
    keypoints = filmed(TRUTH * [1, 1, 1.25], TIMES)
    monkeypatch.setattr(footage, "_keypoints_in", lambda *_: [keypoints])
    monkeypatch.setattr(adapting, "_BATCH", 4)
    monkeypatch.setattr(adapting, "write_lifter", lambda *_: None)
    monkeypatch.setattr(adapting, "_HELD_OUT", 8)
    features = np.random.default_rng(0).normal(size=(1, 90, 65)).astype(np.float32)
    shipped = Lifter().network
    network = adapting._loaded(Lifter()._path, shipped)[1]
    np.testing.assert_allclose(network(torch.from_numpy(features)).detach(), shipped(features)[0], atol=1e-4)
    history = train.adapt_lifter(["a.mp4"], tmp_path / "a.onnx", schedule=Schedule(12, None, 1e-4, "adam"))
    (_, first), *_, (_, last) = history.validation["reprojection_mm"]
    assert last < first and history.losses["mpjpe"][-1][1] < 0.02


def test_the_command_trains_a_lifter_that_run_takes(command, mocap, walking_clip, tmp_path):
    small = ("--arch", "Martinez", "--channels", 8, "--steps", 2, "--batch", 4)
    assert "after 2 steps" in command("train", "lifter", mocap, "-o", tmp_path / "mine.onnx", *small).stdout
    assert "mine.onnx" in kinetrace.capture(walking_clip, lifter=tmp_path / "mine.onnx", end=0.2).models
    refused = command("train", "lifter", mocap, "--arch", "lstm")
    assert refused.returncode == 2 and "temporal243" in refused.stderr


def test_without_the_extra_the_message_gives_the_command(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(KinetraceError, match=r'pip install "\.\[train\]"'):
        train.train_lifter("mocap", "a.onnx")
