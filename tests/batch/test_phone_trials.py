"""Grouping videos into trials, as phones name, date and store them."""

import av
import pytest

import kinetrace
from kinetrace.batch import trials
from kinetrace.formats.calibration import derive_camera_names


def write_dated_video(path, start, seconds=10):
    """A video that began so many seconds after ten o'clock, dated as an iPhone or an Android phone would."""

    def clock(second):
        return f"2026-05-04T10:{second // 60:02}:{second % 60:02}"

    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w", options={"movflags": "use_metadata_tags"}) as file:
        if path.suffix == ".MOV":
            exported = {"creation_time": "2026-06-01T08:00:00Z"}
            file.metadata.update(exported | {"com.apple.quicktime.creationdate": f"{clock(start)}+0000"})
        else:
            file.metadata.update({"creation_time": f"{clock(start + seconds)}Z", "com.android.version": "14"})
        stream = file.add_stream("mpeg4", 1, width=16, height=16)
        for _ in range(seconds):
            file.mux(stream.encode(av.VideoFrame(16, 16, "yuv420p")))
        file.mux(stream.encode(None))


def trials_in(*folders):
    result = trials.find_trials(folders, folders[0] / "out")
    return {trial.output.name: [view.stem for view in trial.sources] for trial in result}


@pytest.mark.parametrize("folders", [("anna/DCIM/100APPLE", "ben", "spare/DCIM/Camera"), ("", "", "")])
def test_videos_are_grouped_by_date_whether_in_one_folder_or_one_for_each_phone(tmp_path, folders):
    first, second, third = (tmp_path / folder for folder in folders)
    for trial, start in enumerate((0, 15, 30)):
        write_dated_video(first / f"IMG_041{trial}.MOV", start)
        write_dated_video(third / f"VID_900{trial}.mp4", start + 4, 7)
    write_dated_video(second / "IMG_7000.MOV", 2)
    write_dated_video(second / "IMG_7001.MOV", 33)
    write_dated_video(second / "IMG_7002.MOV", 300)
    (second / "IMG_7003.MOV").write_bytes(b"cut short")
    assert trials_in(tmp_path) == {
        "IMG_0410": ["IMG_0410", "IMG_7000", "VID_9000"],
        "IMG_0411": ["IMG_0411", "VID_9001"],
        "IMG_0412": ["IMG_0412", "IMG_7001", "VID_9002"],
        "IMG_7002": ["IMG_7002"],
        "IMG_7003": ["IMG_7003"],
    }


def test_a_trial_folder_is_not_split_when_its_cameras_clocks_differ(tmp_path):
    for trial, start in (("jump", 0), ("run", 120)):
        for n, (name, late) in enumerate([("IMG_{}.MOV", 0), ("GX01{}.mp4", 120)] * 2):
            write_dated_video(tmp_path / trial / name.format(1000 + n), start + late)
    whole = ["GX011001", "GX011003", "IMG_1000", "IMG_1002"]
    assert trials_in(tmp_path) == {"jump": whole, "run": whole}


def test_undated_videos_in_folders_named_for_cameras_are_paired_by_name_or_else_by_order(tmp_path):
    def make(day, names):
        for name in names.split():
            (tmp_path / day / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / day / f"{name}.mp4").touch()
        return tmp_path / day

    named = make("named", "cam1/hop cam1/run cam2/hop cam2/run cam3/run")
    assert trials_in(named) == trials_in(*sorted(named.iterdir())) == {"hop": ["hop"] * 2, "run": ["run"] * 3}
    counted = make("counted", "phoneA/C0008 phoneA/C0009 phoneB/C0009 phoneB/C0010")
    assert list(trials_in(counted).values()) == [["C0008", "C0009"], ["C0009", "C0010"]]
    with pytest.raises(kinetrace.InputError, match="phoneA has 2, phoneB has 3"):
        trials_in(make("counted", "phoneB/C0011"))


def test_a_camera_is_named_after_its_folder_if_its_files_are_only_numbered(tmp_path):
    views = [tmp_path / "anna/DCIM/100APPLE/IMG_0410.MOV", tmp_path / "ben/DCIM/100APPLE/IMG_7000.MOV"]
    assert derive_camera_names(views) == ["anna", "ben"]
    assert derive_camera_names([tmp_path / view.name for view in views]) == ["IMG_0410", "IMG_7000"]


def test_views_in_a_folder_are_sorted_by_their_numbers(tmp_path):
    (tmp_path / "videos").mkdir()
    (tmp_path / "calibration").mkdir()
    for name in ("videos/cam10.mp4", "videos/cam2.MOV", "calibration/a.mp4", "calibration/b.mp4"):
        (tmp_path / name).touch()
    (trial,) = trials.find_trials([tmp_path], tmp_path / "out")
    assert [view.name for view in trial.sources] == ["cam2.MOV", "cam10.mp4"] and trial.output == tmp_path / "out"
