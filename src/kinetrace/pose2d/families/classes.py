"""Finds which of a detector's classes are people, from the `names` that Ultralytics writes in its metadata."""

import ast
import re

from kinetrace.core.errors import InputError
from kinetrace.pose2d.families.model_file import METADATA_PREFIX, ModelFile

_PERSON_NAME = re.compile(r"(person|people|human|pedestrian|athlete|player|goalkeeper|referee)s?", re.IGNORECASE)
_MAX_NAMES_CHARACTERS = 1_000_000


def read_class_names(file: ModelFile) -> list[str]:
    """Returns the names in class order, or none if the file does not name its classes."""
    text = file.signature.metadata.get("names", "[]")
    try:
        names = ast.literal_eval(text[:_MAX_NAMES_CHARACTERS])
        if isinstance(names, dict):
            by_index = {int(index): name for index, name in names.items()}
            names = [by_index[index] for index in range(len(by_index))]
        return [str(name) for name in names]
    except (SyntaxError, ValueError, TypeError, KeyError, MemoryError, RecursionError) as error:
        raise InputError(
            f"{file.path}: in its metadata, names must be like {{0: 'person'}}; it is {text!r:.80}."
        ) from error


def find_person_classes(file: ModelFile, class_count: int | None = None) -> list[int]:
    """Returns the classes that are people. Without names that is class 0, as in COCO.

    `class_count` is how many classes the outputs have room for, if their shape shows that.
    """
    names = read_class_names(file)
    if file.has_metadata("person_class"):
        classes = [int(file.read_numbers("person_class", (0,), minimum=0)[0])]
    else:
        classes = [index for index, name in enumerate(names or ["person"]) if _PERSON_NAME.fullmatch(name.strip())]
    if not classes or (class_count is not None and max(classes) >= class_count):
        raise InputError(
            f"{file.path}: none of its classes is a person ({', '.join(names)[:200] or 'they have no names'}). Give a "
            f"model that detects people, or state the class's number in its metadata as {METADATA_PREFIX}person_class."
        )
    return classes
