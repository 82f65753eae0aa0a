import argparse
import platform
import re
from functools import partial
from pathlib import Path

from benchmarks import accuracy, body, evaluation, hand_held, invariance, live, measures, scale, speed
from benchmarks.animation import body_shape, fbx_readers, retargeting
from benchmarks.clinical import lab, treadmill
from benchmarks.growth import app_actions, table
from benchmarks.networks import forecasting, grouping, lifters, methods, models, recipes, training2d
from benchmarks.peers import environments
from benchmarks.rigs import boards, depth, imu, imu_alone, multi_view, rig_ablation
from benchmarks.scores import grading, matching
from benchmarks.tracking import ablation, corrections, footage, hands, identity
from kinetrace.core.options import usable_cores
from kinetrace.models import store
from kinetrace.models.catalog import DEFAULT_ASSETS
from kinetrace.models.runtimes.openvino_cpu import native_precision

SUITES = {
    "speed": speed.table,
    "cores": speed.cores,
    "startup": speed.startup,
    "app": app_actions.table,
    "lab": accuracy.lab,
    "lab-direct": partial(accuracy.lab, lifter="direct"),
    "phones-sd": accuracy.phones_sd,
    "parkour": accuracy.parkour,
    "parkour-long": accuracy.parkour_long,
    "depth": depth.kinect,
    "methods": methods.single_camera,
    "lsp": accuracy.lsp,
    "coco": accuracy.coco,
    "tracking": identity.idf1,
    "corrections": corrections.corrections,
    "simulated": body.simulated,
    "rendered": body.rendered,
    "fit-uncertainty": body.fit_uncertainty,
    "behaviour": accuracy.behaviour,
    "footage": footage.footage,
    "hands": hands.agreement,
    "hands-speed": hands.speed,
    "hands-pixels": hands.pixels,
    "hands-cameras": hands.cameras,
    "invariance": invariance.variants,
    "hand-held": hand_held.hand_held,
    "slow-motion": invariance.slow_motion,
    "same-performance": grading.same_performance,
    "real-faults": grading.real_faults,
    "known-faults": grading.known_faults,
    "copies": matching.copies,
    "recognition": matching.recognition,
    "cameras": matching.cameras,
    "long-takes": matching.long_takes,
    "repetitions": measures.repetitions,
    "foot-strikes": lab.foot_strikes,
    "velocities": lab.velocities,
    "repetition-peaks": lab.repetition_peaks,
    "gait": measures.gait,
    "slow-treadmill": treadmill.slow_treadmill,
    "short-walks": measures.short_walks,
    "jumps": measures.jumps,
    "falls": measures.falls,
    "shelf": multi_view.shelf,
    "triangulation": multi_view.triangulation,
    "simulated-rig": multi_view.simulated_rig,
    "many-cameras": multi_view.many_cameras,
    "fuse": multi_view.fuse_demo,
    "phones": multi_view.phones,
    "self-calibrated": multi_view.self_calibrated,
    "different-takes": multi_view.different_takes,
    "charuco": boards.charuco,
    "imu": imu.occluded,
    "imu-clean": imu.never_worse,
    "imu-rigs": imu.other_rigs,
    "imu-totalcapture": imu.total_capture,
    "imu-alone": imu_alone.standing_start,
    "imu-out-of-view": imu_alone.out_of_view,
    "imu-heatmaps": imu.real_heatmaps,
    "imu-wrong": imu.wrong_takes,
    "imu-speed": imu.speed,
    "detectors": models.detectors,
    "yolo-pose": models.yolo_pose,
    "rtmlib": models.rtmlib,
    "agreement": models.agreement,
    "decoding": models.decoding,
    "evaluators": evaluation.agreement,
    "grouping": grouping.ideal,
    "shelf-grouping": grouping.shelf,
    "published-speed": recipes.published_speed,
    "lifter-noise": lifters.noise,
    "adapted": lifters.adapted,
    "fbx": fbx_readers.joints,
    "body-shape": body_shape.rendered,
    "retargeting": retargeting.characters,
    "live-latency": live.latency,
    "live-parkour": live.parkour,
    "prediction": forecasting.mocap,
    "prediction-live": forecasting.live,
    "short-clips": scale.short_clips,
    "second-run": scale.second_run,
    "cluster": scale.cluster,
    "split": scale.split,
}
# These take from half an hour to many hours each, so they run only when named.
LONG_SUITES = {
    "lifters": lifters.family,
    "semi-supervised": lifters.semi_supervised,
    "train-lsp": training2d.lsp,
    "supervisions": training2d.supervisions,
    "video-to-score": recipes.video_to_score,
    "views-and-imus": methods.views_and_imus,
    "tracking-ablation": ablation.heuristics,
    "rig-ablation": rig_ablation.ablate,
    "hour": scale.hour,
    "hour-of-two": scale.hour_of_two,
    "kills": scale.kills,
    "growth": table.table,
}


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    fields = re.findall(r"^(?:model name|cpu family)\s*: (.*)", info.read_text(), re.M) if info.exists() else []
    return f"{fields[1]} (family {fields[0]})" if len(fields) > 1 else platform.processor()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="kinetrace against MediaPipe.")
    parser.add_argument("data", type=Path, help="the folder of test data that docs/benchmarks.md describes")
    parser.add_argument("suites", nargs="*", help=f"{', '.join(SUITES)}; only if named: {', '.join(LONG_SUITES)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES | LONG_SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    store.fetch(list(DEFAULT_ASSETS.values()))
    environments.install()
    print(f"{cpu_name()}, {usable_cores()} cores, {native_precision()}; peer: {environments.REQUIREMENT}", flush=True)
    for name in arguments.suites or SUITES:
        print(f"\n{name}")
        for line in (SUITES | LONG_SUITES)[name](arguments.data.absolute()):
            print(f"  {line}", flush=True)


main()
