"""A 3D dataset as 2D labels, on a TotalCapture whose videos show the true joints as coloured dots."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image
from support import toy_networks
from support.formats.imu import format_vectors
from support.media.videos import write_video

import kinetrace
from kinetrace.core.skeleton import COCO_JOINTS, H36M, SIDES
from kinetrace.evaluate import imu_ablation, sets3d
from kinetrace.evaluate.imu_ablation import run_ablation
from kinetrace.evaluate.sets3d import totalcapture
from kinetrace.train.pose2d.labels import read_labels

FRAMES, FOCAL, DISTANCE_M = 4, 500, 5
LIMBS = {"Arm": "shoulder", "ForeArm": "elbow", "Hand": "wrist", "UpLeg": "hip", "Leg": "knee", "Foot": "ankle"}
JOINTS = {side.title() + bone: f"{side}_{joint}" for side in SIDES for bone, joint in LIMBS.items()}
JOINTS |= dict.fromkeys(("Spine2", "Neck", "Head"), "nose")


def pixels_at(frame):
    return toy_networks.walkers(3 * frame)[0]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("totalcapture"), ["\t".join(JOINTS)]
    for frame in range(FRAMES):
        points = pixels_at(frame)[[COCO_JOINTS.index(joint) for joint in JOINTS.values()]]
        metres = np.column_stack([(points - [159.5, 119.5]) * [1, -1] * DISTANCE_M / FOCAL, np.zeros(len(points))])
        rows.append("\t".join(format_vectors(metres / 0.0254, " ")))
    camera = f"0 239 0 319\n{FOCAL} {FOCAL} 159.5 119.5\n0\n1 0 0\n0 -1 0\n0 0 -1\n0 0 {DISTANCE_M}\n"
    (folder / "calibration.cal").write_text("8 1\n" + camera * 8)
    images = [toy_networks.draw_people([pixels_at(frame)]) for frame in range(FRAMES)]
    for subject, take in (("S1", "acting3"), ("S1", "rom1"), ("S4", "rom3")):
        (take_folder := folder / subject / take).mkdir(parents=True)
        (take_folder / totalcapture.TRUTH_FILE).write_text("\n".join(rows) + "\n")
        for number in totalcapture.CAMERAS:
            write_video(take_folder / f"cam{number}.mp4", images, 60)
    return folder


def test_totalcaptures_splits_are_the_published_ones(dataset):
    for split, take in (("train", "s1_rom1"), ("test", "s1_acting3")):
        assert [sequence.name for sequence in sets3d.read_set(dataset, split)] == [f"{take}.cam{n}" for n in "1357"]


@pytest.mark.parametrize("true_boxes", [True, False])
def test_a_model_is_scored_against_the_projected_joints(dataset, tmp_path, true_boxes):
    detector = None if true_boxes else toy_networks.detector(tmp_path / "detector.onnx")
    model = toy_networks.heatmaps(tmp_path / "model.onnx")
    result = kinetrace.evaluate_2d(dataset, model=model, detector=detector, true_boxes=true_boxes)
    assert result.size["pictures"] == 4 * FRAMES and len(result.joints) == 12
    assert result.metrics["error_px"] < 1.5 and ("box_ap" in result.metrics) != true_boxes
    assert "model.onnx" in result.networks and result.frames_per_second > 0


def test_training_samples_have_each_label_on_its_joint(dataset):
    skeleton, samples = read_labels(dataset, max_frames=6)
    assert skeleton.joints == H36M.joints and len(samples) == 6
    for sample in samples:
        column, row = np.round(sample.points[0, H36M.index("left_wrist")]).astype(int)
        colour = np.asarray(Image.open(io.BytesIO(sample.image)))[row, column]
        assert np.abs(colour - toy_networks.COLOURS[COCO_JOINTS.index("left_wrist")]).max() < 40


def test_a_missing_video_is_named(dataset, tmp_path):
    (take := tmp_path / "S1" / "acting3").mkdir(parents=True)
    (take / totalcapture.TRUTH_FILE).write_bytes((dataset / "S1" / "rom1" / totalcapture.TRUTH_FILE).read_bytes())
    (tmp_path / "calibration.cal").write_bytes((dataset / "calibration.cal").read_bytes())
    with pytest.raises(kinetrace.InputError, match=r"no video of s1_acting3\.cam1"):
        kinetrace.evaluate_2d(tmp_path)
    (take / "s1_acting3.sensors").touch()
    with pytest.raises(kinetrace.InputError, match="`model` cannot be used with simulated cameras"):
        run_ablation(tmp_path, model="hrnet.onnx")


def test_the_ablation_tracks_the_videos_with_the_chosen_model(dataset, tmp_path):
    folder = shutil.copytree(dataset, tmp_path / "copy")
    for take in ("s1_acting3", "s1_rom1", "s4_rom3"):
        (folder / f"{take}.sensors").touch()
    networks = {
        "model": toy_networks.heatmaps(tmp_path / "model.onnx"),
        "detector": toy_networks.detector(tmp_path / "boxes.onnx"),
    }
    seen = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(imu_ablation, "_read_limb_sensors", lambda take: [])
        patch.setattr(imu_ablation, "_score_scene", lambda _, scene, videos, options: seen.append((scene, options)))
        result = run_ablation(folder, cameras=[2], **networks)
    ((scene, options),) = seen
    assert [view.tracks[0].skeleton.joints for view in scene.views] == [COCO_JOINTS] * 2
    assert options.model == str(networks["model"]) and list(result.networks) == ["boxes.onnx", "model.onnx"]
