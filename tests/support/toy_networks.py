"""Tiny ONNX networks of each family's layout, which really locate keypoints: each is a dot of its own colour."""

import cv2
import numpy as np
import onnx
from onnx import helper

from kinetrace.core.skeleton import COCO_JOINTS
from kinetrace.models.conversion.graph import OnnxGraphBuilder
from kinetrace.pose2d.families.model_file import IMAGENET

# A person who faces the camera, in heights, from the top of the head.
_LEFT = {"eye": (0.04, 0.04), "ear": (0.09, 0.07), "shoulder": (0.13, 0.2), "elbow": (0.2, 0.36), "wrist": (0.22, 0.52)}
_LEFT |= {"hip": (0.07, 0.53), "knee": (0.08, 0.75), "ankle": (0.09, 0.97)}
FIGURE = np.array([(0, 0.09), *((side * x, y) for x, y in _LEFT.values() for side in (1, -1))])
COLOURS = np.array([rgb for rgb in np.ndindex(3, 3, 3) if len(set(rgb)) > 1][: len(COCO_JOINTS)]) * 127.0
CROP = (192, 256)


def walkers(index):
    """Returns the keypoints in a frame. One person strolls. Another comes in at frame 11, and jumps at frame 20."""
    first = FIGURE * 190 + (60 + index, 25)
    return [first, FIGURE * 150 + (205 + 40 * (index >= 20), 60)][: 1 + (index >= 11)]


def draw_people(people, size=(320, 240), radius=4.0):
    """Grey, with (J, 2) joints of each person as dots. Pixels count from the centre of the first, as in MMPose."""
    image = np.full((size[1], size[0], 3), 127, np.uint8)
    for points in people:
        for point, colour in zip(points, COLOURS, strict=True):
            centre = np.round(point * 16).astype(int).tolist()
            cv2.circle(image, centre, round(radius * 16), colour.tolist(), -1, cv2.LINE_AA, 4)
    return image


def save_network(path, graph, shape, outputs, **metadata):
    model = graph.model({"input": shape}, outputs)
    ultralytics = ("task", "names", "kpt_shape", "description")
    helper.set_model_props(model, {key if key in ultralytics else f"kinetrace.{key}": v for key, v in metadata.items()})
    onnx.save(model, path)
    return str(path)


def _dot_heatmaps(graph, bgr=False):
    """(N, 17, H, W), about 1 in the centre of each joint's dot."""
    mean, std = (np.reshape(values, (3, 1, 1)) for values in (IMAGENET.mean, IMAGENET.std))
    pixels = graph.op("Unsqueeze", graph.op("Add", graph.op("Mul", "input", std), mean), [1])
    distance = graph.op("Abs", graph.op("Sub", pixels, COLOURS[:, :: -1 if bgr else 1, None, None]))
    response = graph.op(
        "Relu", graph.op("Sub", 1.0, graph.op("Div", graph.op("ReduceSum", distance, [2], keepdims=0), 60.0))
    )
    bell = np.exp(-(np.arange(-9, 10) ** 2) / 32)
    for kernel, pads in ((bell[None], [0, 9] * 2), (bell[:, None], [9, 0] * 2)):
        response = graph.op("Conv", response, np.tile(kernel / 5, (17, 1, 1, 1)), group=17, pads=pads)
    return response


def _subsample(graph, maps):
    return graph.op("Slice", maps, [0, 0], [9999, 9999], [2, 3], [4, 4])


def heatmaps(path, shape=("batch", 3, 256, 192), bgr=False, gain=1.0, **metadata):
    graph = OnnxGraphBuilder({})
    return save_network(
        path,
        graph,
        shape,
        {"heatmaps": graph.op("Mul", _subsample(graph, _dot_heatmaps(graph, bgr)), gain)},
        **metadata,
    )


def simcc(path, gain=1.0, **metadata):
    graph = OnnxGraphBuilder({})
    maps, outputs = _dot_heatmaps(graph), {}
    for name, axis in (("simcc_x", 2), ("simcc_y", 3)):
        line = graph.op("Mul", graph.op("ReduceMax", maps, axes=[axis], keepdims=0), np.reshape(gain, (-1, 1)))
        scales = np.array([1, 1, 2.0])
        outputs[name] = graph.op("Resize", line, "", scales, mode="linear", coordinate_transformation_mode="asymmetric")
    return save_network(path, graph, ("batch", 3, 256, 192), outputs, **metadata)


def _centroids(graph, maps):
    """(N, 17, 2) pixels."""
    weights = graph.op("Reshape", graph.op("Add", maps, 1e-9), [0, 0, -1])
    cells = np.indices(CROP[::-1])[::-1].reshape(2, -1).T.astype(float)
    return graph.op("Div", graph.op("MatMul", weights, cells), graph.op("ReduceSum", weights, [2]))


def coordinates(path, **metadata):
    graph = OnnxGraphBuilder({})
    fractions = graph.op("Div", _centroids(graph, _dot_heatmaps(graph)), np.array(CROP, float))
    return save_network(path, graph, ("batch", 3, 256, 192), {"joints": fractions}, **metadata)


def offsets(path):
    graph = OnnxGraphBuilder({})
    maps = _dot_heatmaps(graph)
    cells = graph.op("Reshape", graph.op("Div", _centroids(graph, maps), 4.0), [0, 34, 1, 1])
    grid = np.tile(np.indices((64, 48))[::-1], (17, 1, 1)).astype(float)
    return save_network(
        path,
        graph,
        ("batch", 3, 256, 192),
        {"heatmaps": _subsample(graph, maps), "offsets": graph.op("Sub", cells, grid)},
    )


def detector(path, size=160):
    """As a YOLOX with NMS inside: one box around all colour in the left half, and one for the right."""
    graph = OnnxGraphBuilder({})
    spread = graph.op(
        "Sub",
        graph.op("ReduceMax", "input", axes=[1], keepdims=0),
        graph.op("ReduceMin", "input", axes=[1], keepdims=0),
    )
    halves = np.stack([np.arange(size) < size / 2, np.arange(size) >= size / 2])[:, None].astype(float)
    coloured = graph.op("Mul", graph.op("Cast", graph.op("Greater", spread, 40.0), to=onnx.TensorProto.FLOAT), halves)
    x, y = np.indices((size, size))[::-1].astype(float)

    def maximum(values):
        return graph.op("ReduceMax", graph.op("Mul", coloured, values), axes=[1, 2], keepdims=1)

    edges = [
        graph.op("Sub", float(size), maximum(size - x)),
        graph.op("Sub", float(size), maximum(size - y)),
        maximum(x + 1),
        maximum(y + 1),
    ]
    rows = graph.op("Reshape", graph.op("Concat", *edges, maximum(0.9), axis=2), [1, 2, 5])
    return save_network(path, graph, (1, 3, size, size), {"dets": rows})


def constant(path, shape, *outputs, **metadata):
    """Outputs these arrays for any input."""
    graph = OnnxGraphBuilder({})
    zero = graph.op("Mul", graph.op("ReduceMax", "input", keepdims=0), 0.0)
    values = {f"output{n}": graph.op("Add", np.asarray(output, float), zero) for n, output in enumerate(outputs)}
    return save_network(path, graph, shape, values, **metadata)
