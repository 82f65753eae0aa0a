"""The workflow of docs/guides/researchers.md, in a folder whose name has a space, an accent and CJK characters."""

import json
import shutil
import socket
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from support import toy_networks
from support.media.videos import write_video
from support.training.lifter_recipes import write_walks
from support.training.puppets import write_puppets
from typer.testing import CliRunner

import kinetrace
from kinetrace import train
from kinetrace.cli.main import app
from kinetrace.core.custom_stages import OwnLifter
from kinetrace.pipeline import networks


@pytest.fixture
def home(tmp_path):
    (folder := tmp_path / "étude 研究 [1]").mkdir()
    return folder


def kinetrace_command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def run_eval(*arguments):
    """Runs `kinetrace eval`, and checks that the result lists its joints and describes each metric."""
    result = json.loads(kinetrace_command("eval", *arguments, "--json"))
    assert result["joints"] and set(result["metrics"]) == set(result["methods"])
    return result


def test_copied_weights_serve_a_node_with_no_network_and_saved_keypoints_need_none(home, walking_clip, monkeypatch):
    kinetrace_command("models", "fetch", "-o", home / "weights")
    monkeypatch.setenv("KINETRACE_MODELS", str(home / "weights"))
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: home / "empty cache")
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a connection was opened"))
    monkeypatch.setattr("subprocess.Popen.__init__", lambda *_, **__: pytest.fail("a download was started"))
    monkeypatch.setattr(networks, "_loaded_backends", {})
    clip = shutil.copy(walking_clip, home / "走る é.mp4")
    kinetrace_command("run", clip, "--export", "csv", "-o", home / "video")
    assert (home / "empty cache" / "compiled").is_dir()

    kinetrace_command("run", home / "video" / "keypoints2d.csv", "--export", "csv", "-o", home / "saved")
    first, again = (kinetrace.load(home / name).people[0].angles["left_knee_flexion"] for name in ("video", "saved"))
    assert np.nanmedian(abs(first - again)) < 3


def test_a_detector_and_a_model_from_the_user_are_used_and_evaluated(home):
    people = toy_networks.FIGURE * 160 + np.array([[[80, 30]], [[240, 40]]])
    (home / "images").mkdir()
    Image.fromarray(toy_networks.draw_people(people)).save(home / "images" / "人 1.png")
    labels = [
        {"id": n, "image_id": 1, "category_id": 1, "bbox": [*points.min(axis=0), *np.ptp(points, axis=0)]}
        | {"keypoints": np.column_stack([points, np.full(17, 2)]).ravel().tolist(), "num_keypoints": 17, "area": 9500}
        for n, points in enumerate(people, start=1)
    ]
    image = {"id": 1, "file_name": "人 1.png", "width": 320, "height": 240}
    category = {"id": 1, "name": "person", "keypoints": toy_networks.COCO_JOINTS}
    (home / "ré.json").write_text(json.dumps({"images": [image], "annotations": labels, "categories": [category]}))
    data = ("2d", home / "ré.json", "--set", "coco")
    model = ("--images", home / "images", "--model", toy_networks.heatmaps(home / "模型.onnx"))
    detector = ("--detector", toy_networks.detector(home / "détecteur.onnx"))

    detected, with_true_boxes = run_eval(*data, *model, *detector), run_eval(*data, *model, "--true-boxes")
    assert detected["metrics"]["ap"] == with_true_boxes["metrics"]["ap"] == pytest.approx(100)
    assert "labelled box" in " ".join(with_true_boxes["ground_truth"]) and "labelled box" not in " ".join(
        detected["ground_truth"]
    )
    kinetrace_command("run", home / "images" / "人 1.png", *model[2:], *detector, "-o", home / "out" / "人 1")
    assert run_eval(*data, home / "out")["metrics"]["pck_box"] == 100


