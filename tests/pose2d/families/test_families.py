"""`--model` and `--detector`, on toy networks whose right answers are known."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from support import toy_networks
from support.videos import write_video

import kinetrace
from kinetrace import InputError
from kinetrace.core import geometry, skeleton
from kinetrace.core.options import NetworkOptions
from kinetrace.core.skeleton import COCO_JOINTS, LIMB_JOINTS
from kinetrace.media.frame import Frame
from kinetrace.media.source import open_source
from kinetrace.models.runtimes import cuda, openvino_cpu
from kinetrace.models.runtimes.interface import InputPreprocessing
from kinetrace.pose2d import decoders, loader, matching
from kinetrace.pose2d.estimation import boxes_in, estimate_keypoints, keypoints_in
from kinetrace.pose2d.families.table import open_model
from kinetrace.pose2d.maps import maps_of
from kinetrace.pose2d.roi import BoxRoi

POINTS = toy_networks.FIGURE * 190 + (90.3, 25.6)
FRAME, BOX = Frame.from_rgb(toy_networks.draw_people([POINTS])), np.array([45, 25, 136, 215, 1.0])
NAMED = json.dumps(COCO_JOINTS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("模型 toys")


@pytest.fixture(scope="module")
def files(folder):
    return {
        "model": toy_networks.heatmaps(folder / "maps.onnx"),
        "detector": toy_networks.detector(folder / "boxes.onnx"),
    }


def alone(model, **choices):
    return loader.load_backend(NetworkOptions(model=model, detector="none", **choices))


@pytest.mark.parametrize(
    "make",
    [
        toy_networks.heatmaps,
        toy_networks.simcc,
        toy_networks.offsets,
        lambda path: toy_networks.coordinates(path, joints=NAMED),
        lambda path: toy_networks.heatmaps(path, gain=9.0, decoder="integral"),
        lambda path: toy_networks.heatmaps(path, bgr=True, colour_order="bgr", box_margin="1.1"),
        lambda path: toy_networks.heatmaps(path, shape=("n", 3, "h", "w")),
        lambda path: toy_networks.heatmaps(path, shape=(2, 3, 256, 192)),
    ],
)
def test_top_down_families_find_the_dots(tmp_path, make):
    networks = alone(make(tmp_path / "a.onnx"))
    (found,) = keypoints_in(FRAME, networks, BOX[None, :4])
    assert found.skeleton.joints == COCO_JOINTS
    assert np.abs(found.points[0] - POINTS).max() < 1
    assert np.abs((found.points[0] - POINTS).mean(axis=0)).max() < 0.15
    assert found.confidence.min() > 0.5
    if maps := maps_of(networks, FRAME, found, 0):
        peaks = decoders.dark(maps.values) @ maps.to_pixels[:, :2].T + maps.to_pixels[:, 2]
        assert np.abs(peaks - POINTS).max() < 1.2
        assert 0 <= maps.values.min() < 0.5 < maps.values.max() <= 1
    else:
        assert type(networks.model).__name__ == "Coordinates"


@pytest.mark.parametrize(
    ("make", "lean"),
    [
        (toy_networks.heatmaps, 0.5),
        (toy_networks.simcc, 0),
        (toy_networks.offsets, 0),
        (lambda path: toy_networks.coordinates(path, joints=NAMED), 0),
    ],
)
def test_a_flip_test_agrees_with_the_plain_pass(tmp_path, make, lean):
    """The toys know colours, not sides, so twins must not be swapped. MMPose's shift leans by half a crop pixel."""
    model = alone(make(tmp_path / "a.onnx"), flip_test=True).model
    model._mirror = list(range(17))
    off = model.read([BoxRoi(FRAME, BOX)])[0].points - POINTS
    assert np.abs(off.mean(axis=0) - (lean, 0)).max() < 0.15


