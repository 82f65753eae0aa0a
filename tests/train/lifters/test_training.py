"""What lifters are trained on, and what training refuses. How well they learn is tested in slow/."""

import importlib.util
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import datasets3d
from support.bodies import walking_poses
from support.lifter_training import TIMES, quick_recipe, write_walks
from support.rigs import cameras_around, write_view
from typer.testing import CliRunner

import kinetrace
from kinetrace import InputError, KinetraceError, train
from kinetrace.cli.main import app
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BODY, COCO_JOINTS, H36M, LIMB_JOINTS
from kinetrace.evaluate.sets3d import cmu, read_set
from kinetrace.formats.capture import capture_npz
from kinetrace.lift.backends import OnnxLifterBackend
from kinetrace.lift.features import INPUT_SKELETON, encode
from kinetrace.lift.lifter import CAUSAL_WEIGHTS, DEFAULT_WEIGHTS
from kinetrace.pipeline.options import CaptureOptions
from kinetrace.train.checkpoint import fingerprint_arrays, fingerprints_match
from kinetrace.train.lifters import adaptation, training
from kinetrace.train.lifters.keypoint_simulator import KeypointErrorConfig, KeypointSimulator
from kinetrace.train.lifters.motion_sampler import MotionSampler
from kinetrace.train.lifters.recipe import named
from kinetrace.train.lifters.tasks import SemiSupervisedSampler
from kinetrace.train.lifters.windows import WindowSampler, augment_poses, split_labelled, up_vector
from kinetrace.train.schedule import Schedule


@pytest.fixture(scope="module")
def mocap(tmp_path_factory):
    return write_walks(tmp_path_factory.mktemp("mocap"))


def test_the_reader_gives_metres_with_a_mid_hip_pelvis_and_heels(mocap):
    (clip,) = cmu.read_clips(mocap, "val")
    errors = np.linalg.norm(clip.positions - (walking_poses(TIMES, 2) + np.array([0, 0, 0.9])), axis=-1)
    assert errors[:, :-2].max() < 0.001 and errors[:, -2:].max() < 0.03
    with pytest.raises(InputError, match="no clip"):
        cmu.read_clips(mocap, "test")


def test_a_motion_set_that_is_cut_short_is_refused(tmp_path):
    subject = write_walks(tmp_path) / "cmu" / "001.npz"
    subject.write_bytes(subject.read_bytes()[:999])
    with pytest.raises(InputError, match="cannot be read as a motion set"):
        cmu.read_clips(tmp_path, "train")


def test_features_ignore_place_and_size_and_what_is_masked():
    rng = np.random.default_rng(0)
    points, confidence = (
        rng.normal(size=(30, len(INPUT_SKELETON), 2)) @ [1, 1j],
        rng.uniform(-0.2, 1, (30, len(INPUT_SKELETON))),
    )
    moved = np.where(confidence > 0, 40 * points + 300 - 7j, 999)
    np.testing.assert_allclose(encode(moved, confidence), encode(points, confidence), atol=1e-4)
    assert not encode(points, np.zeros_like(confidence)).any()


def test_faultless_observations_are_a_projection_of_the_target(mocap):
    rng = np.random.default_rng(0)
    joints, travel = MotionSampler(cmu.read_clips(mocap, "train")).sample(rng, 50, 9)
    points, confidence = KeypointSimulator(KeypointErrorConfig(0, 0, 0, 0, 0, 0, 0, 0)).simulate(rng, joints, travel)
    flat = joints[:, :, BODY.indices(LIMB_JOINTS), :2] @ [1, 1j]
    seen, true = (p - p.mean(axis=-1, keepdims=True) for p in (points[..., :12], flat))
    likeness = (seen * true.conj()).sum(-1).real / np.linalg.norm(seen, axis=-1) / np.linalg.norm(true, axis=-1)
    assert np.median(likeness) > 0.995 and np.all(confidence == 1)
    thighs = joints[:, :, BODY.index("left_knee")] - joints[:, :, BODY.index("left_hip")]
    np.testing.assert_allclose(np.linalg.norm(thighs, axis=-1), 0.405, rtol=0.12)


