"""The time that each stage of the pipeline takes, in one process."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from depth_completion_ros.base.arrays import Array, zero_holes
from depth_completion_ros.completer import Completer
from depth_completion_ros.evaluation.baselines import morphological_fill, nearest_fill
from depth_completion_ros.evaluation.benchmark.workload import Workload
from depth_completion_ros.pipeline.assembler import Assembler, Waiting
from depth_completion_ros.pipeline.frame import Frame, LidarFrame
from depth_completion_ros.pipeline.health import Health
from depth_completion_ros.pipeline.messages.headers import Message
from depth_completion_ros.recordings.bags.replay import assembler_for
from depth_completion_ros.recordings.bags.types import bag_encoder, ros2_types

WARM_UP_FRAMES = 3
NEAREST, WHOLE, COMPLETE, UNTIMED = "nearest fill", "all stages", "complete, with contour", ""


def lap_times(laps: Iterator[str], warm_up: int = WARM_UP_FRAMES) -> dict[str, Array]:
    """Seconds by name, without the first few of each. `laps` yields the name of each piece of work as that ends."""
    seconds, began = defaultdict(list), time.perf_counter()
    for name in laps:
        seconds[name].append(time.perf_counter() - began)
        began = time.perf_counter()
    return {name: np.array(values[warm_up:]) for name, values in seconds.items() if name != UNTIMED}


def arrivals(workload: Workload, completer: Completer, repeats: int) -> Iterator[tuple[Assembler[Any], Message]]:
    """Each main message, once the assembler has had what goes with it."""
    topics = defaultdict(str, {role: f"/{role}" for role, _ in workload.bursts[0]})
    assembler = assembler_for(workload.settings, "/bench", topics, Health())
    assembler.completer = completer
    for *side_inputs, (_, message) in islice(workload.played(), WARM_UP_FRAMES + repeats):
        for role, side_input in side_inputs:
            assembler.receive(role, side_input, 0.0)
        yield assembler, message


def serialise(message: Message) -> None:
    ros2_types().serialize_cdr(message, message.__msgtype__)


def encode(images: list[Array]) -> None:
    for image in images:
        serialise(bag_encoder().image(bag_encoder().header(0, ""), image))


def completed(frame: Frame, completer: Completer, layers: tuple[str, ...]) -> list[Array]:
    result = frame.complete(completer)
    return [getattr(result, layer) for layer in layers]


def dense_cloud(assembler: Assembler[Any], cloud: Message) -> None:
    for _, message in assembler.stages(Waiting(cloud, 0.0), 0.0, False).messages(bag_encoder(), ["scan/points"]):
        serialise(message)


def time_dense_cloud(workload: Workload, completer: Completer, repeats: int) -> Array:
    """Seconds from a cloud's message to that of the 360-degree one."""

    def laps() -> Iterator[str]:
        for arrival in arrivals(workload, completer, repeats):
            yield UNTIMED
            dense_cloud(*arrival)
            yield WHOLE

    return lap_times(laps())[WHOLE]


def time_stages(
    workload: Workload, completer: Completer, repeats: int, with_baselines: bool = True
) -> dict[str, Array]:
    """Seconds, with the workload's layers out. The baselines take turns with the model, on the same frames."""
    network_s = []

    def laps() -> Iterator[str]:
        for assembler, message in arrivals(workload, completer, repeats):
            waiting, before_s = Waiting(message, 0.0), completer.network_s
            yield UNTIMED
            waiting.once(assembler.decode, message)
            yield "decode"
            frame = assembler.stages(waiting, 0.0, False).frames[0]
            yield "project or register"
            images = completed(frame, completer, workload.layers)
            yield COMPLETE
            encode(images)
            yield "encode"
            network_s.append(completer.network_s - before_s)
            if not with_baselines:
                continue
            if isinstance(frame, LidarFrame) and completer.takes_scans:
                encode(completed(replace(frame), completer, workload.layers))
                yield "a further camera, same sector"
                dense_cloud(assembler, message)
                yield "the full circle, all stages"
            measured = zero_holes(frame.measured)
            yield UNTIMED
            nearest_fill(measured)
            yield NEAREST
            morphological_fill(measured)
            yield "morphological fill"

    seconds = lap_times(laps())
    stages = {name: seconds.pop(name) for name in ("decode", "project or register")}
    network = np.array(network_s[WARM_UP_FRAMES:])
    stages |= {
        "network": network,
        "pre- and post-process": seconds[COMPLETE] - network,
        "encode": seconds.pop("encode"),
    }
    whole = np.sum(list(stages.values()), axis=0)
    return stages | {WHOLE: whole, "all but the network": whole - network} | seconds