def test_options_outrank_the_file(tmp_path, files):
    swapped = toy_networks.heatmaps(tmp_path / "a.onnx", colour_order="bgr", decoder="dark")
    errors = [
        np.abs(alone(swapped, **choices).model.read([BoxRoi(FRAME, BOX)])[0].points - POINTS).mean()
        for choices in ({}, {"colour_order": "rgb", "decoder": "argmax"}, {"colour_order": "rgb"})
    ]
    assert errors[0] > 10 > errors[1] > 0.6 > 0.2 > errors[2]


def test_someone_upside_down_is_read_upright(files):
    model, turned = alone(files["model"]).model, (319, 239) - POINTS
    frame = Frame.from_rgb(toy_networks.draw_people([turned]))
    assert abs(BoxRoi.around_keypoints(frame, turned, model.skeleton).angle) == pytest.approx(np.pi)
    assert np.abs(model.read_at(frame, turned + 3, model.skeleton).points - turned).max() < 1


def _one_row(count, columns, at, values):
    rows = np.zeros((1, count, columns))
    rows[0, at, : len(values)] = values
    return rows


# In a 64-pixel input, the 320 x 240 frame is a fifth of its size, and if centred lies 8 pixels down.
_JOINTS = np.column_stack([POINTS / 5, np.full(17, 0.9)])
_DECODED = _one_row(84, 8, 9, [20, 24, 16, 32, 0.9, 0.8]) + _one_row(84, 8, slice(10, None), [32])
WHOLE = {
    "Yolo5": [_one_row(252, 8, [3, 4], [20, 32, 16, 32, 0.9, 0.8]) + _one_row(252, 8, 7, [50, 30, 9, 9, 1, 0, 1])],
    "Yolo8": [_one_row(84, 84, 3, [20, 32, 16, 32, 0.72]).transpose(0, 2, 1)],
    "YoloPose": [_one_row(84, 56, 3, [20, 32, 16, 32, 0.72, *np.add(_JOINTS, (0, 8, 0)).ravel()]).transpose(0, 2, 1)],
    "Yolox raw": [_one_row(84, 8, 64 + 4 + 1, [0.25, 0.5, 0, np.log(2), 0.9, 0.8])],
    "Yolox decoded": [_DECODED],
    "Yolox suppressed": [[[[12, 8, 28, 40, 0.72], [40, 8, 50, 40, 0.9]]], [[0, 2]]],
    "Rtmo": [[[[12, 8, 28, 40, 0.72], [12, 9, 28, 40, 0.6]]], [[_JOINTS, _JOINTS]]],
    "Detr": [
        np.log(_one_row(5, 92, 2, [0, 0.72**0.2, 1 - 0.72**0.2]) + 1e-12),
        _one_row(5, 4, 2, [5 / 16, 0.5, 0.25, 2 / 3]),
    ],
}


@pytest.mark.parametrize("case", WHOLE)
def test_whole_picture_families_give_the_picture_s_pixels(tmp_path, case):
    toy_networks.constant(path := tmp_path / "a.onnx", (1, 3, 64, 64), *WHOLE[case])
    model = open_model(path, NetworkOptions("best"))
    assert type(model).__name__ == case.split()[0]
    np.testing.assert_allclose(model.detect(FRAME, 0.3)[:, :5], [[60, 40, 140, 200, 0.72]], atol=0.01)
    assert len(model.detect(FRAME, 0.95)) == 0
    if model.skeleton:
        Image.fromarray(FRAME.rgb()).save(tmp_path / "a.png")
        (person,) = kinetrace.capture(tmp_path / "a.png", model=path).people
        np.testing.assert_allclose(person.keypoints.points[0], POINTS, atol=0.01)


def test_a_detector_of_52_classes_is_no_pose_model(tmp_path):
    path = toy_networks.constant(tmp_path / "a.onnx", (1, 3, 64, 64), np.zeros((1, 56, 84)), task="detect")
    with pytest.raises(InputError, match="finds boxes, not joints"):
        loader.load_backend(NetworkOptions(model=path))


