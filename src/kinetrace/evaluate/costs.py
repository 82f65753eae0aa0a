"""Adds the size of the networks that ran, and their speed, to an evaluation."""

from collections.abc import Iterable
from dataclasses import replace

from kinetrace.evaluate.result import Evaluation, MetricTable
from kinetrace.lift.backends import OnnxLifterBackend
from kinetrace.models import cost
from kinetrace.models.runtimes.cuda import CudaNetwork
from kinetrace.models.runtimes.openvino_cpu import OpenVinoNetwork


def with_costs(evaluation: Evaluation, networks: Iterable[object], frames: int, seconds: float) -> Evaluation:
    """`seconds` is the wall-clock time of predicting `frames`."""
    return replace(evaluation, networks=tabulate_costs(networks), frames_per_second=frames / seconds)


def tabulate_costs(networks: Iterable[object]) -> MetricTable:
    """The parameters and the MFLOPs of each network, by name. One that is a Python function is left out."""
    costs = {}
    for network in networks:
        if isinstance(network, OnnxLifterBackend):
            costs[network.name] = cost.lifter_cost(network.path, network.spec.behind + 1 + network.spec.ahead)
        elif isinstance(network, OpenVinoNetwork | CudaNetwork):
            costs[network.name] = cost.image_network_cost(network.path, network.input_size)
    return {name: {"parameters": each.parameters, "mflops": each.flops / 1e6} for name, each in costs.items()}
