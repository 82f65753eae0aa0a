"""What goes into 2D training: labels and their checks, augmented crops, weights, and a teacher.

What a distillation's checkpoint knows of its videos.
"""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from support.puppets import write_puppets
from typer.testing import CliRunner

import kinetrace
from kinetrace import InputError, ModelError
from kinetrace.cli.train import app
from kinetrace.core.skeleton import BLAZEPOSE, LIMB_JOINTS, Skeleton
from kinetrace.evaluate.joints import canonical_joint_names
from kinetrace.train.pose2d.dataset import load_dataset
from kinetrace.train.pose2d.distillation import hash_teacher_inputs, pseudo_label
from kinetrace.train.pose2d.labels import read_labels
from kinetrace.train.pose2d.model import NETWORKS, PoseNetwork
from kinetrace.train.pose2d.recipe import AUGMENTATIONS, Augmentation, Recipe, Sources, named

RECIPE = replace(named(), size=(64, 64), holdout=0)


def edited(labels, change):
    document = json.loads(labels.read_bytes())
    change(document)
    labels.write_text(json.dumps(document))
    return labels


@pytest.mark.parametrize(
    ("names", "ours"),
    [
        ("LKnee RKnee Nose", "left_knee right_knee nose"),
        ("leftEye rightEye lear rear", "left_eye right_eye left_ear right_ear"),
        ("paw.L paw.R fl_hoof fr_hoof tail", "left_paw right_paw left_f_hoof right_f_hoof tail"),
        ("front-left-leg front-right-leg lip", "left_front_leg right_front_leg lip"),
        ("1 2", "joint_1 joint_2"),
    ],
)
def test_sides_are_found_however_they_are_written(names, ours):
    assert canonical_joint_names(names.split()) == tuple(ours.split())


def test_labels_define_the_skeleton_and_bones_that_are_left_out_are_found(tmp_path):
    labels, points = write_puppets(tmp_path)
    skeleton, scenes = read_labels(tmp_path)
    assert skeleton.joints == ("head", "left_paw", "right_paw", "left_foot", "right_foot")
    np.testing.assert_allclose([scene.points for scene in scenes], points)
    counted_from_0 = edited(labels, lambda d: d["categories"][0].update(skeleton=[[0, 1], [1, 3], [2, 4], [1, 2]]))
    assert read_labels(counted_from_0)[0].bones[:2] == (("head", "left_paw"), ("left_paw", "left_foot"))
    found = read_labels(edited(labels, lambda d: d["categories"][0].pop("skeleton")))[0].bones
    assert len(found) == 4
    assert {("head", "left_paw"), ("head", "right_paw"), ("left_foot", "right_foot")} < set(found)


def in_shares(document):
    for person in document["annotations"]:
        person["keypoints"] = (np.reshape(person["keypoints"], (-1, 3)) / [64, 64, 1]).ravel().tolist()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda d: [image.update(file_name=f"no{image['id']}.png") for image in d["images"][1:]],
            "7 of its 8.*no1.png",
        ),
        (lambda d: d["annotations"][3]["keypoints"].pop(), "15 numbers a person, but annotation 3 has 14"),
        (lambda d: d["annotations"].clear(), "no annotations"),
        (lambda d: d["images"].clear(), "no images"),
        (lambda d: [own.update(keypoints=[0] * 15) for own in d["annotations"]], "no joint is labelled"),
        (lambda d: [own["keypoints"].__setitem__(2, 0) for own in d["annotations"]], "nobody has a label for head"),
        (lambda d: d["annotations"][2].update(image_id=99), "annotation 2 is not among"),
        (lambda d: d["images"][4].update(width=128), r"4.png is \(64, 64\), not \(128, 64\)"),
        (lambda d: d["images"][4].update(file_name="../labels.json"), "not pictures"),
        (lambda d: d["categories"][0]["skeleton"].append([1, 6]), "beyond the 5"),
        (lambda d: d["categories"][0].pop("keypoints"), "no category has keypoints"),
        (lambda d: d["categories"][0]["keypoints"].__setitem__(1, "head"), "more than one joint is named head"),
        (in_shares, "do not lie on its pictures"),
    ],
)
def test_faulty_labels_are_named(change, words, tmp_path):
    with pytest.raises(InputError, match=words):
        read_labels(edited(write_puppets(tmp_path)[0], change))


