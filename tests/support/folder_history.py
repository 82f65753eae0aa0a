"""A random sequence of commands, edits, moves and kills in one folder, which checks that nothing is ever lost."""

import hashlib
import itertools
import random
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
from typer.testing import CliRunner

import kinetrace
from kinetrace.batch import cache_keys, workers
from kinetrace.cli.main import app
from kinetrace.formats.calibration import write_calibration
from support.dances import dance, write_joints
from support.rigs import cameras_around, write_view

USER_NAMES = ("angles.csv", "gait.csv", "report.html", "score.csv", "person1.bvh", "notes.txt", "openpose/notes.txt")
USER_NAMES += ("class.csv", "changes.csv", "pupils/notes.txt", "pupils/clip-csv/notes.txt")
# Kills the process just before a given rename, which is the only way in which a visible file changes.
_KILLED_COMMAND = """
import itertools, os, signal, sys
from kinetrace.cli.main import app
renames, last = itertools.count(), int(sys.argv.pop(1))
die = lambda: os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(lambda event, _: event == "os.rename" and next(renames) == last and die())
app()
"""


def digest(path):
    """A capture counts by its motion, because its bytes change when its source moves."""
    if path.name == "capture.npz":
        with np.load(path) as archive:
            return hashlib.sha256(archive["capture.people.0.motion.positions"].tobytes()).hexdigest()
    return hashlib.sha256(path.read_bytes()).hexdigest()


