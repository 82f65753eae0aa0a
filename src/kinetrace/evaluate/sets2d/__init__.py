"""Readers of image datasets with 2D labels. The entry point is `read_set`.

Each entry of `SETS` is a module with `TITLE`, `LAYOUT`, `SPLITS` (the default first), `recognises(path)` and
`read(path, split)`. `projected` makes such a dataset from any of `sets3d`.
"""

from pathlib import Path
from types import ModuleType

from kinetrace.core.errors import InputError
from kinetrace.evaluate import sets3d
from kinetrace.evaluate.files.discovery import identify_dataset, translate_read_errors
from kinetrace.evaluate.sets2d import aic, coco, crowdpose, flic, jhmdb, lsp, mot, mpii, penn_action, posetrack
from kinetrace.evaluate.sets2d.dataset import Dataset2D, DatasetImage
from kinetrace.evaluate.sets2d.projected import project_set

__all__ = ["SETS", "Dataset2D", "DatasetImage", "find_splits", "read_set"]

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


def _identify(path: Path, name: str | None) -> ModuleType:
    """A 3D dataset is considered only if the files are not those of a 2D one."""
    with translate_read_errors(path, "a dataset", "Check the name and the folder."):
        is_2d = name is None and any(module.recognises(path) for module in SETS.values())
    return identify_dataset(path, SETS if is_2d else SETS | sets3d.SETS, name)


def find_splits(path: Path) -> tuple[str, ...]:
    """The dataset's splits, starting with the one on which results are published."""
    module = _identify(path, None)
    return module.SPLITS if module in SETS.values() else module.PROTOCOL.splits[::-1]


def read_set(path: Path, split: str | None = None, name: str | None = None) -> tuple[Dataset2D, str]:
    """Returns one split and its name. Unless `name` is given, the dataset is recognised from its files."""
    module = _identify(path, name)
    if module not in SETS.values():
        split = split or module.PROTOCOL.splits[-1]
        return project_set(module.PROTOCOL, sets3d.read_set(path, split, name), path), split
    split, hint = split or module.SPLITS[0], f"It needs {module.LAYOUT}."
    if split not in module.SPLITS:
        raise InputError(f"{path}: {module.TITLE} has no labelled split {split!r}. Use {', '.join(module.SPLITS)}.")
    with translate_read_errors(path, module.TITLE, hint):
        dataset: Dataset2D = module.read(path, split)
    if not len(dataset.labels):
        raise InputError(f"{path}: no labels of {module.TITLE}'s split {split!r} were found. {hint}")
    # A file holds one split, which its name identifies better than the default does.
    return dataset, path.name if path.suffix.lower() == ".json" else split