@pytest.mark.parametrize("target", ["gaussian", "paf"])
def test_labels_stay_on_their_joints_and_change_sides_in_a_flip(target, tmp_path):
    labels, _ = write_puppets(tmp_path, places=((150, 90),), size=(200, 160))
    how = Augmentation(rotation=60, half_body=0).only(("flip", "rotation", "scale", "shift"))
    size = (32, 32) if target == "gaussian" else (192, 160)
    recipe = replace(RECIPE, augmentation=how, target=target, size=size, margin=1.4)
    batch = load_dataset(labels, recipe).sampler(recipe)(np.random.default_rng(0), 60)
    flipped, off = [], []
    for picture, points in zip(batch["pictures"] / 255, batch["points"][:, 0], strict=True):
        red = (picture[..., 0] - picture[..., 1:].max(axis=-1) - 0.3).clip(0)  # the puppet's left paw
        paw = np.argwhere(red)[:, ::-1].T @ red[red > 0] / max(red.sum(), 1e-9)
        across, up = points[1] - points[2], points[0] - points[3:].mean(axis=0)
        assert across[0] * up[1] - across[1] * up[0] < 0  # it always faces us, so its left is on our right
        if ((points[1:3] > 4) & (points[1:3] < np.array(size) - 4)).all():
            flipped.append(np.linalg.norm(points[1:3] - paw, axis=1).argmin())
            off.append(points[1 + flipped[-1]] - paw)
    assert 0.3 < np.mean(flipped) < 0.7
    assert np.abs(np.mean(off, axis=0)).max() < 0.15
    assert np.linalg.norm(off, axis=1).mean() < 0.5


@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_each_augmentation_changes_the_crops_and_repeats_with_its_seed(name, tmp_path):
    def with_15_joints(document):
        document["categories"][0]["keypoints"] += [f"extra{n}" for n in range(10)]
        document["annotations"][0]["keypoints"] *= 3

    labels = edited(write_puppets(tmp_path, count=1)[0], with_15_joints)
    recipe = replace(RECIPE, augmentation=Augmentation(occluders=1, masking=1, half_body=1, part=1).only([name]))
    crops = load_dataset(labels, recipe).sampler(recipe)
    first, again, (plain,) = (
        crops(np.random.default_rng(1)),
        crops(np.random.default_rng(1)),
        crops.validation_batches(1),
    )
    np.testing.assert_equal(first, again)
    assert (first["pictures"] != plain["pictures"]).any(axis=(1, 2, 3)).mean() > 0.25
    assert (first["points"] == plain["points"]).all() == (name in ("colour", "occluders", "masking"))


def test_people_with_no_labels_are_not_taught_as_background(tmp_path):
    labels, _ = write_puppets(tmp_path, count=1, places=((30, 32), (98, 32)), size=(128, 64))
    recipe = replace(RECIPE, target="tags", size=(128, 64), margin=1.0)
    material = load_dataset(edited(labels, lambda d: d["annotations"][1].update(iscrowd=1)), recipe)
    ((counted,),) = (batch["counted"] for batch in material.sampler(recipe).validation_batches(1))
    assert counted[:, :16].all()
    assert not counted[2:14, 19:31].any()


