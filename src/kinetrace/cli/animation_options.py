"""The flags of `core.options.AnimationOptions`, which several commands share."""

from pathlib import Path
from typing import Annotated

import typer

CharacterOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A rigged GLB or VRM character to put the motion on.")
]
RootBoneOption = Annotated[
    bool, typer.Option("--root-bone", help="Give GLB and FBX a root bone that carries the travel and the heading.")
]
InPlaceOption = Annotated[bool, typer.Option("--in-place", help="Remove the travel from BVH, GLB and FBX.")]
