"""Writes small versions of the files that the manual's examples name, from the demo's clip and from simulation."""

import json
import shutil
from dataclasses import replace
from functools import cache, partial

import numpy as np
from PIL import Image
from support import toy_networks
from support.dances import dance, squats, write_joints
from support.formats.datasets3d import crossing_motion, write_videopose
from support.imu_recordings import simulate_sensors, twisting_motion, write_sensors
from support.media.depth_images import render_depth, write_depth
from support.media.videos import write_video
from support.printed_boards import camera_at, charuco_print, checker_print, render_board, waved_board
from support.rigs import STATURE, cameras_around, wandering, write_view
from support.training.lifter_recipes import write_walks
from support.training.puppets import write_puppets
from support.walkers import walk_over_ground, walking

import kinetrace
from benchmarks.animation.characters import CHARACTERS
from kinetrace.core.camera import Camera
from kinetrace.core.sensors import SEGMENTS
from kinetrace.core.skeleton import BODY
from kinetrace.evaluate import cmu
from kinetrace.formats.calibration import write_calibration
from kinetrace.media.source import open_source
from kinetrace.models.catalog import SAMPLE_VIDEO
from kinetrace.models.store import fetch

# The demo's clip has one camera. So each video of a multi-camera example is replaced by a simulated keypoint file.
VIEWS = ("left", "front", "right")
STAND_INS = {f"{view}.mp4": f"{view}.csv" for view in VIEWS}
_TIMES = np.arange(150) / 30


@cache
def _walking_images():
    """Just over a second of the walker alone."""
    frames = open_source(*fetch([SAMPLE_VIDEO])).frames()
    return [frame.rgb((884, 496))[256:, 160:520].copy() for frame in frames if 112 <= frame.index < 150]


def _write_clips(folder):
    for name, rate in (("clip", 30), ("teacher", 30), ("pupil", 24)):
        write_video(folder / f"{name}.mp4", _walking_images(), rate)


def _write_character(folder):
    (folder / "hero.glb").write_bytes(CHARACTERS["Unreal, tall, A-pose"].build().to_bytes())


def _write_photo(folder):
    Image.fromarray(_walking_images()[10]).save(folder / "photo.jpg")


def _write_depth(folder):
    """Of a simulated walker, with the size and length of the clip."""
    camera = replace(Camera.assume((360, 240), 360), translation=np.array([0, 0.9, 3.6]))
    bodies = walking((0, 0), -np.pi / 2, speed=0.3)(_TIMES[: len(_walking_images())])
    write_depth(folder / "depth", [render_depth(camera, [body], 360) for body in bodies])


def _write_archive(folder):
    (folder / "archive").mkdir()
    for name, images in (("monday", _walking_images()), ("tuesday", _walking_images()[::-1])):
        write_video(folder / "archive" / f"{name}.mp4", images)


def _write_rig_recordings(folder):
    """For one rig: a recording with IMUs, one to calibrate from, and two trials with unsynchronised cameras."""
    cameras = dict(zip(VIEWS, cameras_around(len(VIEWS)), strict=True))
    write_calibration(folder / "rig.toml", cameras, [0.0] * len(cameras))
    for index, (name, camera) in enumerate(cameras.items()):
        write_view(folder / f"{name}.csv", camera, motion=lambda times: twisting_motion(times).positions)
        write_view(folder / "calibration" / f"{name}.csv", camera, 0.1 * index)
        for seed, trial in enumerate(("first", "second"), start=1):
            path = folder / "trials" / trial / f"{name}.csv"
            write_view(path, camera, 0.1 * index, seconds=3, motion=partial(wandering, seed=seed))
    (folder / "sensors").mkdir()
    write_sensors(folder / "sensors" / "take.csv", simulate_sensors(twisting_motion(_TIMES)).sensors)


def _write_boards(folder):
    for name in ("board", "lens"):
        (folder / name).mkdir()
    for name, degrees in (("left", -20), ("right", 25)):
        images = render_board(camera_at(degrees), charuco_print(5, 4), map(waved_board(), np.arange(0, 6, 0.1)))
        write_video(folder / "board" / f"{name}.mp4", list(images), rate=10)
    for n, image in enumerate(
        render_board(camera_at(25), checker_print(8, 5), map(waved_board(1), np.arange(0, 14, 0.9)))
    ):
        Image.fromarray(image).save(folder / "lens" / f"{n}.png")


