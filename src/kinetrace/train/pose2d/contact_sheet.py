"""A picture of augmented samples with their labels, as the network will get them."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from kinetrace.core.errors import InputError
from kinetrace.core.files import staging_folder
from kinetrace.core.skeleton import Skeleton
from kinetrace.train.pose2d.dataset import PoseDataset
from kinetrace.train.pose2d.recipe import Recipe

_ROWS, _COLUMNS, _TILE_HEIGHT_PX = 4, 6, 256
_SIDE_COLOURS = {"left": (255, 140, 0), "right": (0, 170, 255)}  # RGB
_MIDLINE_COLOUR = (255, 255, 255)


def write_contact_sheet(material: PoseDataset, recipe: Recipe, path: Path) -> None:
    """Left is orange and right is blue, so that a wrong side shows."""
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"{path}: --sheet is a picture, whose name ends in .png or .jpg. Choose another.")
    batch = material.sampler(recipe)(np.random.default_rng(recipe.schedule.seed), _ROWS * _COLUMNS)
    samples = zip(batch["pictures"], batch["points"], batch["weights"], strict=True)
    tiles = [_draw_tile(picture, points, weights, material.skeleton) for picture, points, weights in samples]
    sheet = np.vstack([np.hstack(tiles[at : at + _COLUMNS]) for at in range(0, len(tiles), _COLUMNS)])
    try:
        with staging_folder(path.parent) as stage:
            Image.fromarray(sheet).save(stage / path.name)
    except OSError as error:
        raise InputError(f"{path}: this cannot be written ({error.strerror}). Choose another --sheet.") from error


def _draw_tile(picture: np.ndarray, points: np.ndarray, weights: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    scale = _TILE_HEIGHT_PX / len(picture)
    tile = cv2.resize(picture, None, fx=scale, fy=scale)
    for person, labelled in zip((points + 0.5) * scale, weights > 0, strict=True):
        at = {skeleton.joints[n]: person[n].astype(int).tolist() for n in np.flatnonzero(labelled)}
        for start, end in skeleton.bones:
            if start in at and end in at:
                colour = _joint_colour(end) if _joint_colour(start) == _joint_colour(end) else _MIDLINE_COLOUR
                cv2.line(tile, at[start], at[end], colour, 1, cv2.LINE_AA)
        for joint, place in at.items():
            cv2.circle(tile, place, 3, _joint_colour(joint), cv2.FILLED, cv2.LINE_AA)
    return cv2.copyMakeBorder(tile, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=_MIDLINE_COLOUR)


def _joint_colour(joint: str) -> tuple[int, int, int]:
    return _SIDE_COLOURS.get(joint.partition("_")[0], _MIDLINE_COLOUR)
