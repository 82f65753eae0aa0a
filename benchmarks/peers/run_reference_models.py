"""Runs the networks, preprocessing and decoding of MMPose and transformers, for `write_seeded_models`."""

import importlib.abc
import importlib.machinery
import json
import sys
from pathlib import Path
from unittest.mock import MagicMock

import cv2
import numpy as np
import torch

_CONFIGS = {
    "rtmpose-m": "body_2d_keypoint/rtmpose/coco/rtmpose-m_8xb256-420e_coco-256x192.py",
    "rtmpose-26": "body_2d_keypoint/rtmpose/body8/rtmpose-t_8xb1024-700e_body8-halpe26-256x192.py",
    "rtmpose-133": "wholebody_2d_keypoint/rtmpose/coco-wholebody/rtmpose-m_8xb64-270e_coco-wholebody-256x192.py",
    "hrnet": "body_2d_keypoint/topdown_heatmap/coco/td-hm_hrnet-w32_dark-8xb64-210e_coco-256x192.py",
    "simplebaseline": "body_2d_keypoint/topdown_heatmap/coco/td-hm_res50_8xb64-210e_coco-256x192.py",
    "udp": "body_2d_keypoint/topdown_heatmap/coco/cspnext-tiny_udp_8xb256-210e_coco-256x192.py",
    "rtmo": "body_2d_keypoint/rtmo/coco/rtmo-s_8xb32-600e_coco-640x640.py",
}
_TYPICAL_PEAK = 0.85  # The last layer is scaled to give this median confidence.


