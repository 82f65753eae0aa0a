"""ImageNet weights for a backbone, from timm's safetensors files."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from kinetrace.core.errors import InputError, ModelError
from kinetrace.models import hub

_WEIGHTS_FILE = "model.safetensors"


def load_backbone_weights(backbone: nn.Module, weights: str) -> None:
    """Every one of its parameters, from a file or a name on Hugging Face. The classifier is left behind."""
    path = _fetch_weights(weights)
    try:
        found = load_file(path)
    except (SafetensorError, OSError) as error:
        raise InputError(f"{weights}: this is no safetensors file ({error}). Give timm's {_WEIGHTS_FILE}.") from error
    wanted = {name: value for name, value in backbone.state_dict().items() if value.is_floating_point()}
    if unfit := [name for name, value in wanted.items() if name not in found or found[name].shape != value.shape]:
        raise InputError(
            f"{weights}: these weights are of another network; {len(unfit)} of {len(wanted)} do not fit, "
            f"such as {unfit[0]}. Give timm's weights for this --arch."
        )
    backbone.load_state_dict({name: found[name] for name in wanted}, strict=False)


def _fetch_weights(weights: str) -> Path:
    path = Path(weights).expanduser()
    if path.is_file():
        return path
    # A mistyped path must not be sent anywhere.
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
        kept = try_to_load_from_cache(weights, _WEIGHTS_FILE)
        return Path(kept if isinstance(kept, str) else hf_hub_download(weights, _WEIGHTS_FILE))
    except Exception as error:  # its own kinds, and those of its HTTP client
        raise ModelError(
            f"{weights}: Hugging Face did not serve these pretrained weights. Download their {_WEIGHTS_FILE} elsewhere and "
            "give it with --weights, or start from nothing with --weights none, which needs many times the labels."
        ) from error
