"""Draws a grid of augmented training samples with their labels, for checking them by eye."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from kinetrace.core.errors import InputError
from kinetrace.core.skeleton import Skeleton
from kinetrace.formats.output_folder import log_moves, replace_result
from kinetrace.train.pose2d.dataset import PoseDataset
from kinetrace.train.pose2d.recipe import Recipe

_ROWS, _COLUMNS, _TILE_HEIGHT_PX = 4, 6, 256
_SIDE_COLOURS = {"left": (255, 140, 0), "right": (0, 170, 255)}  # RGB
_MIDLINE_COLOUR = (255, 255, 255)


def write_contact_sheet(dataset: PoseDataset, recipe: Recipe, path: Path) -> None:
    """Left joints are orange and right joints are blue, so that swapped labels are easy to see."""
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"{path}: a contact sheet's name must end in .png or .jpg. Choose another.")
    batch = dataset.sampler(recipe)(np.random.default_rng(recipe.schedule.seed), _ROWS * _COLUMNS)
    samples = zip(batch["images"], batch["points"], batch["weights"], strict=True)
    tiles = [_draw_tile(image, points, weights, dataset.skeleton) for image, points, weights in samples]
    sheet = np.vstack([np.hstack(tiles[start : start + _COLUMNS]) for start in range(0, len(tiles), _COLUMNS)])
    try:
        with replace_result(path.parent, None) as (stage, moves):
            Image.fromarray(sheet).save(stage / path.name)
    except OSError as error:
        raise InputError(f"{path}: this cannot be written ({error.strerror}). Choose another path.") from error
    log_moves(moves)


def _draw_tile(image: np.ndarray, points: np.ndarray, weights: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    scale = _TILE_HEIGHT_PX / len(image)
    tile = cv2.resize(image, None, fx=scale, fy=scale)
    for person, labelled in zip((points + 0.5) * scale, weights > 0, strict=True):
        pixels = {skeleton.joints[n]: person[n].astype(int).tolist() for n in np.flatnonzero(labelled)}
        for start, end in skeleton.bones:
            if start in pixels and end in pixels:
                colour = _joint_colour(end) if _joint_colour(start) == _joint_colour(end) else _MIDLINE_COLOUR
                cv2.line(tile, pixels[start], pixels[end], colour, 1, cv2.LINE_AA)
        for joint, pixel in pixels.items():
            cv2.circle(tile, pixel, 3, _joint_colour(joint), cv2.FILLED, cv2.LINE_AA)
    return cv2.copyMakeBorder(tile, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=_MIDLINE_COLOUR)


def _joint_colour(joint: str) -> tuple[int, int, int]:
    return _SIDE_COLOURS.get(joint.partition("_")[0], _MIDLINE_COLOUR)
