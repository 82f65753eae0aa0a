"""Fits a mesh's build to a person's silhouettes, with the skeleton and its motion held fixed.

The build is a few principal components of example meshes. The residuals are the distances from the posed mesh's outline
to each silhouette's, as in ICP. Nuisance parameters keep other causes out of the build: each bone may shift in
each image, for the error of the pose, and each has a margin in all of them, for clothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from kinetrace.body.skinning.armature import SkinnedMesh, TPose
from kinetrace.core.camera import Camera
from kinetrace.core.geometry import unit_vector

# The bones whose outline counts, and the garment over each. Hair, shoes and fingers say nothing of the build.
_GARMENTS = {"Hips": "trousers", "Spine": "shirt", "Spine1": "shirt", "Spine2": "shirt", "Neck": "none"}
_GARMENTS |= {
    side + bone: garment
    for side in ("Left", "Right")
    for bone, garment in (
        ("Shoulder", "shirt"),
        ("Arm", "shirt"),
        ("ForeArm", "sleeve"),
        ("UpLeg", "trousers"),
        ("Leg", "hem"),
    )
}
_MIN_SKIN_WEIGHT = 0.9  # that a vertex of the outline has on those bones
_MAX_OUTLINE_COSINE = 0.2  # between its normal and the line of sight
_CLEARANCES_PX = np.array(
    [2.5, 5.0]
)  # how far outside it no other part of the mesh may be, since masks close narrow gaps
_MIN_NORMAL_AGREEMENT = 0.5  # the cosine between its normal and the silhouette's
_MIN_IOU = 0.65  # of the mesh and a silhouette; with less, one of them is wrong or the person is partly hidden
_ITERATIONS = 4


@dataclass(frozen=True)
class SilhouetteFitConfig:
    """Lengths are metres on the body.

    Attributes:
        build_sd: of a component, in the SDs of the example meshes.
        margins_m: by garment, how far a silhouette usually lies outside the skin. These leave no bias in the
            volume of rendered people, whose clothes are up to 26 mm loose.
        garment_sd_m, bone_sd_m: of a person's margins: the part that a garment's bones share, and each bone's own.
        shift_sd_m: of a bone's place in one image.
        outline_sd_m, outline_step_m: of a silhouette's outline, and the length over which that error is the same.
    """

    components: int = 4
    build_sd: float = 1.0
    margins_m: tuple[tuple[str, float], ...] = (
        ("shirt", 0.018),
        ("trousers", 0.013),
        ("hem", 0.008),
        ("sleeve", 0.007),
        ("none", 0.004),
    )
    garment_sd_m: float = 0.006
    bone_sd_m: float = 0.007
    shift_sd_m: float = 0.03
    outline_sd_m: float = 0.02
    outline_step_m: float = 0.1


@dataclass(frozen=True, eq=False)
class Silhouette:
    """A person's mask in one image, and their pose at that moment.

    Attributes:
        mask: (S, S) True on the person.
        to_image: (2, 3) the affine transform from its pixels to the camera's.
        transforms: (B, 3, 4) from the rest pose to the camera's axes, for each bone.
    """

    mask: np.ndarray
    to_image: np.ndarray
    camera: Camera
    transforms: np.ndarray


def fit_build(
    mesh: SkinnedMesh, rest: TPose, examples: np.ndarray, silhouettes: Sequence[Silhouette], config: SilhouetteFitConfig
) -> tuple[SkinnedMesh, int]:
    """Returns the fitted mesh, and how many silhouettes matched it. With none, it is `mesh` itself.

    `examples` are (N, V, 3) vertices of that mesh for other builds on the same armature.
    """
    mean, weights = examples.mean(axis=0), mesh.weights[:, rest.armature.indices(_GARMENTS)]
    basis = _principal_components(examples - mean, vertex_areas(mesh.vertices, mesh.triangles), config.components)
    usual_margins, information = _prior(config)
    outlines = [_Outline(silhouette, mesh, weights, config) for silhouette in silhouettes]
    build, margins, fitted = np.zeros(len(basis)), usual_margins, replace(mesh, vertices=mean)
    for _ in range(_ITERATIONS):
        hessian, rhs = information.copy(), -information @ np.append(build, margins - usual_margins)
        normals = fitted.normals
        outlines = [outline for outline in outlines if outline.linearize(fitted.vertices, normals, basis, margins)]
        for outline in outlines:
            hessian += outline.hessian
            rhs += outline.rhs
        step = np.linalg.solve(hessian, rhs)
        for outline in outlines:
            outline.update_shifts(step)
        build, margins = build + step[: len(basis)], margins + step[len(basis) :]
        fitted = replace(mesh, vertices=mean + np.tensordot(build, basis, 1))
    return (fitted, len(outlines)) if outlines else (mesh, 0)


def vertex_areas(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """(V,) square metres. Most vertices are on the face, the hands and the feet, so they cannot count equally."""
    a, b, c = vertices[triangles].swapaxes(0, 1)
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 6
    return np.bincount(triangles.ravel(), areas.repeat(3), len(vertices))


def _principal_components(deviations: np.ndarray, areas: np.ndarray, count: int) -> np.ndarray:
    """(K, V, 3) metres for one SD of each component, from (N, V, 3) deviations from the mean."""
    weighted = (deviations * np.sqrt(areas)[:, None]).reshape(len(deviations), -1)
    mixtures = np.linalg.eigh(weighted @ weighted.T)[1][:, : -count - 1 : -1]
    return np.tensordot(mixtures.T, deviations, 1) / np.sqrt(len(deviations))


def _prior(config: SilhouetteFitConfig) -> tuple[np.ndarray, np.ndarray]:
    """The usual margin of each bone, and the information matrix of the components followed by the margins."""
    garments, count = np.array(list(_GARMENTS.values())), config.components
    covariance = np.diag([config.build_sd**2] * count + [config.bone_sd_m**2] * len(garments))
    covariance[count:, count:] += config.garment_sd_m**2 * (garments[:, None] == garments)
    return np.array([dict(config.margins_m)[garment] for garment in garments]), np.linalg.inv(covariance)


class _Outline:
    """One silhouette's part in the normal equations, with its own shifts eliminated by the Schur complement."""

    hessian: np.ndarray
    rhs: np.ndarray

    def __init__(
        self, silhouette: Silhouette, mesh: SkinnedMesh, weights: np.ndarray, config: SilhouetteFitConfig
    ) -> None:
        self._silhouette, self._triangles, self._weights, self._config = silhouette, mesh.triangles, weights, config
        self._skinning = (mesh.weights @ silhouette.transforms.reshape(-1, 12)).reshape(-1, 3, 4).astype(np.float32)
        self._camera = replace(silhouette.camera, rotation=np.eye(3), translation=np.zeros(3))
        self._to_mask = cv2.invertAffineTransform(silhouette.to_image)
        self._shifts = np.zeros((weights.shape[1], 2))  # metres along the mask's axes
        # Signed pixels from the silhouette's edge, which lies half a pixel from the centres on either side of it.
        inside, outside = (
            cv2.distanceTransform(side.astype(np.uint8), cv2.DIST_L2, 0) for side in (silhouette.mask, ~silhouette.mask)
        )
        distance = cv2.GaussianBlur(np.where(silhouette.mask, 0.5 - inside, outside - 0.5), (3, 3), 0)
        self._field = np.dstack([distance, *np.gradient(distance)[::-1]])

    def linearize(self, vertices: np.ndarray, normals: np.ndarray, basis: np.ndarray, margins: np.ndarray) -> bool:
        """Sets `hessian` and `rhs` for the components and margins. Returns False if the silhouette does not match."""
        config, turns = self._config, self._skinning[..., :3]
        points = np.einsum("vab,vb->va", turns, vertices) + self._skinning[..., 3]
        normals = unit_vector(np.einsum("vab,vb->va", turns, normals))
        pixels = self._project(points)
        if not np.isfinite(pixels).all():
            return False
        pixels_per_m = self._camera.matrix[0, 0] * np.linalg.norm(self._to_mask[0, :2]) / points[:, 2]
        pixels += pixels_per_m[:, None] * (self._weights @ self._shifts)
        covered, mask = self._rasterise(pixels), self._silhouette.mask
        if np.count_nonzero(covered & mask) <= _MIN_IOU * np.count_nonzero(covered | mask):
            return False

        edge_on = np.abs((normals * unit_vector(points)).sum(axis=1)) < _MAX_OUTLINE_COSINE
        rows = np.flatnonzero(edge_on & (self._weights.sum(axis=1) > _MIN_SKIN_WEIGHT))
        outwards = unit_vector(self._project(points[rows] + 0.01 * normals[rows]) - self._project(points[rows]))
        beside = pixels[rows, None] + _CLEARANCES_PX[:, None] * outwards[:, None]
        distance, *gradient = _sample(self._field, pixels[rows, None])[:, 0].T
        usable = _sample(covered.astype(np.float32), beside).max(axis=1) < 0.5
        usable &= (np.transpose(gradient) * outwards).sum(axis=1) > _MIN_NORMAL_AGREEMENT
        if not usable.any():
            return False
        rows, outwards, weights = rows[usable], outwards[usable], self._weights[rows[usable]]
        residuals = -distance[usable] / pixels_per_m[rows] - weights @ margins

        # Vertices that crowd a stretch of the outline share its weight.
        spacing = np.linalg.norm(points[rows, None] - points[rows], axis=-1)
        information = 1 / np.count_nonzero(spacing < config.outline_step_m / 2, axis=1) / config.outline_sd_m**2
        information /= 1 + (residuals / (2 * config.outline_sd_m)) ** 2
        along_normals = np.einsum("va,vab,kvb->vk", normals[rows], turns[rows], basis[:, rows], optimize=True)
        shared = np.hstack([along_normals, weights])
        own = (weights[..., None] * outwards[:, None]).reshape(len(rows), -1)
        weighted = own.T * information
        self._solution = np.linalg.solve(
            weighted @ own + np.eye(own.shape[1]) / config.shift_sd_m**2,
            np.column_stack([weighted @ shared, weighted @ residuals - self._shifts.ravel() / config.shift_sd_m**2]),
        )
        reduced = (shared.T * information) @ (np.column_stack([shared, residuals]) - own @ self._solution)
        self.hessian, self.rhs = reduced[:, :-1], reduced[:, -1]
        return True

    def update_shifts(self, step: np.ndarray) -> None:
        self._shifts += (self._solution[:, -1] - self._solution[:, :-1] @ step).reshape(-1, 2)

    def _project(self, points: np.ndarray) -> np.ndarray:
        return self._camera.project(points) @ self._to_mask[:, :2].T + self._to_mask[:, 2]

    def _rasterise(self, pixels: np.ndarray) -> np.ndarray:
        """Closes the wireframe, whose triangles are a few pixels wide. OpenCV's fill would cancel overlaps."""
        covered = np.zeros(self._silhouette.mask.shape, np.uint8)
        cv2.polylines(covered, list(pixels.clip(-1, len(covered)).astype(np.int32)[self._triangles]), True, (1,))
        return cv2.morphologyEx(covered, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)) > 0


def _sample(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Bilinear values at (N, M, 2) pixels, whose origin is the image's corner."""
    x, y = np.moveaxis(pixels - 0.5, -1, 0).astype(np.float32, order="C")
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
