"""movement, sleap-io and supervision load our output, and we load theirs. Runs in setup_neighbours.sh's environment."""

import numpy as np
import pandas as pd
import pytest
import sleap_io
import supervision
from movement import filtering, kinematics
from movement.io import load_poses, save_poses
from movement.validators.datasets import ValidPosesInputs

import kinetrace
from kinetrace import stages
from kinetrace.core.skeleton import COCO_JOINTS

_, _, KEYPOINT, INDIVIDUAL = ValidPosesInputs.DIM_NAMES


@pytest.fixture(scope="module")
def capture(sample):
    capture = kinetrace.capture(sample, start=3.5, end=5)
    assert len(capture.people) == 2
    return capture


@pytest.fixture(scope="module")
def folder(capture, tmp_path_factory):
    capture.export(folder := tmp_path_factory.mktemp("exports"), ["dlc", "dataset"])
    return folder


@pytest.fixture(scope="module")
def predictions(capture):
    joints = capture.people[0].keypoints.skeleton.joints
    skeleton, video, frames = sleap_io.Skeleton(list(joints)), sleap_io.Video("clip.mp4", open_backend=False), {}
    for person in capture.people:
        own, track = person.keypoints, sleap_io.Track(f"person{person.id}")
        for frame, points, scores in zip(own.frames.tolist(), own.points, own.confidence, strict=True):
            pose = sleap_io.PredictedInstance.from_numpy(points, skeleton=skeleton, point_scores=scores, track=track)
            frames.setdefault(frame, []).append(pose)
    return sleap_io.Labels([sleap_io.LabeledFrame(video, frame, poses) for frame, poses in sorted(frames.items())])


def assert_same_people(recording, capture, first_frame=0):
    """Each person is in the recording once, with every confident keypoint."""
    assert len(recording.keypoints) == len(capture.people)
    for own in (person.keypoints for person in capture.people):
        errors = []
        for read in recording.keypoints:
            _, mine, theirs = np.intersect1d(own.frames, read.frames + first_frame, return_indices=True)
            columns = own.skeleton.indices(read.skeleton.joints)
            differences = np.abs(own.points[mine][:, columns] - read.points[theirs])
            if len(mine) == len(own.frames):
                errors.append(differences[own.confidence[mine][:, columns] > 0.51].max())
        assert np.nanmin(errors) < 0.011


@pytest.mark.parametrize("view", [None, 0])
def test_movements_functions_accept_the_dataset(capture, view, tmp_path):
    dataset, person = capture.to_xarray(view), capture.people[0]
    ValidPosesInputs.validate(dataset)
    own = person.motion if view is None else person.keypoints
    speed = kinematics.compute_speed(dataset.position).sel({INDIVIDUAL: "person1", KEYPOINT: "left_hip"})
    expected = np.linalg.norm(np.gradient(own["left_hip"], own.times, axis=0), axis=1)
    np.testing.assert_allclose(speed.sel(time=own.times)[1:-1], expected[1:-1], atol=1e-6)
    confident = filtering.filter_by_confidence(dataset.position, dataset.confidence, 0.9)
    assert 0 < confident.count() < dataset.position.count()
    assert filtering.rolling_filter(filtering.interpolate_over_time(confident), 3).dims == dataset.position.dims
    thigh = kinematics.compute_pairwise_distances(dataset.position, KEYPOINT, {"left_hip": "left_knee"})
    assert thigh.count() and kinematics.compute_forward_vector(dataset.position[:, :2], "left_hip", "right_hip").count()
    dataset.to_netcdf(tmp_path / "poses.nc")


def test_movement_loads_the_deeplabcut_table(capture, folder):
    loaded, own = load_poses.from_dlc_file(folder / "deeplabcut.csv", fps=30), capture.to_xarray(view=0)
    np.testing.assert_allclose(loaded.position, own.position, atol=0.006)
    np.testing.assert_allclose(loaded.confidence.fillna(0), own.confidence, atol=0.0006)


@pytest.mark.parametrize("name", ["annotations.json", "images/CollectedData_kinetrace.csv"])
def test_sleap_io_loads_the_dataset_with_its_images(capture, folder, name):
    labels = (sleap_io.load_coco if name.endswith("json") else sleap_io.load_dlc)(str(folder / "dataset" / name))
    assert len(labels) == len(capture.views[0].frames) and len(labels.tracks) == 2
    assert labels[0].image.shape[:2] == capture.views[0].camera.size[::-1]
    own = capture.people[0].keypoints
    pose = next(pose for pose in labels[-1].instances if pose.track.name.endswith("1"))
    columns = [labels.skeletons[0].node_names.index(joint) for joint in own.skeleton.joints]
    np.testing.assert_allclose(pose.numpy()[columns], own.points[-1], atol=0.006)


