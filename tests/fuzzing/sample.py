"""A valid sample of one format, and the check that a reader returns its content."""

import codecs
import io
import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Sample:
    """Attributes:
    files: the sample's files. The fuzzer mutates one at a time.
    read: calls the reader on them.
    check: asserts that the result of `read` has the content that was written.
    run_downstream: does what a command would do next with the files. It may write in the folder that it is given.
    """

    files: list[Path]
    read: Callable[[], Any]
    check: Callable[[Any], None]
    run_downstream: Callable[[Path], object] | None = None


def verify(sample):
    """Checks the sample's content as it is written and after each harmless variation. Returns the number of checks.

    Mutated files may be rejected, so without this a reader could pass the fuzzer by rejecting everything.
    """
    sample.check(sample.read())
    count = 1
    for file in sample.files:
        original = file.read_bytes()
        for name, content in _harmless_variations(original).items():
            file.write_bytes(content)
            try:
                sample.check(sample.read())
            except Exception as error:
                error.add_note(f"{file.name} had this harmless variation: {name}")
                raise
            finally:
                file.write_bytes(original)
            count += 1
    return count


def is_binary(content):
    return b"\0" in content or content[0] > 127


def write_texts(folder, texts):
    """Writes texts, given by file name, and returns their paths."""
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return [folder / name for name in texts]


def list_files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _harmless_variations(content):
    """Returns other bytes with the same meaning, by name. Binary formats other than zip have no generic variation."""
    if zipfile.is_zipfile(io.BytesIO(content)):
        return {"repacked": _repack(content)}
    if is_binary(content):
        return {}
    variations = {
        "CRLF": content.replace(b"\n", b"\r\n"),
        "byte-order mark": codecs.BOM_UTF8 + content,
        "trailing blank lines": content + b"\n\n",
        "no final newline": content.rstrip(b"\n"),
    }
    if content.startswith((b"{", b"[{")):
        variations["indented"] = json.dumps(json.loads(content), indent=2).encode()
    return {name: variation for name, variation in variations.items() if variation != content}


def _repack(content):
    """Compresses an archive's members, in reverse order."""
    repacked = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(repacked, "w", zipfile.ZIP_DEFLATED) as target:
        for name in reversed(source.namelist()):
            target.writestr(name, source.read(name))
    return repacked.getvalue()
