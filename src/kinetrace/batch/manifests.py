"""The manifest in each result's folder records what the result was made from, so that a second run can skip it."""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from kinetrace.batch.outcome import Outcome
from kinetrace.core.files import RESULT_STAGING_PREFIX, cached_sha256, file_signature, staging_path
from kinetrace.formats import exports
from kinetrace.formats.capture import capture_npz
from kinetrace.formats.capture.identity import MANIFEST_NAME as MANIFEST_NAME


def hash_values(*values: object) -> str:
    """A 128-bit hexadecimal hash of the values as JSON. What JSON cannot hold counts by its `str`."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:32]


def hash_path(path: Path) -> str:
    """Stands for a source's path in a manifest, which is sent on with its folder."""
    return hash_values(os.path.abspath(path))  # noqa: PTH100 (it also removes "..")


def list_files(path: Path) -> list[Path]:
    """The file itself, or a folder's files that are not hidden. Empty if the path is missing or cannot be listed."""
    try:
        entries = sorted(path.iterdir()) if path.is_dir() else [path]
        return [entry for entry in entries if entry.is_file() and (entry == path or not entry.name.startswith("."))]
    except OSError:
        return []


class FileFingerprint(NamedTuple):
    """Two hashes of a list of files.

    Attributes:
        metadata: of their paths, sizes and dates, which is quick to check.
        content: of their names and bytes, which a copy or a touch does not change.
    """

    metadata: str
    content: str

    @classmethod
    def of(cls, files: Iterable[Path]) -> "FileFingerprint":
        files = list(files)
        return cls(_hash_metadata(files), _hash_content(files))

    def matches(self, files: list[Path], metadata_only: bool = False) -> bool:
        try:
            return self.metadata == _hash_metadata(files) or (
                not metadata_only and self.content == _hash_content(files)
            )
        except OSError:
            return False


def _hash_metadata(files: list[Path]) -> str:
    return hash_values([(file, file_signature(file)) for file in files])


def _hash_content(files: list[Path]) -> str:
    return hash_values([(file.name, cached_sha256(file)) for file in files])


@dataclass(frozen=True)
class Manifest:
    """The field names are the keys of the stored JSON.

    Attributes:
        key: `cache_keys.settings_key`, a hash of the settings, the files that they name, the weights and the version.
        sources: the `hash_path` of each input.
        files: by name, each file or folder that was written for the `formats`.
    """

    key: str
    sources: list[str]
    inputs: FileFingerprint
    formats: list[str]
    files: dict[str, FileFingerprint]
    outcome: Outcome

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        """None if the folder has no manifest, or a damaged one."""
        try:
            stored = json.loads((folder / MANIFEST_NAME).read_bytes())
            fields: dict = {
                name: tuple(item) if type(item) is list else item for name, item in stored["outcome"].items()
            }
            outcome = replace(Outcome(**fields), folder=folder, status="unchanged")
            files = {name: FileFingerprint(*hashes) for name, hashes in stored["files"].items()}
            inputs = FileFingerprint(*stored["inputs"])
            # Earlier releases stored the paths themselves.
            sources = [hash_path(Path(name)) if Path(name).is_absolute() else name for name in stored["sources"]]
            return cls(stored["key"], sources, inputs, stored["formats"], files, outcome)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None

    def write(self) -> None:
        """Replaces the file atomically. It is not flushed to the disk, since losing it only repeats the work."""
        folder = self.outcome.folder
        outcome = vars(self.outcome) | {"folder": Path(), "notes": self.outcome.lasting_notes}
        draft = staging_path(folder, RESULT_STAGING_PREFIX)
        with exports.translate_write_errors(folder):
            try:
                draft.write_text(json.dumps(vars(self) | {"outcome": outcome}, default=_to_json))
                draft.replace(folder / MANIFEST_NAME)
            finally:
                draft.unlink(missing_ok=True)

    def is_current(self, key: str, inputs: list[Path], metadata_only: bool = False) -> bool:
        """Whether the folder's capture is the one that these settings and inputs would give."""
        return (
            key == self.key
            and self.inputs.matches(inputs, metadata_only)
            and self._file_intact(capture_npz.FILENAME, metadata_only)
        )

    def files_intact(self, metadata_only: bool = False) -> bool:
        """Whether every file is as it was written."""
        return all(self._file_intact(name, metadata_only) for name in self.files)

    def _file_intact(self, name: str, metadata_only: bool) -> bool:
        return name in self.files and self.files[name].matches(list_files(self.outcome.folder / name), metadata_only)


def _to_json(value: Any) -> object:
    """Converts a path or a NumPy scalar."""
    return str(value) if isinstance(value, Path) else value.item()