def _walkers(index):
    """One strolls. The other comes in at frame 11, and leaps between frames 19 and 20."""
    first = toy_networks.FIGURE * 190 + (60 + index, 25)
    return [first, toy_networks.FIGURE * 150 + (205 + 40 * (index >= 20), 60)][: 1 + (index >= 11)]


@pytest.fixture(scope="module")
def clip(folder):
    (folder / "clip").mkdir()
    for index in range(28):
        Image.fromarray(toy_networks.draw_people(_walkers(index))).save(folder / "clip" / f"{index}.png")
    return folder / "clip"


@pytest.mark.parametrize(("quality", "most_detections"), [("fast", 14), ("best", 28)])
def test_people_are_tracked_with_few_detections(clip, files, quality, most_detections, monkeypatch):
    networks, looks = loader.load_backend(NetworkOptions(quality, **files, flip_test=False)), []
    find = networks.finder.detect
    monkeypatch.setattr(networks.finder, "find", lambda frame, least: looks.append(frame.index) or find(frame, least))
    people = estimate_keypoints(open_source(clip, fps=30), networks).keypoints
    assert [person.frames.tolist() for person in people] == [list(range(28)), list(range(11, 28))]
    for n, person in enumerate(people):
        errors = np.abs(person.points - [_walkers(index)[n] for index in person.frames])
        assert np.median(errors) < 0.3
        assert errors.max() < 3
    assert len(looks) == len(set(looks)) <= most_detections


def test_boxes_read_in_parts_give_the_same_people(clip, files):
    networks = loader.load_backend(NetworkOptions("fast", str(files["model"]), str(files["detector"])))
    people = estimate_keypoints(open_source(clip, fps=30), networks, part_s=0.25).keypoints
    assert [person.frames.tolist() for person in people] == [list(range(28)), list(range(11, 28))]


def test_a_command_takes_both_and_writes_every_format(files, command, tmp_path):
    video = write_video(tmp_path / "a.mp4", [toy_networks.draw_people(_walkers(0), radius=6)] * 12)
    formats = "csv,report,overlay,trc,bvh,coco,openpose"
    done = command(
        "run", video, "-o", tmp_path, "--model", files["model"], "--detector", files["detector"], "--export", formats
    )
    assert done.returncode == 0
    assert "maps.onnx has no toes" in done.stdout
    capture = kinetrace.load(tmp_path)
    assert np.median(np.abs(capture.people[0].keypoints.points - _walkers(0)[0])) < 1.5
    assert np.isfinite(capture.people[0].angles["left_knee_flexion"]).all()
    assert {"maps.onnx", "boxes.onnx"} <= set(capture.models)
    assert (tmp_path / "keypoints2d.csv").read_text().split("\n")[0].count("_conf") == 17


def test_other_joints_give_2d_results_and_say_what_is_missing(clip, walking_clip, files, tmp_path):
    names = [f"dot_{n}" for n in range(17)]
    model = toy_networks.heatmaps(tmp_path / "dots.onnx", joints=json.dumps(names), bones='[["dot_5", "dot_6"]]')
    capture = kinetrace.capture(clip, fps=30, end=0.35, model=model, detector=files["detector"])
    (person,) = capture.people
    assert person.keypoints.skeleton.bones == (("dot_5", "dot_6"),)
    assert np.abs(person.keypoints.points[0] - _walkers(0)[0]).max() < 1
    assert not person.motion.states.any()
    assert any("no 3D joints, angles or measures" in note for note in capture.notes)
    capture.export(tmp_path, ["csv", "report", "overlay", "bvh", "mot"])
    assert "dot_16_x_px" in (tmp_path / "keypoints2d.csv").read_text()
    assert not [*tmp_path.glob("*.bvh"), *tmp_path.glob("*.mot")]
    (tmp_path / "b.mp4").write_bytes(walking_clip.read_bytes())
    with pytest.raises(InputError, match="lacks the limbs' joints"):
        kinetrace.fuse([walking_clip, tmp_path / "b.mp4"], model=model, detector=files["detector"])


