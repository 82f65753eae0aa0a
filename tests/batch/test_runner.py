"""Batches: second runs, conflicts in the output folder, a full disk and bad options."""

import errno
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from support.batches import INPUT_NAMES, read_results, read_summary
from support.rigs import cameras_around, write_view

import kinetrace
from kinetrace.batch import cache_keys, runner
from kinetrace.formats.capture import csv_writer
from kinetrace.pipeline import locks


def test_a_second_run_redoes_only_what_changed(folder, tmp_path, captured, monkeypatch):
    output = tmp_path / "out"

    def rerun(inputs=folder, **options):
        captured.clear()
        outcomes = runner.run(inputs, output, **{"export": "csv"} | options)
        return sorted(captured), [outcome.name for outcome in outcomes if outcome.status != "unchanged"]

    rerun()
    before = read_results(output)
    (folder / "c.csv").touch()
    assert rerun() == ([], []) and read_results(output) == before

    (output / "c" / "angles.csv").unlink()
    (output / "day 2" / "b" / "capture.npz").write_bytes(b"")
    assert rerun() == (["b.csv"], ["c.csv", "day 2/b.csv"]) and before.items() <= read_results(output).items()

    status = (folder / "c.csv").stat()
    (folder / "c.csv").write_bytes((folder / "c.csv").read_bytes().replace(b"7,", b"6,", 1))
    os.utime(folder / "c.csv", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert rerun() == (["c.csv"], ["c.csv"]), "the same size and date"

    shutil.rmtree(folder / "day 2")
    (folder / INPUT_NAMES[0]).unlink()
    assert rerun(export="trc") == ([], ["c.csv"]) and (output / "c" / "person1.trc").exists()
    assert rerun(export="csv,trc") == ([], []) and len(read_summary(output)) == 3, "results outlive their sources"

    folder = folder.rename(tmp_path / "moved")
    assert rerun(folder) == ([], ["c.csv"]) and kinetrace.load(output / "c").views[0].source == str(folder / "c.csv")
    assert rerun(folder, height=1.9)[0] == ["c.csv"] and read_summary(output)[1]["stature_m"] == "1.900"
    monkeypatch.setattr(cache_keys, "VERSION", "99")
    assert rerun(folder, height=1.9)[0] == ["c.csv"]


def test_another_recording_of_the_same_name_does_not_replace_a_result(folder, tmp_path, captured):
    runner.run(folder, tmp_path / "out", export="csv")
    before = read_results(tmp_path / "out" / "c")
    for start, name in enumerate(("c.csv", "d.csv"), start=5):
        write_view(tmp_path / "later" / name, cameras_around(1)[0], start, seconds=0.4)
    clash, other = runner.run(tmp_path / "later", tmp_path / "out", export="csv")
    assert (clash.status, other.status) == ("failed", "done") and "holds the result of" in clash.error
    assert read_results(tmp_path / "out" / "c") == before


def test_results_in_the_input_folder_are_skipped_and_other_files_are_not_replaced(folder, captured):
    (folder / "index.html").write_text("mine")
    with pytest.raises(kinetrace.InputError, match=r"index\.html: this is not from an earlier run"):
        runner.run(folder, folder)
    (folder / "index.html").unlink()
    shutil.copy(folder / "c.csv", folder / "summary.csv.csv")
    assert {outcome.status for outcome in runner.run(folder, folder, export="csv")} == {"done"}
    assert [outcome.status for outcome in runner.run(folder, folder, export="csv")] == ["unchanged"] * 4


def test_two_runs_into_one_folder_run_one_at_a_time_and_share_the_summary(folder, tmp_path, captured):
    inputs, output, stages = [folder / name for name in INPUT_NAMES], tmp_path / "out", []
    run = partial(runner.run, output=output, export="csv", progress=lambda stage, *_: stages.append(stage))
    with ThreadPoolExecutor(2) as pool:
        with locks.hold_lock(output / locks.BATCH_LOCK, print):
            runs = [pool.submit(run, inputs[:2]), pool.submit(run, inputs[1:])]
            while not stages:
                time.sleep(0.01)
            assert stages[0].startswith("Waiting for another run") and not captured
        assert sorted(outcome.status for run in runs for outcome in run.result()) == ["done"] * 3 + ["unchanged"]
    assert len(captured) == len(read_summary(output)) == 3 and not list(output.rglob("*.lock"))


def test_a_full_disk_stops_the_batch_and_keeps_the_capture(folder, tmp_path, captured, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(kinetrace.InputError, match=r"No space left.*is kept"):
        patch.setattr(csv_writer, "write", full)
        runner.run(folder, tmp_path / "out", workers=1)
    assert len(kinetrace.load(tmp_path / "out" / "=1+1 <b>é").people) == 1
    runner.run(folder, tmp_path / "out", export="csv")
    assert len(captured) == len(list(tmp_path.glob("out/**/angles.csv"))) == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"workers": 0}, "`workers` is a number"),
        ({"part": 0}, "`part` is the seconds"),
        ({"cluster": "tcp://127.0.0.1:no port"}, "no Dask scheduler answers"),
        ({"calibration": "gone.toml"}, "gone.toml: it cannot be opened"),
    ],
)
def test_bad_options_are_refused_before_any_work(folder, tmp_path, options, cause):
    with pytest.raises(kinetrace.InputError, match=cause):
        runner.run(folder, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_result_whose_source_was_archived_is_kept_and_stays_in_the_summary(folder, tmp_path, captured):
    runner.run(folder, tmp_path / "out", export="csv")
    before = read_results(tmp_path / "out" / "c")
    folder.rename(tmp_path / "archive")
    write_view(tmp_path / "later" / "c.csv", cameras_around(1)[0], 5, seconds=0.4)
    for _ in range(2):
        (clash,) = runner.run(tmp_path / "later", tmp_path / "out", export="csv")
        assert "holds the result of" in clash.error and read_results(tmp_path / "out" / "c") == before
        assert sorted(row["status"] for row in read_summary(tmp_path / "out")) == ["failed", "ok", "ok", "ok"]


def test_a_card_that_reuses_a_path_and_remarks_in_the_summary_lose_nothing(folder, tmp_path, captured, caplog):
    output = tmp_path / "out"
    runner.run(folder, output, export="csv")
    before = read_results(output / "c")
    write_view(folder / "c.csv", cameras_around(1)[0], 5, seconds=0.4)
    with (output / "summary.csv").open("a") as file:
        file.write("my remark")
    runner.run(folder, output, export="csv")
    assert read_results(output / "c" / "earlier-1") == before
    assert (output / "earlier-1" / "summary.csv").read_bytes().endswith(b"my remark") and "summary.csv" in caplog.text
    assert b"Moved aside" not in (output / "summary.csv").read_bytes()
