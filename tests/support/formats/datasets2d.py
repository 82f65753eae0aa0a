"""Builders of small 2D datasets and result files."""

import json

import numpy as np
from scipy.io import savemat

from kinetrace.core.skeleton import H36M
from support.formats.datasets3d import STANDING

_STANDING_PIXELS = dict(zip(H36M.joints, STANDING[:, 1:] * [100, -100] + [100, 200], strict=True))


def standing_keypoints(joints, x=0.0):
    """Returns (J, 2) pixels of a person 160 px tall who faces the camera. Unknown joints lie in the head."""
    return np.array([_STANDING_PIXELS.get(joint, (100 + index, 40)) for index, joint in enumerate(joints)]) + np.array(
        [x, 0]
    )


def coco_keypoints(points, flag=1):
    return np.insert(points, 2, flag, axis=1).ravel().tolist()


def write_document(path, document):
    """Writes text as it is, and anything else as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(document if isinstance(document, str) else json.dumps(document))
    return path


def coco_labels(joints, images, people):
    """Returns a COCO annotation document. Each of `people` is (image ID, points, other fields)."""
    annotations = [
        {
            "id": n,
            "image_id": image,
            "category_id": 1,
            "keypoints": coco_keypoints(points, 2),
            "num_keypoints": len(points),
        }
        | {"bbox": [*points.min(axis=0), *np.ptp(points, axis=0)], "area": 8000, "iscrowd": 0}
        | fields
        for n, (image, points, fields) in enumerate(people, start=1)
    ]
    category = {"id": 1, "name": "person", "keypoints": joints, "skeleton": []}
    return {"images": images, "annotations": annotations, "categories": [category]}


def coco_result(image, points, score=1.0, **fields):
    return {"image_id": image, "category_id": 1, "keypoints": coco_keypoints(points), "score": score, **fields}


def write_lsp(folder, poses):
    savemat(folder / "joints.mat", {"joints": np.insert(np.array(poses), 2, 0, axis=2).T})


def write_tracks(path, rows):
    return write_document(path, "\n".join(",".join(map(str, row)) for row in rows))
