"""`export`: where it writes, and the rate and unit of an animation."""

from dataclasses import replace

import numpy as np
import pytest
from support.bodies import random_motion
from support.fitted_motions import motion_from_angles
from support.formats.animation import make_motion_capture
from support.media.disc_video import disc_capture, disc_frames
from support.media.videos import write_video
from support.page_data import capture_from_motions
from typer.testing import CliRunner

import kinetrace
from kinetrace.batch.discovery import find_inputs
from kinetrace.cli.main import app
from kinetrace.core.skeleton import BODY
from kinetrace.formats import readers
from kinetrace.formats.capture import capture_npz
from kinetrace.pipeline.export import export


@pytest.fixture
def folder(tmp_path):
    """Two people for two seconds. The second enters after half a second, and has a gap."""
    capture = make_motion_capture(random_motion(0, 61), random_motion(1, 61).take(np.r_[15:30, 50:61]))
    capture_npz.write(capture, tmp_path / "capture.npz")
    return tmp_path


def read_bvh_rows(bvh):
    header, rows = bvh.read_text().split("Frame Time:")
    period, *rows = rows.splitlines()
    return header, float(period), np.loadtxt(rows, ndmin=2)


def test_an_animation_is_resampled_and_its_people_stay_synchronised(folder):
    *_, original = read_bvh_rows(export(folder, "bvh")[1][0])
    _, paths, notes = export(folder, "bvh,glb", rate=24)
    _, period, rows = read_bvh_rows(folder / "person1.bvh")
    assert period == pytest.approx(1 / 24) and len(rows) == 49 and len(paths) == 4
    np.testing.assert_allclose(rows[::4], original[::5], atol=1e-3)
    np.testing.assert_allclose(rows[:, 2], 0.3 + np.arange(49) / 24, atol=0.005)
    assert any(note.startswith("person2.bvh") and "Start Frame to 13" in note for note in notes)
    assert any("person2.glb: the person was not observed in 16 of 37 frames" in note for note in notes)


def test_centimetres_scale_only_the_lengths_and_write_no_capture(folder):
    *_, metres = read_bvh_rows(export(folder, "bvh")[1][0])
    header, _, rows = read_bvh_rows(export(folder, "bvh", folder / "cm", centimetres=True)[1][0])
    np.testing.assert_allclose(rows, metres * [*[100] * 3, *[1] * (rows.shape[1] - 3)], atol=2e-3)
    assert "OFFSET 0.000000 -42.88" in header and not (folder / "cm/capture.npz").exists()


@pytest.mark.parametrize(
    ("to", "option"), [("csv", {"rate": 24}), ("bvh", {"rate": 0}), ("glb", {"centimetres": True})]
)
def test_an_option_that_would_do_nothing_is_refused(folder, to, option):
    with pytest.raises(kinetrace.InputError, match=f"`{next(iter(option))}` is"):
        export(folder, to, **option)


def test_noisy_twist_of_a_straight_arm_is_smoothed_without_moving_a_joint(tmp_path):
    spin = 100.0 * np.isin(np.arange(40), [10, *range(25, 40)])
    motion = motion_from_angles(np.arange(40) / 30, {"left_shoulder": ("XZ", 70, spin), "left_elbow": ("Y", -12)})
    capture_npz.write(make_motion_capture(motion), tmp_path / "capture.npz")
    *_, rows = read_bvh_rows(export(tmp_path, "bvh")[1][0])
    assert np.abs(np.diff(rows, axis=0)).max() < 30
    (read,) = readers.read(tmp_path / "person1.bvh").motions
    arm = BODY.indices(("left_elbow", "left_wrist", "left_hand"))
    reaches = [np.linalg.norm(each.positions[:, arm] - each.positions[:, :1], axis=-1) for each in (read, motion)]
    np.testing.assert_allclose(*reaches, atol=1e-4)


def test_one_persons_tables_do_not_replace_everyones(folder):
    capture_npz.write(capture_from_motions(random_motion(0), random_motion(1, 15)), folder / "capture.npz")
    export(folder, "csv")
    everyone = (folder / "joints3d.csv").read_bytes()
    export(folder, "csv", person=2)
    assert (folder / "joints3d.csv").read_bytes() == everyone
    assert 0 < (folder / "person2/joints3d.csv").stat().st_size < len(everyone) / 2


def test_files_are_not_put_among_those_of_another_capture(folder):
    capture = capture_npz.read(folder / "capture.npz")
    for _ in range(2):
        export(folder, "bvh", folder / "copy")
    capture_npz.write(replace(capture, settings={"height": 1.5}), folder / "copy/capture.npz")
    with pytest.raises(kinetrace.InputError, match="holds another capture"):
        export(folder, "bvh", folder / "copy")


@pytest.mark.parametrize("source", ["person1.trc", "joints3d.csv"])
def test_a_captures_files_are_not_replaced_by_a_refit_of_one_of_them(folder, source):
    capture_npz.write(capture_from_motions(random_motion(0)), folder / "capture.npz")
    export(folder, "csv,bvh,trc")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(kinetrace.InputError, match="itself to export that capture"):
        export(folder / source, "bvh", folder)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_second_merge_does_not_replace_the_first(tmp_path):
    thirds = (random_motion(0, 30).take(slice(start, start + 10)) for start in (0, 10, 20))
    capture_npz.write(make_motion_capture(*thirds), tmp_path / "capture.npz")
    for ids in (["1", "2"], ["2", "3"]):
        CliRunner().invoke(app, ["merge", str(tmp_path), *ids, "--export", ""], catch_exceptions=False)
    merges = [kinetrace.load(tmp_path / name) for name in ("merged", "merged-2")]
    assert [[person.id for person in capture.people] for capture in merges] == [[1, 3], [1, 2]]


def test_one_persons_labels_do_not_replace_everyones(tmp_path):
    capture = disc_capture(write_video(tmp_path / "a.mp4", disc_frames(3)))
    replace(capture, people=(capture.people[0], replace(capture.people[0], id=2))).export(tmp_path / "out", [])
    for name in ("dlc", "dataset"):
        assert {path.parent for path in export(tmp_path / "out", name, person=2)[1]} == {tmp_path / "out/person2"}
    assert [found.name for found in find_inputs([tmp_path], tmp_path / "out")] == ["a.mp4"], "nor are they inputs"