def test_causal_features_do_not_read_ahead():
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
def test_a_batchs_features_are_its_truth_through_its_lenses(mocap, name, augment):
    recipe = replace(named(name), batch=40, augment=augment)
    batch = WindowSampler(read_set(mocap, "train"), recipe)(np.random.default_rng(0))
    joints, (focal, centre) = batch["truth"] + batch["roots"], batch["lenses"].swapaxes(0, 1)[:, :, None, None]
    seen = batch["features"][:, recipe.target_frames].reshape(40, -1, 17, 2)
    np.testing.assert_allclose(joints[..., :2] / joints[..., 2:] * focal + centre, seen, atol=1e-5)
    assert batch["weights"][:, recipe.targets // 2].all()


def test_varied_bodies_are_rigid_symmetric_and_on_their_floor(mocap):
    sequence = read_set(mocap, "val")[1]
    positions, up = np.tile(sequence.positions[:30], (50, 1, 1, 1)), up_vector(sequence.placed).astype(np.float32)
    changed = augment_poses(H36M, positions, np.tile(up, (50, 1)), np.random.default_rng(0))
    ratios = np.divide(*(np.linalg.norm(p - p[:, :, H36M.parents], axis=-1)[..., 1:] for p in (changed, positions)))
    assert np.ptp(ratios, axis=1).max() < 1e-3 and 0.03 < ratios.std() < 0.12
    np.testing.assert_allclose(ratios[..., :3], ratios[..., 3:6], atol=1e-3)
    np.testing.assert_allclose((changed @ up).min(axis=2), (positions @ up).min(axis=2), atol=0.05)
    np.testing.assert_allclose(up, sequence.placed.rotation[:, 2], atol=1e-6)


def test_the_unlabelled_half_gives_no_3d_away(mocap):
    sequences = read_set(mocap, "train")
    labelled, unlabelled = split_labelled(sequences, 0.25, seed=0)
    assert len(labelled) == 2 and {s.name for s in labelled + unlabelled} == {s.name for s in sequences}
    batch = SemiSupervisedSampler(
        *(WindowSampler(part, quick_recipe("temporal27")) for part in (labelled, unlabelled))
    )(np.random.default_rng(0))
    assert {name.split()[1] for name in batch if " " in name} == {"features", "weights", "lenses"}


def test_detections_in_another_layout_take_the_place_of_true_2d(mocap, tmp_path, monkeypatch):
    columns = [H36M.index(joint if joint in LIMB_JOINTS else "head") for joint in COCO_JOINTS]
    sequences = read_set(mocap, "train") + read_set(mocap, "val")
    np.savez(tmp_path / "found.npz", joints=COCO_JOINTS, **{s.name: s.pixels[:, columns] for s in sequences})
    cards = []
    monkeypatch.setattr(training, "write_lifter", lambda _, card, *__: cards.append(card))
    monkeypatch.setattr("kinetrace.train.history.TrainingHistory.write_picture", lambda *_: None)
    history = train.train_lifter(
        mocap, tmp_path / "a.onnx", quick_recipe("temporal27", 60), detections=tmp_path / "found.npz"
    )
    assert (cards[0].inputs.joints, cards[0].outputs) == (COCO_JOINTS, H36M) and history.losses["mpjpe"][-1][1] < 0.05
    with pytest.raises(InputError, match="own joints"):
        train.train_lifter(mocap, tmp_path / "b.onnx", quick_recipe("semgcn"), detections=tmp_path / "found.npz")


def test_the_command_trains_a_lifter_that_run_takes(mocap, tmp_path, monkeypatch):
    monkeypatch.setattr("kinetrace.train.history.TrainingHistory.write_picture", lambda *_: None)
    line, mine = ["train", "lifter", str(mocap), "--arch"], tmp_path / "new" / "mine.onnx"
    small = ("Martinez", "--channels", "8", "--steps", "2", "--batch", "4", "-o", str(mine))
    assert "after 2 steps" in CliRunner().invoke(app, [*line, *small]).stdout
    view = write_view(tmp_path / "a.csv", cameras_around(1)[0], seconds=1)
    assert "mine.onnx" in kinetrace.capture(view, lifter=mine).models
    with pytest.raises(InputError, match="temporal243"):
        CliRunner().invoke(app, [*line, "lstm"], catch_exceptions=False)


def test_without_the_extra_the_message_gives_the_command(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(KinetraceError, match=r'extra `train`.*pip install "torch'):
        train.train_lifter("mocap", "a.onnx")


def test_a_set_whose_files_do_not_start_with_the_pelvis_is_augmented_whole(tmp_path):
    datasets3d.write_panoptic(tmp_path, "160906_band1", [datasets3d.crossing_motion(6)])
    sequences, lengths = read_set(tmp_path, "train"), []
    for augment in (False, True):
        truth = WindowSampler(sequences, replace(named("martinez"), augment=augment))(np.random.default_rng(0))["truth"]
        lengths.append(np.linalg.norm(truth - truth[:, :, sequences[0].skeleton.parents], axis=-1).mean(axis=(0, 1)))
    np.testing.assert_allclose(*lengths, atol=0.01)
    assert sequences[0].skeleton.joints[0] == "pelvis"
    with pytest.raises(InputError, match="For CMU Panoptic, give an --arch"):
        train.train_lifter(tmp_path, tmp_path / "a.onnx")


def test_an_output_that_cannot_be_used_is_refused_before_the_work(tmp_path):
    (tmp_path / "folder.onnx").mkdir()
    (tmp_path / "clip.mp4").touch()
    for output, cause in (
        ("folder.onnx", "ends in"),
        ("clip.mp4", "ends in"),
        ("clip.mp4/a.onnx", "cannot be written"),
    ):
        for start, data in ((train.train_lifter, "absent"), (train.adapt_lifter, ["absent"])):
            with pytest.raises(InputError, match=cause):
                start(data, tmp_path / output)
    with pytest.raises(InputError, match="would be lost"):
        train.adapt_lifter(["absent"], tmp_path / "a.onnx", lifter=tmp_path / "a.onnx")


def test_minutes_take_the_place_of_a_papers_epochs(mocap, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "fit", lambda _, schedule, *__: schedule)
    paper = replace(named("martinez", published=True), channels=8)
    assert train.train_lifter(mocap, tmp_path / "a.onnx", paper).steps == 200 * 1200 / 64
    assert train.train_lifter(mocap, tmp_path / "a.onnx", replace(paper, schedule=Schedule(minutes=5))).steps is None


@pytest.mark.parametrize("path", [DEFAULT_WEIGHTS, CAUSAL_WEIGHTS], ids=lambda path: path.stem)
def test_adapting_starts_from_the_shipped_weights(path):
    features, shipped = np.random.default_rng(0).normal(size=(1, 90, 65)).astype(np.float32), OnnxLifterBackend(path)
    network = adaptation._load_network(path, shipped)[1]
    np.testing.assert_allclose(network(torch.from_numpy(features)).detach(), shipped(features)[0], atol=1e-4)


def test_adapting_reads_a_folders_captures_and_recordings_once_each(tmp_path):
    def tracks(source):
        return len(adaptation.read_tracks([source], CaptureOptions(), no_progress))

    with pytest.raises(InputError, match="there is no video"):
        tracks(tmp_path)
    first, _ = (write_view(tmp_path / f"{n}.csv", camera, seconds=2) for n, camera in enumerate(cameras_around(2)))
    (result := tmp_path / "out" / "0").mkdir(parents=True)
    capture_npz.write(kinetrace.capture(first), result / capture_npz.FILENAME)
    assert [tracks(source) for source in (result / capture_npz.FILENAME, result, result.parent, tmp_path)] == [
        1,
        1,
        1,
        2,
    ]


def interrupted(stage, done, total):
    if stage == "Training" and done == 10:
        raise KeyboardInterrupt


@pytest.mark.parametrize("name", ["martinez", "shipped"])
def test_other_data_of_the_same_length_does_not_resume(name, tmp_path, monkeypatch):
    monkeypatch.setattr("kinetrace.train.trainer._CHECKPOINT_INTERVAL_S", 0)
    recipe, output = replace(quick_recipe(name, 20, blocks=1), channels=8, batch=4), tmp_path / "a.onnx"
    write_walks(tmp_path)
    for _ in range(2):  # the second goes on from the first
        with pytest.raises(KeyboardInterrupt):
            train.train_lifter(tmp_path, output, recipe, progress=interrupted)
    arrays = dict(np.load(tmp_path / "cmu" / "001.npz"))
    arrays["joints_delta"][70:72, 7, 0] += np.array([60, -60], np.int16)  # one joint of one frame
    np.savez(tmp_path / "cmu" / "001.npz", **arrays)
    with pytest.raises(InputError, match="another run, with other data"):
        train.train_lifter(tmp_path, output, recipe)


def test_data_that_another_cpu_has_rounded_otherwise_is_the_same():
    values = np.random.default_rng(0).normal(3, 1, 200_000).astype(np.float32)
    assert fingerprints_match(fingerprint_arrays([values]), fingerprint_arrays([np.nextafter(values, np.float32(9))]))
    assert not any(
        fingerprints_match(fingerprint_arrays([values]), fingerprint_arrays([other]))
        for other in (values[::-1], values[:-1])
    )


def test_options_and_networks_that_do_not_fit_the_recipe_are_refused(mocap, tmp_path):
    with pytest.raises(InputError, match="--no-augment"):
        replace(named("shipped"), augment=False)
    with pytest.raises(InputError, match="supervised recipe"):
        train.train_lifter(mocap, tmp_path / "a.onnx", network=torch.nn.Identity)
    with pytest.raises(InputError, match=r"Identity: .* window of 27 frames, it must give \(2, 3, 17, 3\)"):
        train.train_lifter(mocap, tmp_path / "a.onnx", named("temporal27"), network=torch.nn.Identity)
