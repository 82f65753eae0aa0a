"""FLIC (Sapp and Taskar, CVPR 2013): upper bodies in films."""

from pathlib import Path

from kinetrace.evaluate.finding import files_in
from kinetrace.evaluate.matlab import read_mat
from kinetrace.evaluate.poses2d import Poses
from kinetrace.evaluate.sets2d.labelled import FROM_MATLAB, LabelledSet, photos_of

TITLE, SPLITS, LAYOUT = "FLIC", ("test", "train"), "examples.mat, and the pictures in images"
JOINTS = (
    *(f"{side}_{part}" for side in ("left", "right") for part in ("shoulder", "elbow", "wrist")),
    *("left_hip", "right_hip", "left_eye", "right_eye", "nose"),
)
_OF_29 = [0, 1, 2, 3, 4, 5, 6, 9, 12, 13, 16]


def recognises(path: Path) -> bool:
    return bool(files_in(path, "examples.mat"))


def read(path: Path, split: str) -> LabelledSet:
    file = files_in(path, "examples.mat")[0]
    people = [person for person in read_mat(file, simplify=False)["examples"].ravel() if person[f"is{split}"].item()]
    pictures, places = photos_of([person["filepath"].item() for person in people])
    labels = Poses.of(JOINTS, places, [person["coords"].T[_OF_29] for person in people])
    note = "What is published is the PCK of elbows and of wrists: see the joints apart."
    return LabelledSet(TITLE, file.with_name("images"), pictures, labels, FROM_MATLAB, "torso", notes=(note,))
