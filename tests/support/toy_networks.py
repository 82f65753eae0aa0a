"""Tiny ONNX networks of each family's layout, which truly look: each joint is a dot of its own colour."""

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


def draw_people(people, size=(320, 240), radius=4.0):
    """Grey, with (J, 2) joints of each person as dots. Pixels count from the middle of the first, as in MMPose."""
    picture = np.full((size[1], size[0], 3), 127, np.uint8)
    for points in people:
        for point, colour in zip(points, COLOURS, strict=True):
            centre = np.round(point * 16).astype(int).tolist()
            cv2.circle(picture, centre, round(radius * 16), colour.tolist(), -1, cv2.LINE_AA, 4)
    return picture


def save_network(path, graph, shape, outputs, **metadata):
    model = graph.model({"input": shape}, outputs)
    helper.set_model_props(model, {key if key == "task" else f"kinetrace.{key}": v for key, v in metadata.items()})
    onnx.save(model, path)
    return str(path)


def _dots(g, bgr=False):
    """(N, 17, H, W), near 1 in the middle of each joint's dot."""
    mean, std = (np.reshape(values, (3, 1, 1)) for values in (IMAGENET.mean, IMAGENET.std))
    levels = g.op("Unsqueeze", g.op("Add", g.op("Mul", "input", std), mean), [1])
    apart = g.op("Abs", g.op("Sub", levels, COLOURS[:, :: -1 if bgr else 1, None, None]))
    near = g.op("Relu", g.op("Sub", 1.0, g.op("Div", g.op("ReduceSum", apart, [2], keepdims=0), 60.0)))
    bell = np.exp(-(np.arange(-9, 10) ** 2) / 32)
    for kernel, pads in ((bell[None], [0, 9] * 2), (bell[:, None], [9, 0] * 2)):
        near = g.op("Conv", near, np.tile(kernel / 5, (17, 1, 1, 1)), group=17, pads=pads)
    return near


def _coarse(g, maps):
    return g.op("Slice", maps, [0, 0], [9999, 9999], [2, 3], [4, 4])


def heatmaps(path, shape=("batch", 3, 256, 192), bgr=False, gain=1.0, **metadata):
    g = OnnxGraphBuilder({})
    return save_network(path, g, shape, {"heatmaps": g.op("Mul", _coarse(g, _dots(g, bgr)), gain)}, **metadata)


def simcc(path):
    g = OnnxGraphBuilder({})
    maps, outputs = _dots(g), {}
    for name, axis in (("simcc_x", 2), ("simcc_y", 3)):
        line = g.op("ReduceMax", maps, axes=[axis], keepdims=0)
        scales = np.array([1, 1, 2.0])
        outputs[name] = g.op("Resize", line, "", scales, mode="linear", coordinate_transformation_mode="asymmetric")
    return save_network(path, g, ("batch", 3, 256, 192), outputs)


def _centroids(g, maps):
    """(N, 17, 2) pixels."""
    weights = g.op("Reshape", g.op("Add", maps, 1e-9), [0, 0, -1])
    cells = np.indices(CROP[::-1])[::-1].reshape(2, -1).T.astype(float)
    return g.op("Div", g.op("MatMul", weights, cells), g.op("ReduceSum", weights, [2]))


def coordinates(path, **metadata):
    g = OnnxGraphBuilder({})
    shares = g.op("Div", _centroids(g, _dots(g)), np.array(CROP, float))
    return save_network(path, g, ("batch", 3, 256, 192), {"joints": shares}, **metadata)


def offsets(path):
    g = OnnxGraphBuilder({})
    maps = _dots(g)
    cells = g.op("Reshape", g.op("Div", _centroids(g, maps), 4.0), [0, 34, 1, 1])
    grid = np.tile(np.indices((64, 48))[::-1], (17, 1, 1)).astype(float)
    return save_network(
        path, g, ("batch", 3, 256, 192), {"heatmaps": _coarse(g, maps), "offsets": g.op("Sub", cells, grid)}
    )


def detector(path, size=160):
    """As a YOLOX with suppression inside: one box around all colour in the left half, and one for the right."""
    g = OnnxGraphBuilder({})
    spread = g.op(
        "Sub", g.op("ReduceMax", "input", axes=[1], keepdims=0), g.op("ReduceMin", "input", axes=[1], keepdims=0)
    )
    halves = np.stack([np.arange(size) < size / 2, np.arange(size) >= size / 2])[:, None].astype(float)
    coloured = g.op("Mul", g.op("Cast", g.op("Greater", spread, 40.0), to=onnx.TensorProto.FLOAT), halves)
    x, y = np.indices((size, size))[::-1].astype(float)

    def most(values):
        return g.op("ReduceMax", g.op("Mul", coloured, values), axes=[1, 2], keepdims=1)

    edges = [
        g.op("Sub", float(size), most(size - x)),
        g.op("Sub", float(size), most(size - y)),
        most(x + 1),
        most(y + 1),
    ]
    rows = g.op("Reshape", g.op("Concat", *edges, most(0.9), axis=2), [1, 2, 5])
    return save_network(path, g, (1, 3, size, size), {"dets": rows})


def constant(path, shape, *outputs, **metadata):
    """Gives these arrays whatever it sees."""
    g = OnnxGraphBuilder({})
    nothing = g.op("Mul", g.op("ReduceMax", "input", keepdims=0), 0.0)
    values = {f"output{n}": g.op("Add", np.asarray(output, float), nothing) for n, output in enumerate(outputs)}
    return save_network(path, g, shape, values, **metadata)