def test_with_no_detector_blazepose_aims_the_model(walking_clip, tmp_path):
    """This model puts every joint in the middle of its crop."""
    maps = np.zeros((1, 26, 64, 48))
    maps[..., 32, 24] = 0.9
    model = toy_networks.constant(tmp_path / "a.onnx", (1, 3, 256, 192), maps)
    networks, source = loader.load_backend(NetworkOptions("fast", model)), open_source(walking_clip, end=0.4)
    (person,), (aiming,) = (
        estimate_keypoints(source, one, part_s=0.2).keypoints for one in (networks, networks.finder)
    )
    assert person.skeleton.joints == skeleton.HALPE_JOINTS
    assert person.frames.tolist() == aiming.frames.tolist()
    middles = [geometry.box_around_keypoints(points).reshape(2, 2).mean(axis=0) for points in aiming.points]
    assert np.abs(person.points[:, 0] - middles).max() < 2


def test_blazepose_reads_a_detector_s_box_and_has_maps(walking, tmp_path):
    frame, plain = Frame.from_rgb(walking[10]), loader.load_backend(NetworkOptions("fast", detector="blazepose"))
    (box,) = boxes_in(frame, plain)
    decoy = [5, 5, 40, 50, 0.9]
    detector = toy_networks.constant(tmp_path / "a.onnx", (1, 3, 360, 360), [[box, decoy]])
    Image.fromarray(walking[10]).save(tmp_path / "a.png")
    (boxed,), (tiled,) = (
        kinetrace.capture(tmp_path / "a.png", quality="fast", detector=name).people for name in (detector, "blazepose")
    )
    limbs = boxed.keypoints.skeleton.indices(LIMB_JOINTS)
    assert np.median(np.abs(boxed.keypoints.points - tiled.keypoints.points)[0, limbs]) < 2
    maps = maps_of(plain, frame, tiled.keypoints, 0)
    peaks = decoders.dark(maps.values) @ maps.to_pixels[:, :2].T + maps.to_pixels[:, 2]
    assert np.abs(np.median((peaks - tiled.keypoints.points[0])[limbs], axis=0)).max() < 1  # half a cell is 2
    assert maps_of(plain, frame, replace(tiled.keypoints, points=tiled.keypoints.points * np.nan), 0) is None


def test_a_crop_has_the_bytes_of_opencv_s_warp_by_three_points(files):
    """As rtmlib cuts it."""
    rng, model = np.random.default_rng(0), alone(files["model"]).model
    picture = rng.integers(0, 255, (240, 320, 3), np.uint8)
    for box in rng.uniform(0, 40, (10, 4)) + np.array([0, 0, 250, 150]):
        (x, y), reach = (box[:2] + box[2:]) / 2, (box[2] - box[0]) * 1.25 / 2
        x, y, top = np.float32([x, y, y - reach])
        points = np.float32([[x, y], [x, top], [x - (y - top), top]])
        to_crop = cv2.getAffineTransform(points, np.float32([[96, 128], [96, 32], [0, 32]]))
        crop = model.crop(BoxRoi(Frame.from_rgb(picture), box))
        np.testing.assert_array_equal(crop, cv2.warpAffine(picture, to_crop, toy_networks.CROP))


def test_a_part_of_a_frame_stays_where_it_was():
    picture = np.random.default_rng(0).integers(0, 255, (60, 80, 3), np.uint8)
    expected = np.full_like(picture, 127)
    expected[:30, 20:51] = picture[:30, 20:51]
    np.testing.assert_array_equal(
        Frame.from_rgb(picture).keep_region(np.array([20, -9]), np.array([50.5, 30])).rgb(), expected
    )