def test_the_command_writes_a_sheet_and_refuses_what_it_cannot_use(tmp_path):
    def run(*options):
        return CliRunner().invoke(app, ["pose2d", str(labels), *map(str, options)])

    labels, _ = write_puppets(tmp_path)
    done = run("--images", tmp_path / "images", "--sheet", tmp_path / "sheet.png", "--augment", "flip,half-body")
    assert "5 joints. People: 8 labelled." in done.output
    assert np.asarray(Image.open(tmp_path / "sheet.png")).std() > 20
    for options, words in {
        ("--size", "100x100"): "multiples of 32",
        ("--arch", "vgg"): "hrnet-w48",
        ("--augment", "blur"): "'blur'",
        ("--teacher", "x.onnx"): "for --distill",
        ("--weights", tmp_path / "absent.safetensors", "-o", tmp_path / "m.onnx"): "no such file",
        ("-o", labels): "ends in .onnx",
    }.items():
        assert isinstance(error := run(*options).exception, InputError)
        assert words in str(error)


@pytest.mark.parametrize(
    ("arch", "millions"),
    [("simplebaseline-50", 34.0), ("simplebaseline-152", 68.6), ("hrnet-w32", 28.5), ("hrnet-w48", 63.6)],
)
def test_published_networks_have_the_papers_numbers_of_parameters(arch, millions):
    recipe = named(arch, published=True)
    with torch.device("meta"):
        network = NETWORKS[recipe.family](recipe, 17)
    assert sum(p.numel() for p in network.parameters()) / 1e6 == pytest.approx(millions, abs=0.05)


def test_pretrained_weights_are_loaded_whole_or_refused(tmp_path, monkeypatch):
    recipe, file = Recipe("simplebaseline", (1, 1, 1, 1), 4, (4, 4, 4), frozen=("conv1",)), tmp_path / "w.safetensors"
    theirs = {
        name: value.contiguous() for name, value in PoseNetwork(BLAZEPOSE, recipe).stages.backbone.state_dict().items()
    }
    save_file(theirs | {"fc.bias": torch.zeros(9)}, file)
    ours = PoseNetwork(BLAZEPOSE, replace(recipe, weights=str(file))).stages.backbone
    torch.testing.assert_close(dict(ours.state_dict()), theirs)
    assert [ours.conv1.weight.requires_grad, ours.bn1.weight.requires_grad] == [False, True]
    with pytest.raises(InputError, match="another network"):
        PoseNetwork(BLAZEPOSE, replace(recipe, weights=str(file), depth=(1, 1, 1, 2)))

    def offline(*_):
        raise OSError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(ModelError, match="--weights none"):
        PoseNetwork(BLAZEPOSE, replace(recipe, weights="timm/absent.in1k"))


def test_a_teacher_labels_video_on_the_joints_that_it_shares(walking_clip, tmp_path):
    labels, skeleton = write_puppets(tmp_path)[0], Skeleton((*LIMB_JOINTS, "tail"))
    _, scenes = pseudo_label(Sources(labels, videos=[walking_clip]), skeleton, RECIPE, lambda *_: None)
    keypoints, scale = kinetrace.capture(walking_clip).people[0].keypoints, scenes[0].roi[2:] / (360, 240)
    assert len(scenes) == len(keypoints.frames)
    assert scale.max() < 1
    true = keypoints.points[0, BLAZEPOSE.indices(LIMB_JOINTS)]
    np.testing.assert_allclose((scenes[0].points[0, :12] + 0.5) / scale, true, atol=0.01)
    assert scenes[0].weights[0, :12].mean() > 0.5
    assert scenes[0].weights[0, 12] == 0
    with pytest.raises(InputError, match="BlazePose has no head, left_paw"):
        load_dataset(Sources(labels, videos=[walking_clip]), RECIPE)


def test_a_video_counts_by_what_it_holds_and_not_by_its_name(sample, tmp_path):
    def teaching(name, contents):
        (tmp_path / name).write_bytes(contents)
        return hash_teacher_inputs(Sources(videos=[tmp_path / name]))

    assert teaching("a.mp4", b"one") == teaching("b.mp4", b"one") != teaching("a.mp4", b"other")
