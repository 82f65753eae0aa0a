"""The mesh against rendered people, whose true vertices are known. Needs the extra `mesh`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import kinetrace
from benchmarks.peers.environments import WORK
from benchmarks.support.rendered_video import Performance
from kinetrace.body.model.shape import standard_offsets
from kinetrace.body.skinning import mesh
from kinetrace.body.skinning.armature import TO_Y_UP, t_pose_rotations
from kinetrace.body.skinning.silhouette_fit import vertex_areas
from kinetrace.core.geometry import nearest_rotation
from kinetrace.core.kinematics import forward_kinematics
from kinetrace.core.options import no_progress
from kinetrace.core.skeleton import BODY, DEFAULT_STATURE_M
from kinetrace.formats.animation.glb_mesh import fit_meshes
from kinetrace.formats.capture import capture_npz

if TYPE_CHECKING:
    from kinetrace.train.rendering.humans import Human

_PEOPLE, _SEEDS = {"val": 16, "test": 24}, {"val": 11, "test": 12}
MAX_WEIGHTS = {"slim": 0.95, "varied": 1.7}  # on Anny's scale; the first is that of the other rendered suites


def rendered_people(data: Path, split: str, population: str) -> Iterator[tuple["Human", kinetrace.Capture]]:
    """A new build for each clip, filmed for 1.6 s by one uncalibrated camera. The videos and captures are cached."""
    from kinetrace.train.rendering.humans import random_humans
    from kinetrace.train.rendering.images import Renderer

    for index, human in enumerate(
        random_humans(np.random.default_rng(_SEEDS[split]), _PEOPLE[split], MAX_WEIGHTS[population])
    ):
        folder = WORK / "body-shape" / population / f"{split}{index}"
        if not (folder / capture_npz.FILENAME).exists():
            folder.mkdir(parents=True, exist_ok=True)
            rng, video = np.random.default_rng([_SEEDS[split], index]), folder / "view.mp4"
            Performance.draw(data, split, index, human, rng).film(video, Renderer(human, rng), rng.uniform(-3, 3), rng)
            capture_npz.write(kinetrace.capture(video, people=1), folder / capture_npz.FILENAME)
        yield human, kinetrace.load(folder)


def true_t_pose(human: "Human") -> np.ndarray:
    """(V, 3) metres of the unclothed body, with Y up."""
    from kinetrace.train.rendering.humans import rig_rotations

    joints = forward_kinematics(BODY, standard_offsets(), t_pose_rotations())[None]
    (transforms,), _ = human.pose(rig_rotations(joints, np.eye(3)[None], np.zeros((1, 3))))
    skinning = np.tensordot(human.weights, transforms, 1)
    return (np.einsum("vab,vb->va", skinning[..., :3], human.vertices) + skinning[..., 3]) @ TO_Y_UP.T


def rig_bodies() -> list[mesh.AnnyBody]:
    """The baseline, as in release 0.1: the average build, with Anny's own bones put on the person's joints."""
    bodies = mesh.make_bodies(mesh.load_anny(), mesh.AVERAGE_GRID)
    for body in bodies:
        for side in ("Left", "Right"):
            body.heads[f"{side}Hand_End"] = body[f"{side}HandMiddle1"]
            body.heads[f"{side}Toe_End"] = mesh.foot_tip(body.vertices, body[f"{side}Foot"])
    return bodies


def _errors_mm(vertices: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(V,) after one rigid alignment, with no scaling."""
    ours, true = vertices - vertices.mean(axis=0), truth - truth.mean(axis=0)
    return 1000 * np.linalg.norm(ours @ nearest_rotation(ours.T @ true) - true, axis=1)


def _body_mass_index(vertices: np.ndarray, triangles: np.ndarray) -> float:
    """At the density of water."""
    return 1000 * abs(np.linalg.det(vertices[triangles]).sum()) / 6 / DEFAULT_STATURE_M**2


def rendered(data: Path, split: str = "test") -> Iterator[str]:
    baseline = rig_bodies()
    for population in MAX_WEIGHTS:
        errors, indices, unfitted = [], [], 0
        for human, capture in rendered_people(data, split, population):
            ((clip, fitted),), truth = fit_meshes(capture, no_progress), true_t_pose(human)
            (average,), areas = mesh.build_human_mesh(clip.rest), vertex_areas(truth, human.triangles)
            meshes = (
                mesh.stretch_closest(baseline, clip.rest),
                average.vertices,
                mesh.sample_builds(clip.rest).mean(axis=0),
                fitted.vertices,
            )
            errors.append([(e.mean(), np.average(e, weights=areas)) for e in (_errors_mm(v, truth) for v in meshes)])
            indices.append([_body_mass_index(vertices, human.triangles) for vertices in (truth, fitted.vertices)])
            unfitted += np.array_equal(fitted.vertices, average.vertices)
        (true, ours), means = np.transpose(indices), np.mean(errors, axis=0)
        yield (
            f"{population}: {len(errors)} people ({unfitted} not fitted), body mass index {true.mean():.1f} with an SD "
            f"of {true.std():.1f}; ours is off by {np.abs(ours - true).mean():.1f}, with a bias of "
            f"{np.mean(ours - true):+.1f} and r = {np.corrcoef(true, ours)[0, 1]:.2f}"
        )
        labels = ("Anny's bones", "anatomical joint centres", "and the mean build", "and silhouettes")
        for label, (by_vertex, by_area), change in zip(labels, means, means / means[0] - 1, strict=True):
            yield f"  {label}: {by_vertex:.1f} mm ({change[0]:+.0%}); weighted by area {by_area:.1f} ({change[1]:+.0%})"