def test_boxes_pair_only_when_it_is_plain():
    first = np.array([[0, 0, 40, 100], [200, 0, 240, 100], [210, 0, 250, 100], [400, 0, 440, 100]])
    second = np.array([[205, 0, 245, 100], [5, 0, 45, 100], [480, 0, 520, 100]])
    assert matching.match_boxes(first, second, 0.2) == [(0, 1)]


def test_whole_body_joints_mirror_as_the_data_set_s_do():
    mirror = skeleton.skeleton_from_joints(skeleton.WHOLE_BODY_JOINTS).mirror
    assert [mirror[joint] for joint in (17, 23, 31, 40, 59, 63, 78, 88, 91, 111)] == [
        20,
        39,
        31,
        49,
        68,
        70,
        82,
        90,
        112,
        132,
    ]


def test_what_cannot_be_used_is_refused_in_words(tmp_path, files):
    unknown = toy_networks.constant(tmp_path / "a.onnx", (1, 3, 224, 224), np.zeros((1, 1000)))
    (tmp_path / "b.onnx").write_text("<html>not found</html>")
    for choices, words in (
        ({"model": unknown}, r"(?s)input \(1, 3, 224, 224\).*output0 \(1, 1000\).*YOLOX.*RTMPose.*HRNet"),
        ({"detector": str(tmp_path / "b.onnx")}, "b.onnx: this is no ONNX network"),
        ({"model": "models/typo.onnx"}, "no such model or file.*rtmpose-m"),
        ({"model": str(tmp_path)}, "it holds no model.onnx"),
        ({"model": files["detector"]}, "Give it as --detector"),
        ({"detector": files["model"]}, "Give it as --model"),
        ({"decoder": "dark"}, "--decoder is for.*BlazePose"),
        ({"detector": "none"}, "top-down"),
        ({"model": "blazepose-heavy"}, "--quality"),
        (
            {"model": toy_networks.heatmaps(tmp_path / "c.onnx", joints='["a", "b"]')},
            "kinetrace.joints must be a list of 17",
        ),
        ({"model": toy_networks.heatmaps(tmp_path / "d.onnx", std="[0, 1, 1]")}, "kinetrace.std must be like"),
        ({"model": toy_networks.heatmaps(tmp_path / "e.onnx", bones='[["nose", "tail"]]')}, "kinetrace.bones"),
    ):
        with pytest.raises(InputError, match=words):
            loader.load_backend(NetworkOptions(**choices))


@pytest.mark.parametrize("claims_cuda", [False, True])
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_without_a_gpu_is_an_error(files, monkeypatch, claims_cuda):
    """The build for CUDA lists its provider on any machine, and then quietly starts on the CPU."""
    ort = cuda.import_onnxruntime("CPUExecutionProvider")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(ort, "get_available_providers", lambda: [cuda.CUDA_PROVIDER] * claims_cuda)
    with pytest.raises(InputError, match=r'device="cuda".*Otherwise pass `device="cpu"`'):
        loader.load_backend(NetworkOptions(**files, device="cuda"))


@pytest.mark.parametrize("batch", ["n", 2])
def test_both_runtimes_give_the_same(tmp_path, batch):
    toy_networks.heatmaps(path := tmp_path / "a.onnx", shape=(batch, 3, 32, 24), decoder="dark")
    pixels = InputPreprocessing((24, 32), (120, 110, 100), (60, 55, 50), bgr=True)
    crops = np.random.default_rng(0).integers(0, 255, (35, 32, 24, 3), np.uint8)
    network = openvino_cpu.OpenVinoNetwork(
        path, ("heatmaps",), exact=True, preprocessing=pixels, batch=1 if batch == "n" else batch
    )
    (theirs,) = cuda.CudaNetwork(path, ("heatmaps",), pixels, provider="CPUExecutionProvider")(crops)
    assert theirs.shape == (35, 17, 8, 6)
    np.testing.assert_allclose(network(crops)[0], theirs, atol=1e-4)
    assert network.metadata == {"kinetrace.decoder": "dark"}