class FolderHistory:
    """With `real_kills`, a process is killed. Otherwise the folder is put back as it was at that moment."""

    def __init__(self, root, seed, real_kills=False, with_fuse=True):
        self.root, self.real_kills, self.random = root, real_kills, random.Random(seed)
        self.work, self.inputs, self.out = root / "work", root / "inputs", root / "work" / "out"
        self.out.mkdir(parents=True)
        self.expected, self.log, self.counter = {}, [], itertools.count()
        self.commands = [self.run, self.run, self.batch, self.score, self.export, *[self.fuse] * with_fuse]
        self.commands += [self.score_class, self.compare, self.correct]
        for seed, day in enumerate(("monday", "tuesday")):
            (self.inputs / day).mkdir(parents=True)
            write_joints(self.inputs / day / "clip.csv", dance(seed, np.arange(20) / 30))
        write_view(self.inputs / "keypoints.csv", cameras_around(1)[0], seconds=0.3)
        if with_fuse:
            cameras = cameras_around(3)
            for number, camera in enumerate(cameras):
                write_view(self.inputs / "rig" / f"cam{number}.csv", camera, seconds=3)
            write_calibration(self.inputs / "rig.toml", {f"cam{n}": c for n, c in enumerate(cameras)}, [0.0] * 3)

    def play(self, steps):
        for _ in range(steps):
            self.random.choice([self.command, self.command, self.command, self.kill, self.edit, self.add, self.move])()
            found = {digest(path): path for path in self.visible_files()}
            lost = [str(path) for content, path in self.expected.items() if content not in found]
            assert not lost, "\n".join(["Lost:", *lost, "After:", *self.log])
            self.expected |= {content: path for content, path in found.items() if not self.is_own_summary(path)}

    def visible_files(self):
        paths = (path for path in self.work.rglob("*") if path.is_file())
        return sorted(path for path in paths if not any(part[0] == "." for part in path.relative_to(self.work).parts))

    def is_own_summary(self, path):
        """The next summary includes this one, and may replace it."""
        return path.name in ("summary.csv", "index.html") and b"remark" not in path.read_bytes()

    # Each of these returns a command's arguments.

    def run(self):
        source = self.random.choice([*self.clips(), self.inputs / "keypoints.csv"])
        return ["run", source, "--export", self.formats(), *self.random.choice([[], ["--height", "1.6"]])]

    def batch(self):
        return ["run", self.random.choice(self.clips()).parent, "--export", self.formats()]

    def fuse(self):
        views = self.random.sample(sorted(self.inputs.glob("rig/*")), 2)
        return ["fuse", *views, "--calibration", self.inputs / "rig.toml", "--export", self.formats()]

    def score(self):
        return ["score", self.random.choice(self.clips()), "upright"]

    def export(self):
        options = self.random.choice([[], ["--person", "1"], ["--cutoff", "6"]])
        return ["export", self.out, "--to", self.formats() or "trc", *options]

    def score_class(self):
        return ["score", *self.random.choices(self.clips(), k=2), "upright"]

    def compare(self):
        return ["compare", *self.random.choices(self.clips(), k=2)]

    def correct(self):
        return ["edit", self.out, "--export", self.formats()]

    def clips(self):
        return sorted(self.inputs.glob("*/clip.csv"))

    def formats(self):
        return ",".join(
            self.random.sample(["csv", "bvh", "openpose", "report", "dlc", "fbx"], self.random.randrange(3))
        )

    def choose_command(self):
        arguments = self.random.choice(self.commands)()
        output = [] if arguments[0] in ("export", "edit") else ["-o", self.out]
        self.log.append(" ".join(map(str, arguments)))
        return list(map(str, [*arguments, *output]))

    # The steps.

    def command(self):
        arguments = self.choose_command()
        if self.invoke(arguments) and arguments[0] in ("run", "fuse") and Path(arguments[1]).is_file():
            self.require_one_result(arguments[1])

    def invoke(self, arguments):
        def call_here(pool_id, cores, work):
            cache_keys.cached_settings_key.cache_clear()
            return work()

        with mock.patch.object(workers, "call", call_here):
            result = CliRunner().invoke(app, arguments)
        error = result.exception
        refusals = ("holds the result of another", "not from an earlier run", "holds another capture")
        no_capture = arguments[0] == "export" and not (self.out / "capture.npz").exists()
        uneditable = arguments[0] == "edit" and isinstance(error, kinetrace.InputError)
        assert not error or no_capture or uneditable or any(text in f"{error} {result.output}" for text in refusals), (
            self.log
        )
        return not error

    def kill(self):
        arguments, last = self.choose_command(), self.random.randrange(8)
        self.log[-1] += f", killed at rename {last}"
        if self.real_kills:
            subprocess.run([sys.executable, "-c", _KILLED_COMMAND, str(last), *arguments], capture_output=True)
            return
        renames, snapshot = itertools.count(), self.root / "snapshot"

        def watched(rename):
            def take_snapshot(path, target):
                if next(renames) == last:
                    shutil.copytree(self.work, snapshot)
                return rename(path, target)

            return take_snapshot

        with mock.patch.multiple(Path, rename=watched(Path.rename), replace=watched(Path.replace)):
            self.invoke(arguments)
        if snapshot.exists():
            shutil.rmtree(self.work)
            snapshot.rename(self.work)

    def edit(self):
        paths = [path for path in self.visible_files() if path.suffix != ".npz" and "earlier" not in str(path.parent)]
        if paths:
            self.write_as_user(self.random.choice(paths))

    def add(self):
        self.write_as_user(self.out / self.random.choice(USER_NAMES))

    def write_as_user(self, path):
        self.log.append(f"edit {path}")
        if path.exists():
            self.expected.pop(digest(path), None)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write(f"\nremark {next(self.counter)}\n")

    def move(self):
        folder = self.random.choice([self.work, *(clip.parent for clip in self.clips())])
        moved = folder.rename(folder.with_name(f"moved-{next(self.counter)}"))
        self.log.append(f"move {folder} to {moved}")
        if folder == self.work:
            self.work, self.out = moved, moved / "out"

    def require_one_result(self, source):
        """The newest capture is in the folder itself, and no table or animation beside it is another's."""
        capture, fresh = kinetrace.load(self.out), self.root / "fresh"
        assert source in [view.source for view in capture.views], self.log
        present = {"csv": "joints3d.csv", "bvh": "person1.bvh"}
        for name, path in ((name, self.out / file) for name, file in present.items()):
            if path.exists() and b"remark" not in path.read_bytes():
                capture.export(fresh, name)
                assert path.read_bytes() == (fresh / path.name).read_bytes(), self.log
                shutil.rmtree(fresh)
