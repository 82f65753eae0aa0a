"""DeepLabCut's table, the COCO dataset and HDF5. tests/interop/in_neighbours.py uses those projects' own libraries."""

import os
import pickle

import h5py
import numpy as np
import pandas as pd
import pytest
from pycocotools.coco import COCO

import kinetrace
from kinetrace import InputError
from kinetrace.formats import readers
from kinetrace.formats.keypoints import coco_dataset
from kinetrace.media.images import read_image
from kinetrace.train.pose2d.labels import read_labels


@pytest.fixture(scope="module")
def walker(walking_clip):
    return kinetrace.capture(walking_clip)


def write_analysis(path, keypoints):
    with h5py.File(path, "w") as file:
        file["tracks"], file["point_scores"] = keypoints.points.T[None], keypoints.confidence.T[None]
        file["node_names"] = [name.encode() for name in keypoints.skeleton.joints]
    return path


def write_table(path, keypoints, labels=None):
    """The parts of pandas's table format that hold the data."""
    columns = [("dlc", joint, axis) for joint in keypoints.skeleton.joints for axis in "xy"]
    records = np.zeros(len(keypoints.frames), [("index", int), ("values_block_0", float, len(columns))])
    records["index"], records["values_block_0"] = keypoints.frames, keypoints.points.reshape(len(records), -1)
    with h5py.File(path, "w") as file:
        file["df_with_missing/table"] = records
        file["df_with_missing"].attrs["pandas_type"] = "frame_table"
        file["df_with_missing/table"].attrs["values_block_0_kind"] = np.bytes_(pickle.dumps(labels or columns, 0))
    return path


def test_the_deeplabcut_table_has_a_row_for_every_frame_and_reads_back(sample_capture, tmp_path):
    sample_capture.export(tmp_path, ["dlc"])
    table = pd.read_csv(tmp_path / "deeplabcut.csv", header=[0, 1, 2, 3], index_col=0)
    assert table.index.tolist() == sample_capture.views[0].frames.tolist()
    for person, read in zip(sample_capture.people, readers.read(tmp_path / "deeplabcut.csv").keypoints, strict=True):
        own = person.keypoints
        rows = table.xs((f"person{person.id}", "left_hip"), axis=1, level=(1, 2)).loc[own.frames]
        np.testing.assert_allclose(rows.to_numpy()[:, :2], own["left_hip"], atol=0.006)
        np.testing.assert_allclose(read["left_hip"][20], own["left_hip"][own.row_of(read.frames[20])], atol=0.006)


def test_the_dataset_pairs_each_image_with_its_keypoints_and_can_be_trained_on(walker, walking, tmp_path, monkeypatch):
    monkeypatch.setattr(coco_dataset, "MAX_IMAGES", 8)
    walker.export(tmp_path, ["dataset"])
    coco, own = COCO(tmp_path / "dataset" / "annotations.json"), walker.people[0].keypoints
    assert len(coco.imgs) == len(coco.anns) == 8 and coco.cats[1]["keypoints"] == list(own.skeleton.joints)
    for pose in coco.anns.values():
        image = read_image(tmp_path / "dataset" / "images" / coco.imgs[pose["image_id"]]["file_name"]).astype(int)
        frame = int(np.argmin([np.abs(image - original).mean() for original in walking]))
        triples, (left, top, width, height) = np.reshape(pose["keypoints"], (-1, 3)), pose["bbox"]
        np.testing.assert_allclose(triples[:, :2], np.nan_to_num(own.points[own.row_of(frame)]), atol=0.006)
        seen = triples[triples[:, 2] > 0, :2]
        assert (seen >= (left, top)).all() and (seen <= (left + width + 0.01, top + height + 0.01)).all()
    assert len(read_labels(tmp_path / "dataset" / "annotations.json")[1]) == 8


@pytest.mark.parametrize("write", [write_analysis, write_table])
def test_hdf5_is_read_and_a_damaged_file_is_explained(walker, tmp_path, write):
    own = walker.people[0].keypoints
    path = write(tmp_path / "poses.h5", own)
    assert readers.is_batch_input(path)
    np.testing.assert_array_equal(readers.read(path, 30).keypoints[0]["right_hip"], own["right_hip"])
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match="damaged"):
        readers.read(path)


def test_a_pickle_in_the_column_names_is_not_run(walker, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InputError, match="rejected"):
        readers.read(write_table(tmp_path / "poses.h5", walker.people[0].keypoints, MakesFolder()))
    assert not (tmp_path / "ran").exists()


def test_other_hdf5_files_are_skipped_in_a_batch_and_huge_ones_refused(tmp_path):
    with h5py.File(path := tmp_path / "other.h5", "w") as file:
        file.create_dataset("tracks", (2, 2, 33, 10**9), "f8", chunks=True)
    assert not readers.is_batch_input(path)
    with h5py.File(path, "a") as file:
        file["node_names"] = [b"nose"]
    with pytest.raises(InputError, match="once unpacked"):
        readers.read(path)
