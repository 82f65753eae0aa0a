"""The source tree stays easy to search and to browse."""

import ast
from collections import Counter

from support.markdown import ROOT

MAX_MODULES_IN_A_FOLDER = 20
SOURCE = ROOT / "src" / "kinetrace"
TEST_SUITES = {"browser", "fuzzing", "install", "interop", "manual", "slow", "support"}


def test_no_folder_holds_too_many_modules():
    files = [
        path
        for top in ("src", "tests", "benchmarks")
        for suffix in ("py", "js")
        for path in (ROOT / top).rglob(f"*.{suffix}")
    ]
    counts = Counter(path.parent for path in files)
    assert counts[SOURCE / "core"] > 0
    assert {folder: count for folder, count in counts.items() if count > MAX_MODULES_IN_A_FOLDER} == {}


def test_no_class_name_is_used_twice():
    nodes = (node for path in SOURCE.rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes())))
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert counts["Capture"] == 1
    assert [name for name, count in counts.items() if count > 1] == []


def test_the_test_folders_mirror_the_packages():
    folders = {path.parent.relative_to(ROOT / "tests") for path in (ROOT / "tests").glob("*/**/test_*.py")}
    mirrored = [folder for folder in folders if folder.parts[0] not in TEST_SUITES]
    assert [folder for folder in mirrored if not (SOURCE / folder).is_dir()] == []
    assert {folder.parts[0] for folder in mirrored} == {path.parent.name for path in SOURCE.glob("*/__init__.py")}