def _write_motions(folder):
    (folder / "routines").mkdir()
    for name, positions in (("dance", dance(0, _TIMES)), ("squats", squats([1, 1, 1]))):
        write_joints(folder / "routines" / f"{name}.csv", positions)
    for name, suffix, positions in (
        ("teacher", "bvh", wandering(_TIMES)),
        ("walking", "c3d", walk_over_ground(_TIMES, 0)),
    ):
        kinetrace.capture(write_joints(folder / f"{name}.csv", positions)).export(folder / name, [suffix])
        shutil.move(folder / name / f"person1.{suffix}", folder / f"{name}.{suffix}")
        shutil.rmtree(folder / name)


def _write_keypoints(folder):
    """OpenPose's folder, and a capture in which one person has two IDs."""
    capture = kinetrace.capture(write_view(folder / "view.csv", cameras_around(1)[0], seconds=3), height=STATURE)
    capture.export(folder, "openpose")
    (folder / "capture.npz").unlink()
    header, *rows = (line.split(",") for line in (folder / "view.csv").read_text().splitlines())
    for row in rows[50:]:
        row[header.index("person")] = "2"
    (folder / "view.csv").write_text("\n".join(map(",".join, [header, *rows])))
    kinetrace.capture(folder / "view.csv").export(folder / "lesson", [])


def _write_mocap(folder):
    """Walks to train on, and a dance with its orientations to test on."""
    (folder / "mocap").mkdir()
    write_walks(folder / "mocap")
    motion = twisting_motion(_TIMES)
    names = [joint for joint in BODY.joints if "heel" not in joint]
    world = 1000 * motion.positions[:, BODY.indices(names)]
    root = world[:, 0] + [0, 0, 100]
    relative = (world - root[:, None]).round().astype(np.int16)
    relative[:, 0] = 0
    arrays = {"root": root, "joints_delta": np.diff(relative, axis=0, prepend=0), "bounds": [0, len(world)]}
    arrays["quat"] = motion.rotations[:, BODY.indices(SEGMENTS[name] for name in cmu.SEGMENTS)]
    np.savez(folder / "mocap" / "cmu" / "002.npz", clips=["d"], source_fps=[120], joint_names=names, **arrays)
    with (folder / "mocap" / "index.csv").open("a") as index:
        index.write("2,d,test\n")


def _write_h36m(folder):
    (folder / "h36m").mkdir()
    write_videopose(
        folder / "h36m", {"S9": {"Walking": crossing_motion(30)}, "S11": {"Walking": crossing_motion(30, seed=1)}}
    )


def _write_coco(folder):
    """A drawn figure with its labels, and saved results that match them exactly."""
    for name in ("annotations", "val2017"):
        (folder / "coco" / name).mkdir(parents=True)
    points = toy_networks.FIGURE * 160 + [80, 30]
    Image.fromarray(toy_networks.draw_people(points[None])).save(folder / "coco" / "val2017" / "1.png")
    pose = {"image_id": 1, "category_id": 1, "keypoints": np.column_stack([points, np.full(17, 2)]).ravel().tolist()}
    label = pose | {"id": 1, "num_keypoints": 17, "bbox": [*points.min(axis=0), *np.ptp(points, axis=0)], "area": 9500}
    labels = {
        "images": [{"id": 1, "file_name": "1.png", "width": 320, "height": 240}],
        "annotations": [label],
        "categories": [{"id": 1, "name": "person", "keypoints": toy_networks.COCO_JOINTS, "skeleton": [[6, 7]]}],
    }
    (folder / "coco" / "annotations" / "person_keypoints_val2017.json").write_text(json.dumps(labels))
    (folder / "results.json").write_text(json.dumps([pose | {"score": 1}]))


def _write_networks(folder):
    toy_networks.heatmaps(folder / "hrnet.onnx")
    toy_networks.detector(folder / "detector.onnx")


def _write_labels(folder):
    write_puppets(folder, count=20)
    (folder / "images").rename(folder / "photos")


# A page whose examples name any file of a group is given all of that group.
GROUPS = {
    ("hero.glb",): _write_character,
    ("clip.mp4", "pupil.mp4", "teacher.mp4"): _write_clips,
    ("photo.jpg",): _write_photo,
    ("depth",): _write_depth,
    ("archive",): _write_archive,
    (*STAND_INS.values(), "trials", "calibration", "sensors"): _write_rig_recordings,
    ("board", "lens"): _write_boards,
    ("routines", "teacher.bvh", "walking.c3d"): _write_motions,
    ("openpose", "lesson"): _write_keypoints,
    ("mocap",): _write_mocap,
    ("h36m",): _write_h36m,
    ("coco", "results.json"): _write_coco,
    ("hrnet.onnx", "detector.onnx"): _write_networks,
    ("labels.json",): _write_labels,
}