class _StubImporter(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Stubs the packages that MMPose imports for training and drawing, and that are never called here."""

    NAMES = ("xtcocotools", "pycocotools", "torchvision", "mmcv._ext", "json_tricks", "shapely", "terminaltables")
    NAMES += ("matplotlib", "munkres", "chumpy", "pkg_resources", "six")

    def find_spec(self, name, path=None, target=None):
        if any(f"{name}.".startswith(f"{absent}.") for absent in self.NAMES):
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec):
        return MagicMock(__path__=[], __spec__=spec, __version__="0", __name__=spec.name, COCO=object)

    def exec_module(self, module):
        pass


def _seed_weights(network: torch.nn.Module, run) -> None:
    """Initialises the weights at a useful scale, and sets the batch norm statistics by calling `run`."""
    torch.manual_seed(0)
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.ConvTranspose2d | torch.nn.Linear):
            layer.reset_parameters()
        elif isinstance(layer, torch.nn.modules.batchnorm._BatchNorm):
            layer.momentum = 1.0
            torch.nn.init.uniform_(layer.weight, 0.2, 0.6)
            torch.nn.init.uniform_(layer.bias, 0.0, 0.5)
    network.train()
    run()
    network.eval()


class _ExportWrapper(torch.nn.Module):
    def __init__(self, model, forward) -> None:
        super().__init__()
        self.model, self.forward = model, forward


def _mmpose(name: str, folder: Path, photo: Path, box: np.ndarray) -> np.ndarray:
    import mmpose
    from mmengine import Config
    from mmengine.dataset import Compose, pseudo_collate
    from mmengine.model import revert_sync_batchnorm
    from mmengine.registry import init_default_scope
    from mmpose.datasets.datasets.utils import parse_pose_metainfo
    from mmpose.registry import MODELS

    configs = Path(mmpose.__file__).parent / ".mim" / "configs"
    config = Config.fromfile(configs / _CONFIGS[name])
    init_default_scope("mmpose")
    config.model.test_cfg.flip_test = False
    metainfo = {"from_file": str(configs / "_base_" / "datasets" / "coco.py")}
    if name == "rtmo":
        config.model.head.assigner.oks_calculator.metainfo = config.model.head.loss_oks.metainfo = metainfo["from_file"]
        config.model.test_cfg.update(score_thr=0.35, nms_thr=0.45)
    model = revert_sync_batchnorm(MODELS.build(config.model))
    sample = {"img_path": str(photo), "bbox": box[None], "bbox_score": np.ones(1), **parse_pose_metainfo(metainfo)}
    batch = pseudo_collate([Compose(config.test_dataloader.dataset.pipeline)(sample)])
    crop = model.data_preprocessor(batch)["inputs"]
    _seed_weights(model, lambda: model.head(model.extract_feat(crop)))

    def forward(x):
        return _rtmo_outputs(model, x) if name == "rtmo" else model.head(model.extract_feat(x))

    outputs = ["dets", "keypoints"] if name == "rtmo" else ["simcc_x", "simcc_y"] if "rtm" in name else ["output"]
    if name == "rtmo":
        for layer, logits in zip(model.head.head_module.out_cls, model.head(model.extract_feat(crop))[0], strict=True):
            layer.bias -= logits.flatten().topk(4).values[-1] + 0.6  # A few cells of each grid then pass.
    else:
        last = [model.head.cls_x, model.head.cls_y] if "rtm" in name else [model.head.final_layer]
        for layer, output in zip(last, forward(crop) if "rtm" in name else [forward(crop)], strict=True):
            layer.weight *= _TYPICAL_PEAK / output.flatten(2).amax(2).median()
    result = model.test_step(batch)[0].pred_instances
    if name == "rtmo":
        model.neck.switch_to_deploy(config.model.test_cfg)
    batches = {} if name == "rtmo" else {port: {0: "batch"} for port in ["input", *outputs]}
    torch.onnx.export(
        _ExportWrapper(model, forward).eval(),
        crop,
        folder / f"{name}.onnx",
        input_names=["input"],
        output_names=outputs,
        dynamic_axes=batches,
        opset_version=13,
        dynamo=False,
    )
    return np.dstack([result.keypoints, result.keypoint_scores])


def _rtmo_outputs(model, image):
    """Returns the two outputs of MMDeploy's export, for the 50 best cells."""
    from mmpose.structures.bbox import bbox_xyxy2cs

    head = model.head
    maps = head(model.extract_feat(image))
    scores, boxes, _, visible, vectors = map(head._flatten_predictions, maps)
    grids = head.prior_generator.grid_priors([level.shape[2:] for level in maps[0]], device="cpu", with_stride=True)
    scores, best = scores.sigmoid()[0, :, 0].topk(50)
    cells = torch.cat(grids)[best]
    boxes = head.decode_bbox(boxes[:, best], cells[:, :2], cells[:, 2])[0]
    points = head.dcc.forward_test(vectors[0, best], torch.cat(bbox_xyxy2cs(boxes, head.bbox_padding), 1), cells[:, :2])
    joints = torch.cat([points, visible[0, best].sigmoid()[..., None]], 2)
    return torch.cat([boxes, scores[:, None]], 1)[None], joints[None]


def _vitpose(name: str, folder: Path, photo: Path, box: np.ndarray) -> np.ndarray:
    """Builds a small ViTPose with the simple head, or ViTPose+ with the classic one, saved in the hub's format."""
    import transformers as t

    plus = name.endswith("plus")
    backbone = t.VitPoseBackboneConfig(
        hidden_size=96, num_hidden_layers=2, num_attention_heads=4, num_experts=1 + plus, part_features=24
    )
    model = t.VitPoseForPoseEstimation(
        t.VitPoseConfig(backbone_config=backbone, num_labels=17, use_simple_decoder=not plus)
    )
    processor, sized = t.VitPoseImageProcessorPil(), [[[*box[:2].tolist(), *(box[2:] - box[:2]).tolist()]]]
    inputs = processor(cv2.imread(str(photo), cv2.IMREAD_COLOR_RGB), boxes=sized, return_tensors="pt")
    inputs["dataset_index"] = torch.zeros(1, dtype=torch.long)
    _seed_weights(model, lambda: model(**inputs))
    model.save_pretrained(folder / name)
    ((result,),) = processor.post_process_pose_estimation(model(**inputs), boxes=sized)
    return np.column_stack([result["keypoints"], result["scores"]])[None]


def main() -> None:
    folder, photo, box, *names = sys.argv[1:]
    torch.set_grad_enabled(False)
    for name in sorted(
        names, key=lambda name: name in _CONFIGS
    ):  # transformers runs first, or it would import the stubs.
        if name in _CONFIGS and not isinstance(sys.meta_path[0], _StubImporter):
            sys.meta_path.insert(0, _StubImporter())
        torch.manual_seed(0)
        read = _mmpose if name in _CONFIGS else _vitpose
        np.save(Path(folder, f"{name}.npy"), read(name, Path(folder), Path(photo), np.array(json.loads(box), "f4")))


main()
