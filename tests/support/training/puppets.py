"""Images of puppets with five coloured joints, and their labels in COCO's format."""

import json

import cv2
import numpy as np
from PIL import Image

JOINTS = ["Head", "LPaw", "RPaw", "foot_left", "foot_right"]
BONES = [[1, 2], [1, 3], [2, 4], [3, 5]]
_REST = np.array([[0, -20], [11, -4], [-11, -4], [8, 19], [-8, 19]])
_COLOURS = [(255, 255, 255), (255, 60, 0), (0, 255, 60), (255, 0, 255), (0, 120, 255)]
_SHIRTS = [(150, 150, 150), (255, 255, 0)]


def write_puppets(folder, count=8, places=((32, 32),), size=(64, 64)):
    """Writes the images into `images`. Returns the label file, and the (count, people, 5, 2) keypoints."""
    rng = np.random.default_rng(0)
    points = np.array(places)[:, None] + _REST + rng.uniform(-5, 5, (count, len(places), 5, 2))
    (folder / "images").mkdir(parents=True)
    images, annotations = [], []
    for n, people in enumerate(points):
        image = rng.integers(20, 70, (size[1], size[0], 3), dtype=np.uint8)
        for person, (x, y), shirt in zip(people, places, _SHIRTS, strict=False):
            subpixels = (16 * person).round().astype(int).tolist()
            for a, b in BONES:
                cv2.line(image, subpixels[a - 1], subpixels[b - 1], shirt, 3, cv2.LINE_AA, 4)
            for joint, colour in zip(subpixels, _COLOURS, strict=True):
                cv2.circle(image, joint, 4 * 16, colour, cv2.FILLED, cv2.LINE_AA, 4)
            box = [x - 28, y - 28, 56, 56]
            triples = np.column_stack([person, np.full(5, 2)]).ravel().tolist()
            annotations.append(
                {"id": len(annotations), "image_id": n, "category_id": 7, "keypoints": triples, "bbox": box}
            )
        Image.fromarray(image).save(folder / "images" / f"{n}.png")
        images.append({"id": n, "file_name": f"{n}.png", "width": size[0], "height": size[1]})
    category = {"id": 7, "name": "puppet", "keypoints": JOINTS, "skeleton": BONES}
    labels = folder / "labels.json"
    labels.write_text(json.dumps({"images": images, "annotations": annotations, "categories": [category]}))
    return labels, points
