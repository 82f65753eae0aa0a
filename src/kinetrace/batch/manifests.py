"""What a result in a batch was made from, so that a second run can tell whether it still stands."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from kinetrace.batch.outcome import Outcome
from kinetrace.core.files import cached_sha256, file_signature
from kinetrace.formats import exports
from kinetrace.formats.capture import capture_npz

MANIFEST_NAME = ".receipt.json"


def hash_values(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:32]


def list_files(path: Path) -> list[Path]:
    """A file, or a folder's own; none if there is no such thing, or it cannot be listed."""
    try:
        paths = sorted(path.iterdir()) if path.is_dir() else [path]
        return [one for one in paths if one.is_file() and (one == path or not one.name.startswith("."))]
    except OSError:
        return []


class FileFingerprint(NamedTuple):
    """Of some files. `state` is quick to check; `content` is the same after a copy or a touch."""

    state: str
    content: str

    @classmethod
    def of(cls, files: Iterable[Path]) -> "FileFingerprint":
        files = list(files)
        return cls(_hash_metadata(files), hash_values([(file.name, cached_sha256(file)) for file in files]))

    def matches(self, files: list[Path], quickly: bool) -> bool:
        try:
            return self.state == _hash_metadata(files) or (
                not quickly and self.content == FileFingerprint.of(files).content
            )
        except OSError:
            return False


def _hash_metadata(files: list[Path]) -> str:
    return hash_values([(file, file_signature(file)) for file in files])


def _to_json(value: Any) -> object:
    return str(value) if isinstance(value, Path) else value.item()


@dataclass(frozen=True)
class Manifest:
    """Attributes:
    key: stands for the settings, the files that they name, the weights and the version.
    sources: where the inputs were.
    files: by name, the results that the `formats` came to.
    """

    key: str
    sources: list[str]
    inputs: FileFingerprint
    formats: list[str]
    files: dict[str, FileFingerprint]
    outcome: Outcome

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        """None if there is none that can be read."""
        try:
            fields = json.loads((folder / MANIFEST_NAME).read_bytes())
            told: dict = {name: tuple(one) if type(one) is list else one for name, one in fields["outcome"].items()}
            outcome = replace(Outcome(**told), folder=folder, status="unchanged")
            files = {name: FileFingerprint(*stamp) for name, stamp in fields["files"].items()}
            return cls(
                fields["key"], fields["sources"], FileFingerprint(*fields["inputs"]), fields["formats"], files, outcome
            )
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None

    def write(self) -> None:
        with exports.atomic_output(self.outcome.folder, exports.STAGING_PREFIX) as stage:
            (stage / MANIFEST_NAME).write_text(json.dumps(asdict(self), default=_to_json))

    def is_current(self, key: str, inputs: list[Path], quickly: bool = False) -> bool:
        """Whether the capture is the one that these inputs and settings would give."""
        return (
            key == self.key
            and self.inputs.matches(inputs, quickly)
            and self._file_intact(capture_npz.FILENAME, quickly)
        )

    def files_intact(self, quickly: bool = False) -> bool:
        """Whether every file is as it was written."""
        return all(self._file_intact(name, quickly) for name in self.files)

    def _file_intact(self, name: str, quickly: bool) -> bool:
        return name in self.files and self.files[name].matches(list_files(self.outcome.folder / name), quickly)