def test_a_2d_model_is_trained_and_run(home):
    labels, model = write_puppets(home, count=4)[0], home / "modèle 二.onnx"
    small = ("--arch", "cpm", "--size", "32x32", "--batch", "2", "--steps", "2", "--seed", "1")
    assert "after 2 steps" in kinetrace_command(
        "train", "pose2d", labels, *small, "--sheet", home / "é.png", "-o", model
    )
    result = run_eval("2d", labels, "--set", "coco", "--images", home / "images", "--model", model, "--true-boxes")
    assert len(result["joints"]) == 5 and (home / "é.png").exists()


class CustomLifter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.head = torch.nn.Conv1d(34, 64, 27), torch.nn.Conv1d(64, 51, 1)

    def forward(self, points):
        rows = 5 * (points - points[:, :, :1]).flatten(2).transpose(1, 2)
        return 0.1 * self.head(self.hidden(rows).relu()).transpose(1, 2).unflatten(2, (17, 3))


def test_a_new_lifter_is_trained_resumed_and_evaluated_against_the_baseline(home, monkeypatch):
    mocap, lifter_path, networks, steps = write_walks(home), home / "mon 模型.onnx", [], []
    recipe = replace(train.lifter_recipe("temporal27"), batch=16, schedule=train.Schedule(60, None, 0.01, seed=3))
    monkeypatch.setattr("kinetrace.train.trainer._CHECKPOINT_INTERVAL_S", 0)

    def train_once(progress):
        train.train_lifter(
            mocap,
            lifter_path,
            recipe,
            network=lambda: networks.append(CustomLifter()) or networks[-1],
            progress=progress,
        )

    def interrupt(stage, completed, total):
        if stage == "Training" and completed == 35:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_once(interrupt)
    train_once(lambda stage, completed, _: stage == "Training" and steps.append(completed))
    with monkeypatch.context() as patch:
        patch.setattr("kinetrace.train.lifters.training.write_lifter", lambda *_: None)
        train_once(lambda *_: None)
    assert steps[0] == 30
    torch.testing.assert_close(networks[1].state_dict(), networks[2].state_dict(), rtol=0, atol=0)

    custom, baseline = (run_eval("3d", mocap, "--split", "val", *lifter) for lifter in (("--lifter", lifter_path), ()))
    assert custom["joints"] == baseline["joints"] and "true 2D" in custom["ground_truth"][0]
    assert custom["metrics"]["mpjpe_mm"] < 150 and {"pa_mpjpe_mm", "joint_angle_deg"} <= set(baseline["metrics"])

    layout = {"rate": 30, "behind": 13, "ahead": 13}
    train.export_lifter(networks[2], home / "exporté.onnx", **layout)
    for lifter in (
        home / "exporté.onnx",
        OwnLifter(lambda x: networks[2](torch.from_numpy(x)).detach().numpy(), **layout),
    ):
        again = kinetrace.evaluate_3d(mocap, split="val", lifter=lifter).metrics["mpjpe_mm"]
        assert again == pytest.approx(custom["metrics"]["mpjpe_mm"], abs=0.5)


def test_a_batch_names_its_truncated_files_and_continues(home, walking, command):
    (home / "in").mkdir()
    indexed_first = write_video(home / "in" / "coupé 半.mp4", walking, container={"movflags": "faststart"})
    indexed_last = write_video(home / "in" / "cassé 壊.mp4", walking)
    write_video(home / "in" / "entier 全.mp4", walking[:10])
    for clip in (indexed_first, indexed_last):
        clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 2 // 3])

    completed = command("run", home / "in", "-o", home / "résultats 果", "--workers", 1)
    assert completed.returncode == 1 and "cassé 壊.mp4" in completed.stderr.partition("1 of 3 inputs failed")[2]
    truncated, complete = (kinetrace.load(home / "résultats 果" / name) for name in ("coupé 半", "entier 全"))
    assert 0 < len(truncated.views[0].frames) < len(walking) and len(complete.people) == 1
    assert truncated.notes[0] not in complete.notes and truncated.notes[0] in completed.stdout
    assert "coupé 半.mp4" in (home / "résultats 果" / "summary.csv").read_text("utf-8-sig")
