"""`kinetrace eval` against the evaluators that figures are published with, on real labels."""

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
    """COCO's AP, on results made by disturbing its labels; and MOTA, on a real tracker's results."""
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
    """None, one or two results for each label, of every degree of rightness, with many equal scores."""
    results = []
    for label in labels["annotations"]:
        box, true = np.array(label["bbox"]), np.reshape(label["keypoints"], (-1, 3))
        for _ in range(rng.choice(3, p=[0.1, 0.7, 0.2])):
            spread = rng.uniform(0, 0.09) * np.sqrt(label["area"])
            anywhere = box[:2] + box[2:] * rng.random((len(true), 2))
            points = np.where(true[:, 2:] > 0, true[:, :2], anywhere) + rng.normal(0, spread, (len(true), 2))
            result = {"image_id": label["image_id"], "category_id": 1, "score": round(rng.random(), 2)}
            result["keypoints"] = np.insert(points, 2, 1, axis=1).ravel().tolist()
            results.append(result | {"bbox": np.abs(box + rng.normal(0, spread, 4)).tolist()})
    return results


def pycocotools_metrics(labels: Path, results: Path) -> dict[str, float]:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    figures = {}
    with contextlib.redirect_stdout(io.StringIO()):
        for kind, wanted in (("keypoints", _KEYPOINT_STAT_INDICES), ("bbox", _BOX_STAT_INDICES)):
            truth = COCO(str(labels))
            evaluation = COCOeval(truth, truth.loadRes(str(results)), kind)
            evaluation.evaluate()
            evaluation.accumulate()
            evaluation.summarize()
            figures |= {name: 100 * evaluation.stats[at] for name, at in wanted.items()}
    return figures


def motmetrics_metrics(folder: Path, results: Path) -> dict[str, float]:
    """Its own `iou_matrix` calls a function that numpy 2 lacks, so the one beneath that is called."""
    import motmetrics as mm

    accumulators = []
    for labels in sorted(folder.glob("*/gt/gt.txt")):
        files = ((labels, 1), (results / f"{labels.parts[-3]}.txt", -1))
        tables = [mm.io.loadtxt(file, "mot15-2D", min_confidence=least).reset_index() for file, least in files]
        accumulators.append(mm.MOTAccumulator())
        for frame in sorted({*tables[0].FrameId, *tables[1].FrameId}):
            true, found = (table[table.FrameId == frame] for table in tables)
            boxes = [table[["X", "Y", "Width", "Height"]].to_numpy(float) for table in (true, found)]
            apart = 1 - mm.distances.boxiou(boxes[0][:, None], boxes[1][None])
            accumulators[-1].update(true.Id, found.Id, np.where(apart > 0.5, np.nan, apart), frame)
    wanted = ["mota", "idf1", *_COUNTS.values()]
    whole = mm.metrics.create().compute_many(accumulators, metrics=wanted, generate_overall=True).iloc[-1]
    return {"mota": 100 * whole.mota, "idf1": 100 * whole.idf1} | {name: whole[key] for name, key in _COUNTS.items()}


def _compare(peer: str, headline: str, ours: Callable[[], dict], theirs: Callable[[], dict]) -> str:
    (our, our_s), (their, their_s) = _time_cpu(ours), _time_cpu(theirs)
    most = max(abs(our[name] - value) for name, value in their.items())
    return (
        f"{headline}: kinetrace {our[headline]:.6f} ({our_s:.2f} s, {len(our)} figures), {peer} {their[headline]:.6f} "
        f"({their_s:.2f} s, {len(their)} figures); those differ by at most {most:.1g}"
    )


def _time_cpu(work: Callable[[], dict]) -> tuple[dict, float]:
    work()  # imports
    start = time.process_time()
    return work(), time.process_time() - start