@pytest.mark.parametrize("preset", ["matlab", "standard"])
def test_we_read_sleap_ios_analysis_files(capture, predictions, tmp_path, preset):
    sleap_io.save_analysis_h5(predictions, str(tmp_path / "poses.h5"), preset=preset)
    assert_same_people(stages.track(tmp_path / "poses.h5", fps=30), capture)


def test_we_read_a_sleap_project_with_the_users_correction(capture, predictions, tmp_path):
    sleap_io.save_slp(predictions, path := str(tmp_path / "poses.slp"))
    assert_same_people(stages.track(path, fps=30), capture)
    labels = sleap_io.load_slp(path, open_videos=False)
    predicted = labels[-1].instances[0]
    moved = sleap_io.Instance.from_numpy(predicted.numpy() + 7, predicted.skeleton, track=predicted.track)
    moved.from_predicted = predicted
    labels[-1].instances.append(moved)
    sleap_io.save_slp(labels, path := str(tmp_path / "corrected.slp"))
    lasts = [track["nose"][-1] for track in stages.track(path, fps=30).keypoints]
    assert len(lasts) == 2 and any(np.allclose(last, moved.numpy()[0]) for last in lasts)


def test_we_read_the_hdf5_files_that_movement_writes(capture, tmp_path):
    save_poses.to_dlc_file(capture.to_xarray(view=0), tmp_path / "dlc.h5", split_individuals=False)
    save_poses.to_sleap_analysis_file(capture.to_xarray(view=0), tmp_path / "sleap.h5")
    for name in ("dlc.h5", "sleap.h5"):
        assert_same_people(stages.track(tmp_path / name, fps=30), capture, capture.views[0].frames[0])


@pytest.mark.parametrize(
    ("name", "index", "layout"),
    [("deeplabcut.csv", 0, "table"), ("dataset/images/CollectedData_kinetrace.csv", [0, 1, 2], "fixed")],
)
def test_we_read_hdf5_that_is_saved_as_deeplabcut_saves_it(capture, folder, tmp_path, name, index, layout):
    table = pd.read_csv(folder / name, header=[0, 1, 2, 3], index_col=index)
    table.to_hdf(tmp_path / "poses.h5", key="df_with_missing", format=layout)
    assert_same_people(stages.track(tmp_path / "poses.h5", fps=30), capture)
    assert len(kinetrace.capture(tmp_path / "poses.h5", fps=30).people) == 2


def test_supervision_draws_our_keypoints_and_loads_the_dataset(capture, folder):
    (width, height), own = capture.views[0].camera.size, capture.people[0].keypoints
    key_points = capture.to_supervision(own.frames[-1])
    drawn = supervision.EdgeAnnotator().annotate(np.zeros((height, width, 3), np.uint8), key_points)
    x, y = ((own["left_hip"][-1] + own["left_shoulder"][-1]) / 2).astype(int)
    assert drawn[y - 2 : y + 3, x - 2 : x + 3].any() and len(key_points.as_detections()) == 2
    dataset = supervision.DetectionDataset.from_coco(
        str(folder / "dataset/images"), str(folder / "dataset/annotations.json")
    )
    assert sum(len(boxes) for _, _, boxes in dataset) == sum(len(person.keypoints.frames) for person in capture.people)


@pytest.mark.parametrize("joints", [None, COCO_JOINTS])
def test_key_points_convert_back(capture, joints):
    view = capture.views[0]
    by_frame = [capture.to_supervision(frame, joints=joints) for frame in view.frames]
    recording = kinetrace.from_supervision(iter(by_frame), view.camera.size, fps=30)
    assert_same_people(recording, capture, view.frames[0])
    assert len(kinetrace.capture(recording).people) == 2
    bare = [supervision.KeyPoints(item.xy) for item in by_frame] + [supervision.KeyPoints.empty()]
    assert_same_people(kinetrace.from_supervision(bare, view.camera.size, 30, joints), capture, view.frames[0])
    with pytest.raises(kinetrace.InputError, match="`fps`"):
        kinetrace.from_supervision(by_frame, view.camera.size)
