"""Readers of image datasets with 2D labels. The entry point is `read_set`.

Each entry of `SETS` is a module with `TITLE`, `LAYOUT`, `SPLITS` (the default first), `recognises(path)` and
`read(path, split)`.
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
    """Returns one split and its name. Unless `name` is given, the dataset is recognised from its files."""
    module = identify_dataset(path, SETS, name)
    split, hint = split or module.SPLITS[0], f"It needs {module.LAYOUT}."
    if split not in module.SPLITS:
        raise InputError(f"{path}: {module.TITLE} has no labelled split {split!r}. Use {', '.join(module.SPLITS)}.")
    with translate_read_errors(path, module.TITLE, hint):
        dataset: Dataset2D = module.read(path, split)
    if not len(dataset.labels):
        raise InputError(f"{path}: no labels of {module.TITLE}'s split {split!r} were found. {hint}")
    # A file holds one split, which its name identifies better than the default does.
    return dataset, path.name if path.suffix.lower() == ".json" else split
