"""Tells captures apart, and finds the files in a folder that would be mistaken for a new capture's."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from kinetrace.core.capture import CaptureData
from kinetrace.core.errors import InputError
from kinetrace.core.files import cached_sha256
from kinetrace.formats import output_folder
from kinetrace.formats.capture import capture_npz, source_paths
from kinetrace.formats.output_folder import ResultId
from kinetrace.formats.writers import WRITERS

CAPTURE_KIND, SCORE_KIND, GAIT_KIND = "capture", "score", "gait"
MANIFEST_NAME = ".receipt.json"  # a batch's record of what the capture was made from
# Names are used only for files that the ledger lacks: the user's, and those of an earlier release.
SCORE_FILENAME = re.compile(r"score\.(html|json|csv)|score-(attempt|reference)(-copy)*\.(mp4|webm)")
# The subfolders that `export`, `merge`, `edit` and `live` make beside a capture.
_DERIVED_FOLDER = re.compile(r"person\d+|(merged|edited)(-\d+)?|filtered-[\d.]+hz(-zeroed)?|zeroed")


def identify_capture(capture: CaptureData) -> ResultId:
    """The key covers every value and setting, but not where the sources are or what they are called."""
    views = tuple(replace(view, source="", source_hint="") for view in capture.views)
    key = capture_npz.sha256_of_value(replace(source_paths.hide_setting_paths(capture), views=views))
    return ResultId(CAPTURE_KIND, key, identify_recording(capture) or key)


def identify_recording(capture: CaptureData) -> str:
    """A hash of the sources and their time ranges. Empty for a live camera, which cannot be hashed."""
    parts = []
    for view in capture.views:
        source = Path(view.source)
        sha256 = view.sha256 or (cached_sha256(source) if source.is_absolute() and source.is_file() else "")
        if not sha256:
            return ""
        parts.append(f"{sha256} {view.start} {view.end}")
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()


def identify_stored_capture(folder: Path) -> ResultId | None:
    """None if the folder has no capture, or one that is damaged and unknown to the ledger."""
    path, entry = folder / capture_npz.FILENAME, output_folder.read_ledger(folder).get(capture_npz.FILENAME)
    if not (entry and output_folder.has_content(path, entry.sha256)):
        with suppress(InputError):
            return identify_capture(capture_npz.read(path))
    return entry.result if entry else None


@dataclass(frozen=True)
class CaptureReplacement:
    """Writing a capture's files into a folder.

    Attributes:
        previous: the capture that the folder holds.
        complete_formats: the formats that are written for everyone, so that any other file of theirs is out of place.
    """

    folder: Path
    previous: ResultId | None
    result: ResultId
    complete_formats: list[str]
    with_capture: bool

    def is_stale(self, name: str, owner: ResultId | None) -> bool:
        """An `output_folder.IsStale`."""
        if owner and owner.kind == SCORE_KIND:  # a score of a `Person` does not know its recording
            return self._is_new and owner.subject != self.result.subject if owner.subject else self._replaces_another
        if owner:
            return owner.kind == GAIT_KIND and self._is_new  # its tables have the same names as a capture's
        if self._replaces_another and (name == MANIFEST_NAME or SCORE_FILENAME.fullmatch(name)):
            return True
        if self._replaces_another and _DERIVED_FOLDER.fullmatch(name):
            return self._is_derived_from_previous(self.folder / name)
        return bool(self._filenames.fullmatch(name))

    @property
    def _is_new(self) -> bool:
        return self.with_capture and self.previous != self.result

    @property
    def _replaces_another(self) -> bool:
        return self._is_new and self.previous is not None

    @cached_property
    def _filenames(self) -> re.Pattern[str]:
        formats = WRITERS if self._is_new else self.complete_formats
        return re.compile("|".join(WRITERS[name].filename_pattern for name in formats))

    def _is_derived_from_previous(self, subfolder: Path) -> bool:
        """A batch's clip may have such a name too."""
        score = output_folder.read_ledger(subfolder).get("score.json")
        derived = identify_stored_capture(subfolder) or (score.result if score else None)
        if derived is None or self.previous is None or (subfolder / MANIFEST_NAME).exists():
            return False
        return derived.subject in (self.previous.subject, "")
