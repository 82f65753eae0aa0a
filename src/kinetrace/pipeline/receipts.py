"""What a result in a batch was made from, so that a second run can tell whether it still stands."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from kinetrace.core.files import remembered_sha256, version_of
from kinetrace.formats import capture_npz, exports
from kinetrace.pipeline.outcome import Outcome

NAME = ".receipt.json"


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:32]


def files_at(path: Path) -> list[Path]:
    """A file, or a folder's own; none if there is no such thing, or it cannot be listed."""
    try:
        paths = sorted(path.iterdir()) if path.is_dir() else [path]
        return [one for one in paths if one.is_file() and (one == path or not one.name.startswith("."))]
    except OSError:
        return []


class Stamp(NamedTuple):
    """Of some files. `state` is quick to check; `content` is the same after a copy or a touch."""

    state: str
    content: str

    @classmethod
    def of(cls, files: Iterable[Path]) -> "Stamp":
        files = list(files)
        return cls(_state(files), digest([(file.name, remembered_sha256(file)) for file in files]))

    def fits(self, files: list[Path], quickly: bool) -> bool:
        try:
            return self.state == _state(files) or (not quickly and self.content == Stamp.of(files).content)
        except OSError:
            return False


def _state(files: list[Path]) -> str:
    return digest([(file, version_of(file)) for file in files])


def _plain(value: Any) -> object:
    return str(value) if isinstance(value, Path) else value.item()


@dataclass(frozen=True)
class Receipt:
    """Attributes:
    key: stands for the settings, the files that they name, the weights and the version.
    sources: where the inputs were.
    files: by name, the results that the `formats` came to.
    """

    key: str
    sources: list[str]
    inputs: Stamp
    formats: list[str]
    files: dict[str, Stamp]
    outcome: Outcome

    @classmethod
    def read(cls, folder: Path) -> "Receipt | None":
        """None if there is none that can be read."""
        try:
            fields = json.loads((folder / NAME).read_bytes())
            told: dict = {name: tuple(one) if type(one) is list else one for name, one in fields["outcome"].items()}
            outcome = replace(Outcome(**told), folder=folder, status="unchanged")
            files = {name: Stamp(*stamp) for name, stamp in fields["files"].items()}
            return cls(fields["key"], fields["sources"], Stamp(*fields["inputs"]), fields["formats"], files, outcome)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None

    def write(self) -> None:
        with exports.writing(self.outcome.folder, exports.SCRATCH) as stage:
            (stage / NAME).write_text(json.dumps(asdict(self), default=_plain))

    def holds(self, key: str, inputs: list[Path], quickly: bool = False) -> bool:
        """Whether the capture is the one that these inputs and settings would give."""
        return key == self.key and self.inputs.fits(inputs, quickly) and self._has(capture_npz.NAME, quickly)

    def whole(self, quickly: bool = False) -> bool:
        """Whether every file is as it was written."""
        return all(self._has(name, quickly) for name in self.files)

    def _has(self, name: str, quickly: bool) -> bool:
        return name in self.files and self.files[name].fits(files_at(self.outcome.folder / name), quickly)
