"""Runs each page's examples in order, in one folder of samples, as a reader would.

Commands run in this process, through the real parser. tests/test_manual.py parses those that cannot run here.
"""

import re
import shutil
from contextlib import contextmanager
from functools import cache
from operator import attrgetter
from pathlib import Path
from urllib.request import urlopen

import pytest
from samples import GROUPS, STAND_INS
from support.markdown import PAGES, examples, words_of
from typer.testing import CliRunner

from kinetrace.cli.main import app
from kinetrace.web import app as web_app

# The patterns of examples that cannot run in a test, and why.
NOT_RUN = {
    r"^make ": ".ci/run calls these targets, and the benchmarks need their data",
    r"^pip ": "it would change this environment; tests/install does it in clean ones",
    r"^kinetrace live *(\d+ |#|$)": "it needs a webcam",
    r"rtsp://|tcp://": "it needs another machine",
    r"--device cuda": "it needs a GPU",
    r"yolox-s|rtmpose-m|rtmo-s|facebook/": "it downloads a model",
    r"SLURMCluster": "it needs Slurm",
}
TRAINING_STEPS = 2


def runnable_examples(page):
    selected = []
    for language, text in examples(page):
        for name, stand_in in STAND_INS.items():
            text = re.sub(rf"(?<![\w/]){name}", stand_in, text)
        if not any(re.search(pattern, text) for pattern in NOT_RUN):
            selected.append((language, text))
    return selected


@pytest.fixture(scope="session")
def build_samples(tmp_path_factory):
    @cache
    def build(group):
        GROUPS[group](folder := tmp_path_factory.mktemp("samples"))
        return folder

    return build


@pytest.fixture
def user_environment(tmp_path, monkeypatch):
    """A temporary desktop and cache. The app quits once its page has loaded, and training stops early."""
    opened = web_app.opened

    @contextmanager
    def open_and_quit(*arguments):
        with opened(*arguments) as running:
            with urlopen(running.address, timeout=30) as page:
                assert b"kinetrace" in page.read()
            running.quit.set()
            yield running

    (tmp_path / "Desktop").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(web_app, "opened", open_and_quit)
    monkeypatch.setattr("webbrowser.open", lambda address: True)
    monkeypatch.setattr("platformdirs.user_desktop_path", lambda: tmp_path / "Desktop")
    monkeypatch.setattr("kinetrace.pipeline.score_inputs.cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(
        "kinetrace.train.schedule.Schedule.fraction_done", lambda _, step, seconds: step / TRAINING_STEPS
    )
    # Pretrained weights would need a download.
    monkeypatch.setattr("kinetrace.train.pose2d.pretrained.load_backbone_weights", lambda backbone, weights: None)


def run_command(line):
    program, *words = words_of(line)
    assert program == "kinetrace", f"{line}: give its reason in NOT_RUN"
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 0 and result.stdout, f"{line}\n{result.output}"
    assert "nobody" not in result.stdout.lower() or ".onnx" in line, f"{line}\n{result.output}"
    if "-o" in words:
        assert Path(words[words.index("-o") + 1]).exists(), line


@pytest.mark.parametrize("page", [page for page in PAGES if runnable_examples(page)], ids=attrgetter("stem"))
def test_a_pages_examples_run(page, build_samples, user_environment):
    mentioned = {name for _, text in runnable_examples(page) for name in re.findall(r"(?<![\w.,-])[\w.]+", text)}
    for group in GROUPS:
        if mentioned.intersection(group):
            shutil.copytree(build_samples(group), ".", dirs_exist_ok=True)
    variables = {}
    for language, text in runnable_examples(page):
        if language == "sh":
            run_command(text)
        else:
            exec(compile(text, page.name, "exec"), variables)


@pytest.mark.parametrize("pattern", NOT_RUN)
def test_each_reason_for_not_running_is_still_needed(pattern):
    assert any(re.search(pattern, text) for page in PAGES for _, text in examples(page))
