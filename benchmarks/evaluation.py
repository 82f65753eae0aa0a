"""Compares `kinetrace eval` with the standard evaluators, on real labels."""

import contextlib
import io
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from kinetrace import evaluate_2d

_KEYPOINT_STAT_INDICES = {"ap": 0, "ap50": 1, "ap75": 2, "ap_medium": 3, "ap_large": 4, "ar": 5, "ar50": 6, "ar75": 7}
_BOX_STAT_INDICES = {"box_ap": 0, "box_ap50": 1, "box_ar": 8}
_COUNTS = {"misses": "num_misses", "false_positives": "num_false_positives", "switches": "num_switches"}


def agreement(data: Path) -> Iterator[str]:
    """Compares COCO AP on perturbed labels, and MOTA on a real tracker's results."""
    labels = data / "images2d" / "coco" / "annotations" / "person_keypoints_val2017.json"
    with tempfile.TemporaryDirectory() as scratch:
        results = Path(scratch, "results.json")
        results.write_text(json.dumps(perturbed_results(json.loads(labels.read_bytes()), np.random.default_rng(0))))
        yield _compare(
            "pycocotools",
            "ap",
            lambda: evaluate_2d(labels, results).metrics,
            lambda: pycocotools_metrics(labels, results),
        )
    folder = data / "images2d" / "formats" / "mot15"
    yield _compare(
        "motmetrics",
        "mota",
        lambda: evaluate_2d(folder, folder / "results").metrics,
        lambda: motmetrics_metrics(folder, folder / "results"),
    )


def perturbed_results(labels: dict, rng: np.random.Generator) -> list[dict]:
    """Makes up to two results for each label, with errors of all sizes and many tied scores."""
    results = []
    for label in labels["annotations"]:
        box, true = np.array(label["bbox"]), np.reshape(label["keypoints"], (-1, 3))
        for _ in range(rng.choice(3, p=[0.1, 0.7, 0.2])):
            std = rng.uniform(0, 0.09) * np.sqrt(label["area"])
            anywhere = box[:2] + box[2:] * rng.random((len(true), 2))
            points = np.where(true[:, 2:] > 0, true[:, :2], anywhere) + rng.normal(0, std, (len(true), 2))
            result = {"image_id": label["image_id"], "category_id": 1, "score": round(rng.random(), 2)}
            result["keypoints"] = np.insert(points, 2, 1, axis=1).ravel().tolist()
            results.append(result | {"bbox": np.abs(box + rng.normal(0, std, 4)).tolist()})
    return results


def pycocotools_metrics(labels: Path, results: Path) -> dict[str, float]:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    metrics = {}
    with contextlib.redirect_stdout(io.StringIO()):
        for kind, wanted in (("keypoints", _KEYPOINT_STAT_INDICES), ("bbox", _BOX_STAT_INDICES)):
            truth = COCO(str(labels))
            evaluation = COCOeval(truth, truth.loadRes(str(results)), kind)
            evaluation.evaluate()
            evaluation.accumulate()
            evaluation.summarize()
            metrics |= {name: 100 * evaluation.stats[index] for name, index in wanted.items()}
    return metrics


def motmetrics_metrics(folder: Path, results: Path) -> dict[str, float]:
    """Runs motmetrics. Its `iou_matrix` does not work with NumPy 2, so `boxiou` is called directly."""
    import motmetrics as mm

    accumulators = []
    for labels in sorted(folder.glob("*/gt/gt.txt")):
        files = ((labels, 1), (results / f"{labels.parts[-3]}.txt", -1))
        tables = [
            mm.io.loadtxt(file, "mot15-2D", min_confidence=min_confidence).reset_index()
            for file, min_confidence in files
        ]
        accumulators.append(mm.MOTAccumulator())
        for frame in sorted({*tables[0].FrameId, *tables[1].FrameId}):
            true, predicted = (table[table.FrameId == frame] for table in tables)
            boxes = [table[["X", "Y", "Width", "Height"]].to_numpy(float) for table in (true, predicted)]
            distances = 1 - mm.distances.boxiou(boxes[0][:, None], boxes[1][None])
            accumulators[-1].update(true.Id, predicted.Id, np.where(distances > 0.5, np.nan, distances), frame)
    wanted = ["mota", "idf1", *_COUNTS.values()]
    overall = mm.metrics.create().compute_many(accumulators, metrics=wanted, generate_overall=True).iloc[-1]
    return {"mota": 100 * overall.mota, "idf1": 100 * overall.idf1} | {
        name: overall[key] for name, key in _COUNTS.items()
    }


def _compare(peer: str, headline: str, run_kinetrace: Callable[[], dict], run_peer: Callable[[], dict]) -> str:
    (metrics, seconds), (peer_metrics, peer_seconds) = _time_cpu(run_kinetrace), _time_cpu(run_peer)
    max_difference = max(abs(metrics[name] - value) for name, value in peer_metrics.items())
    return (
        f"{headline}: kinetrace {metrics[headline]:.6f} ({seconds:.2f} s, {len(metrics)} metrics), "
        f"{peer} {peer_metrics[headline]:.6f} ({peer_seconds:.2f} s, {len(peer_metrics)} metrics); "
        f"they differ by at most {max_difference:.1g}"
    )


def _time_cpu(work: Callable[[], dict]) -> tuple[dict, float]:
    work()  # The first run includes imports.
    start = time.process_time()
    return work(), time.process_time() - start
