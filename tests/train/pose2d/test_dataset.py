"""The data for 2D training: labels, their validation, and augmented crops."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from support.training.puppets import write_puppets
from typer.testing import CliRunner

from kinetrace import InputError
from kinetrace.cli.train import app
from kinetrace.evaluate.joints import canonical_joint_names
from kinetrace.train.pose2d.dataset import load_dataset
from kinetrace.train.pose2d.labels import read_labels
from kinetrace.train.pose2d.recipe import AUGMENTATIONS, Augmentation, named

RECIPE = replace(named(), size=(64, 64), holdout=0)


def edit_labels(labels, change):
    document = json.loads(labels.read_bytes())
    change(document)
    labels.write_text(json.dumps(document))
    return labels


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("LKnee RKnee Nose", "left_knee right_knee nose"),
        ("leftEye rightEye lear rear", "left_eye right_eye left_ear right_ear"),
        ("paw.L paw.R fl_hoof fr_hoof tail", "left_paw right_paw left_f_hoof right_f_hoof tail"),
        ("front-left-leg front-right-leg lip", "left_front_leg right_front_leg lip"),
        ("1 2", "joint_1 joint_2"),
    ],
)
def test_left_and_right_are_recognised_in_any_naming_style(names, expected):
    assert canonical_joint_names(names.split()) == tuple(expected.split())


def test_labels_define_the_skeleton_and_missing_bones_are_inferred(tmp_path):
    labels, points = write_puppets(tmp_path)
    skeleton, samples = read_labels(tmp_path)
    assert skeleton.joints == ("head", "left_paw", "right_paw", "left_foot", "right_foot")
    np.testing.assert_allclose([sample.points for sample in samples], points)
    counted_from_0 = edit_labels(labels, lambda d: d["categories"][0].update(skeleton=[[0, 1], [1, 3], [2, 4], [1, 2]]))
    assert read_labels(counted_from_0)[0].bones[:2] == (("head", "left_paw"), ("left_paw", "left_foot"))
    found = read_labels(edit_labels(labels, lambda d: d["categories"][0].pop("skeleton")))[0].bones
    assert len(found) == 4
    assert {("head", "left_paw"), ("head", "right_paw"), ("left_foot", "right_foot")} < set(found)


def normalise_keypoints(document):
    for person in document["annotations"]:
        person["keypoints"] = (np.reshape(person["keypoints"], (-1, 3)) / [64, 64, 1]).ravel().tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda d: [image.update(file_name=f"no{image['id']}.png") for image in d["images"][1:]],
            "7 of its 8.*no1.png",
        ),
        (lambda d: d["annotations"][3]["keypoints"].pop(), "15 numbers per person, but annotation 3 has 14"),
        (lambda d: d["annotations"].clear(), "no annotations"),
        (lambda d: d["images"].clear(), "no images"),
        (lambda d: [person.update(keypoints=[0] * 15) for person in d["annotations"]], "no joint is labelled"),
        (
            lambda d: [person["keypoints"].__setitem__(2, 0) for person in d["annotations"]],
            "nobody has a label for head",
        ),
        (lambda d: d["annotations"][2].update(image_id=99), "annotation 2 is not among"),
        (lambda d: d["images"][4].update(width=128), r"4.png is \(64, 64\), not \(128, 64\)"),
        (lambda d: d["images"][4].update(file_name="../labels.json"), "not images"),
        (lambda d: d["categories"][0]["skeleton"].append([1, 6]), "beyond the 5"),
        (lambda d: d["categories"][0].pop("keypoints"), "no category has keypoints"),
        (lambda d: d["categories"][0]["keypoints"].__setitem__(1, "head"), "more than one joint is named head"),
        (normalise_keypoints, "lie outside its images"),
    ],
)
def test_the_error_for_invalid_labels_gives_the_cause(change, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_labels(edit_labels(write_puppets(tmp_path)[0], change))


@pytest.mark.parametrize("target", ["gaussian", "paf"])
def test_labels_stay_on_their_joints_and_change_sides_in_a_flip(target, tmp_path):
    labels, _ = write_puppets(tmp_path, places=((150, 90),), size=(200, 160))
    augmentation = Augmentation(rotation=60, half_body=0).only(("flip", "rotation", "scale", "shift"))
    size = (32, 32) if target == "gaussian" else (192, 160)
    recipe = replace(RECIPE, augmentation=augmentation, target=target, size=size, margin=1.4)
    batch = load_dataset(labels, recipe).sampler(recipe)(np.random.default_rng(0), 60)
    flipped, errors = [], []
    for image, points in zip(batch["images"] / 255, batch["points"][:, 0], strict=True):
        red = (image[..., 0] - image[..., 1:].max(axis=-1) - 0.3).clip(0)  # the puppet's left paw
        paw = np.argwhere(red)[:, ::-1].T @ red[red > 0] / max(red.sum(), 1e-9)
        across, up = points[1] - points[2], points[0] - points[3:].mean(axis=0)
        assert across[0] * up[1] - across[1] * up[0] < 0  # it always faces us, so its left is on our right
        if ((points[1:3] > 4) & (points[1:3] < np.array(size) - 4)).all():
            flipped.append(np.linalg.norm(points[1:3] - paw, axis=1).argmin())
            errors.append(points[1 + flipped[-1]] - paw)
    assert 0.3 < np.mean(flipped) < 0.7
    assert np.abs(np.mean(errors, axis=0)).max() < 0.15
    assert np.linalg.norm(errors, axis=1).mean() < 0.5


@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_each_augmentation_changes_the_crops_and_repeats_with_its_seed(name, tmp_path):
    def with_15_joints(document):
        document["categories"][0]["keypoints"] += [f"extra{n}" for n in range(10)]
        document["annotations"][0]["keypoints"] *= 3

    labels = edit_labels(write_puppets(tmp_path, count=1)[0], with_15_joints)
    recipe = replace(RECIPE, augmentation=Augmentation(occluders=1, masking=1, half_body=1, part=1).only([name]))
    crops = load_dataset(labels, recipe).sampler(recipe)
    first, again, (plain,) = (
        crops(np.random.default_rng(1)),
        crops(np.random.default_rng(1)),
        crops.validation_batches(1),
    )
    np.testing.assert_equal(first, again)
    assert (first["images"] != plain["images"]).any(axis=(1, 2, 3)).mean() > 0.25
    assert (first["points"] == plain["points"]).all() == (name in ("colour", "occluders", "masking"))


def test_unlabelled_people_are_masked_out_of_the_loss(tmp_path):
    labels, _ = write_puppets(tmp_path, count=1, places=((30, 32), (98, 32)), size=(128, 64))
    recipe = replace(RECIPE, target="tags", size=(128, 64), margin=1.0)
    dataset = load_dataset(edit_labels(labels, lambda d: d["annotations"][1].update(iscrowd=1)), recipe)
    ((loss_mask,),) = (batch["loss_mask"] for batch in dataset.sampler(recipe).validation_batches(1))
    assert loss_mask[:, :16].all()
    assert not loss_mask[2:14, 19:31].any()


def test_the_command_writes_a_contact_sheet_and_rejects_bad_options(tmp_path):
    def run(*options):
        return CliRunner().invoke(app, ["pose2d", str(labels), *map(str, options)])

    labels, _ = write_puppets(tmp_path)
    (tmp_path / "sheet.png").write_text("mine")
    done = run("--images", tmp_path / "images", "--sheet", tmp_path / "sheet.png", "--augment", "flip,half-body")
    assert "5 joints. People: 8 labelled." in done.output
    assert np.asarray(Image.open(tmp_path / "sheet.png")).std() > 20
    assert (tmp_path / "earlier-1/sheet.png").read_text() == "mine"
    for options, message in {
        ("--size", "100x100"): "multiples of 32",
        ("--arch", "vgg"): "hrnet-w48",
        ("--augment", "blur"): "'blur'",
        ("--teacher", "x.onnx"): "for distillation",
        ("--weights", tmp_path / "absent.safetensors", "-o", tmp_path / "m.onnx"): "no such file",
        ("-o", labels): "ends in .onnx",
    }.items():
        assert isinstance(error := run(*options).exception, InputError)
        assert message in str(error)
