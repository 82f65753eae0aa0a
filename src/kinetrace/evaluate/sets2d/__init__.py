"""Sets of pictures with 2D labels.

One set is one entry of `SETS`: a module with `TITLE`, `LAYOUT`, `SPLITS` (the usual one first), `recognises(path)`
and `read(path, split)`.
"""

from pathlib import Path

from kinetrace.core.errors import InputError
from kinetrace.evaluate.files.discovery import identify_dataset, translate_read_errors
from kinetrace.evaluate.sets2d import aic, coco, crowdpose, flic, jhmdb, lsp, mot, mpii, penn_action, posetrack
from kinetrace.evaluate.sets2d.dataset import Dataset2D, DatasetImage

__all__ = ["SETS", "Dataset2D", "DatasetImage", "read_set"]

SETS = {
    "coco": coco,
    "crowdpose": crowdpose,
    "mpii": mpii,
    "lsp": lsp,
    "flic": flic,
    "aic": aic,
    "posetrack": posetrack,
    "penn": penn_action,
    "jhmdb": jhmdb,
    "mot": mot,
}


def read_set(path: Path, split: str | None = None, name: str | None = None) -> tuple[Dataset2D, str]:
    """A split, and its name. Without its `name` in `SETS`, the set is recognised from its folder or file of labels."""
    module = identify_dataset(path, SETS, name)
    split, needs = split or module.SPLITS[0], f"It needs {module.LAYOUT}."
    if split not in module.SPLITS:
        raise InputError(f"{path}: {module.TITLE} has no split {split!r} with labels. Give {', '.join(module.SPLITS)}.")
    with translate_read_errors(path, module.TITLE, needs):
        labelled: Dataset2D = module.read(path, split)
    if not len(labelled.labels):
        raise InputError(f"{path}: no label of {module.TITLE}'s split {split!r} is there. {needs}")
    # A file holds one split, and its name says which better than the default does.
    return labelled, path.name if path.suffix.lower() == ".json" else split
