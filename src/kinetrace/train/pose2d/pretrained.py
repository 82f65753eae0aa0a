"""Loads ImageNet weights into a backbone, from timm's safetensors files."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from kinetrace.core.errors import InputError, ModelError
from kinetrace.models import hub

_WEIGHTS_FILE = "model.safetensors"


def load_backbone_weights(backbone: nn.Module, weights: str) -> None:
    """Loads every backbone parameter from a file or a Hugging Face repository. The classifier is ignored."""
    path = _fetch_weights(weights)
    try:
        found = load_file(path)
    except (SafetensorError, OSError) as error:
        raise InputError(
            f"{weights}: this is not a safetensors file ({error}). Give timm's {_WEIGHTS_FILE}."
        ) from error
    wanted = {name: value for name, value in backbone.state_dict().items() if value.is_floating_point()}
    if mismatched := [name for name, value in wanted.items() if name not in found or found[name].shape != value.shape]:
        raise InputError(
            f"{weights}: these weights are for another network; {len(mismatched)} of {len(wanted)} do not fit, "
            f"such as {mismatched[0]}. Give timm's weights for this `arch`."
        )
    backbone.load_state_dict({name: found[name] for name in wanted}, strict=False)


def _fetch_weights(weights: str) -> Path:
    path = Path(weights).expanduser()
    if path.is_file():
        return path
    # A mistyped local path must not be sent over the network.
    if (
        not hub.NAME_PATTERN.fullmatch(weights)
        or path.suffix in (".safetensors", ".pt", ".pth")
        or path.parent.is_dir()
    ):
        raise InputError(
            f"{weights}: there is no such file. Give a safetensors file, a name such as timm/..., or none."
        )
    from huggingface_hub import hf_hub_download, try_to_load_from_cache  # slow to import

    hub.disable_telemetry()
    try:
        cached = try_to_load_from_cache(weights, _WEIGHTS_FILE)
        return Path(cached if isinstance(cached, str) else hf_hub_download(weights, _WEIGHTS_FILE))
    except Exception as error:  # both the hub library and its HTTP client have their own exception types
        raise ModelError(
            f"{weights}: these weights could not be fetched from Hugging Face. Download {_WEIGHTS_FILE} elsewhere and "
            "pass it as `weights`, or train from scratch with `weights=None`, which needs many more labels."
        ) from error
