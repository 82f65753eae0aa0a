"""Tunes a lifter to a user's own videos, which have no 3D labels."""

import copy
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Unpack

import numpy as np
import onnx
import torch

from kinetrace.core.errors import InputError
from kinetrace.core.options import Device, PathLike, Progress, no_progress
from kinetrace.core.skeleton import BODY, LIMB_JOINTS
from kinetrace.evaluate import cmu
from kinetrace.lift.features import FEATURES, INPUTS
from kinetrace.lift.lifter import SHIPPED
from kinetrace.lift.network import LiftingNetwork
from kinetrace.pipeline.options import Given, Options
from kinetrace.train.fingerprint import fingerprint
from kinetrace.train.history import History
from kinetrace.train.lifters.base import folded, mpjpe, weighted
from kinetrace.train.lifters.footage import Footage, read_tracks
from kinetrace.train.lifters.lessons import BothHalves, bone_lengths, halves
from kinetrace.train.lifters.motions import MotionSampler
from kinetrace.train.lifters.observations import Observer
from kinetrace.train.lifters.recipe import ADAPTING, Recipe
from kinetrace.train.lifters.simulated import Simulated
from kinetrace.train.lifters.temporal import TemporalLifter
from kinetrace.train.lifters.training import write_lifter
from kinetrace.train.onnx_export import require_output
from kinetrace.train.schedule import Schedule
from kinetrace.train.trainer import Batch, Draw, fit, require_device, tensors

_BATCH, _HELD_OUT = 16, 32
_REPROJECTION = 0.3  # a 2D model's errors are as large as the lifter's, so its word counts for less than a label's
_OUTLIER = 0.04  # metres, past which a keypoint is more likely wrong than the lifter is
_IN_INPUTS, _IN_BODY = INPUTS.indices(LIMB_JOINTS), BODY.indices(LIMB_JOINTS)


def adapt_lifter(
    videos: Sequence[PathLike],
    output: PathLike,
    motion: PathLike | None = None,
    schedule: Schedule = ADAPTING,
    *,
    progress: Progress = no_progress,
    **options: Unpack[Given],
) -> History:
    """Writes a copy of the shipped lifter, or of `lifter`, tuned so that its poses project onto these people.

    Args:
        videos: videos, keypoint files or captures, or folders of them. `options` are those of `kinetrace.capture`.
        motion: a motion set to go on learning from meanwhile. Without one, the videos' own motion is filmed from
            new directions, and the lifter is held to the answers that it gave for that before.

    Raises:
        InputError: a file cannot be used, or nobody is in view for long enough.
    """
    given, output = Options.of(**options), Path(output)
    device: Device = given.device
    original = given.lifter or SHIPPED
    if not isinstance(original, Path):
        raise InputError(f"{original}: only a lifter's file can be adapted.")
    require_output(output)
    if output.resolve() == original.resolve():
        raise InputError(f"{output}: this is the lifter to adapt, which would be lost. Choose another -o.")
    require_device(device)
    start = LiftingNetwork(original)
    recipe, network = _loaded(original, start)
    tracks = read_tracks([Path(video) for video in videos], given, progress)
    clips = cmu.read_clips(Path(motion), "train") if motion else [track.as_clip(start) for track in tracks]
    small = replace(recipe, batch=_BATCH)
    footage = Footage(tracks, small)
    held = Footage(tracks, replace(recipe, batch=_HELD_OUT))(np.random.default_rng(0))
    lesson = _Adapting(
        network,
        BothHalves(Simulated(MotionSampler(clips), Observer(), small), footage),
        held,
        None if motion else copy.deepcopy(network).requires_grad_(False),
    )
    settings = {"lifter": start.sha256, "frames": len(footage), "clips": len(clips)}
    data = fingerprint([*(track.points for track in tracks), *(clip.positions for clip in clips if motion)])

    def write(history: History) -> None:
        about = {"adapted": json.dumps(settings | asdict(replace(schedule, steps=history.steps)))}
        write_lifter(network, start.card, recipe, output, about | {"credit": start.metadata.get("credit", "")})

    return fit(lesson, schedule, output, {**settings, "data": data}, write, device, progress)


@dataclass(frozen=True)
class _Adapting:
    network: TemporalLifter
    draw: Draw
    sample: dict[str, np.ndarray]
    teacher: TemporalLifter | None

    def losses(self, batch: Batch, done: float) -> dict[str, torch.Tensor]:
        labelled, unlabelled, both = halves(batch)
        known, poses = self.network.predict(both).chunk(2)
        if self.teacher:
            labelled["truth"] = self.teacher.to(known.device).predict(labelled)
        lengths = bone_lengths(BODY, known.detach(), labelled) - bone_lengths(BODY, poses, unlabelled)
        reprojection = _REPROJECTION * self._reprojection(poses, unlabelled)
        return {"mpjpe": mpjpe(known, labelled), "reprojection": reprojection, "bones": lengths.abs().mean()}

    def validate(self) -> dict[str, float]:
        batch = tensors(self.sample, self.network)
        return {"reprojection_mm": 1000 * self._reprojection(self.network.predict(batch), batch).item()}

    def _reprojection(self, poses: torch.Tensor, batch: Batch) -> torch.Tensor:
        """Metres between the limbs' keypoints and the poses, at the best shift and scale: the lens is unknown."""
        trust = batch["confidence"][..., _IN_INPUTS, None] ** 2
        trust = trust / trust.mean(dim=2, keepdim=True).clamp(min=1e-6)
        flat, seen = (
            points - (points * trust).mean(dim=2, keepdim=True)
            for points in (poses[:, :, _IN_BODY, :2], batch["points"][:, :, _IN_INPUTS])
        )
        size, seen_size = ((trust * points**2).sum(dim=(2, 3), keepdim=True) + 1e-9 for points in (flat, seen))
        misses = (flat - seen * (size / seen_size).sqrt()).norm(dim=-1, keepdim=True)
        return weighted(_OUTLIER * torch.tanh(misses / _OUTLIER) * trust, batch)


def _loaded(path: Path, start: LiftingNetwork) -> tuple[Recipe, TemporalLifter]:
    if start.card.encoding != "body":
        raise InputError(f"{path}: only a lifter of the shipped kind can be adapted, and this has a paper's --arch.")
    try:
        recipe = Recipe(**json.loads(start.metadata["recipe"]) | {"schedule": Schedule()})
        network = TemporalLifter(FEATURES, len(BODY), recipe)
        stored = {t.name.removesuffix(".half"): t for t in onnx.load(path, load_external_data=False).graph.initializer}
        names = folded(network).state_dict()
        network.load_state_dict({name: torch.tensor(onnx.numpy_helper.to_array(stored[name])) for name in names})
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path}: its weights are not as `kinetrace train lifter` wrote them.") from error
    return recipe, network
