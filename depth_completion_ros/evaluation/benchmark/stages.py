"""The time that each stage of the pipeline takes, in one process."""

import time
import timeit
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

from depth_completion_ros.base.arrays import Array, zero_holes
from depth_completion_ros.completer import Completer
from depth_completion_ros.evaluation.baselines import morphological_fill, nearest_fill
from depth_completion_ros.evaluation.benchmark.workload import Workload
from depth_completion_ros.pipeline.assembler import Assembler, Waiting
from depth_completion_ros.pipeline.frame import Frame, LidarFrame
from depth_completion_ros.pipeline.health import Health
from depth_completion_ros.pipeline.messages.headers import Message
from depth_completion_ros.pipeline.publishing import Publication
from depth_completion_ros.pipeline.sensors import assembler_for
from depth_completion_ros.recordings.bags.types import bag_encoder, ros2_types

WARM_UP_FRAMES = 3
NEAREST, WHOLE = "nearest fill", "all stages"
ROWS = (
    "decode",
    "project or register",
    "network",
    "pre- and post-process",
    "encode",
    WHOLE,
    "all but the network",
    "complete, with contour",
    "a further camera, same sector",
    "the full circle, all stages",
    NEAREST,
    "morphological fill",
)


def assembler_of(workload: Workload) -> Assembler[Any]:
    topics = defaultdict(str, {role: f"/{role}" for role, _ in workload.bursts[0]})
    return assembler_for(workload.settings, "/bench", topics, Health())


def serialise(message: Message) -> None:
    ros2_types().serialize_cdr(message, message.__msgtype__)


def encode(images: list[Array]) -> None:
    for image in images:
        serialise(bag_encoder().image(bag_encoder().header(0, ""), image))


def completed(frame: Frame, completer: Completer, layers: tuple[str, ...]) -> list[Array]:
    result = frame.complete(completer)
    return [getattr(result, layer) for layer in layers]


def full_circle(assembler: Assembler[Any], cloud: Message, completer: Completer) -> None:
    bundle = assembler.build(Waiting(cloud, 0.0), 0.0, False)
    for _, message in Publication(bundle, completer, assembler.settings).messages(bag_encoder(), ["scan/points"]):
        serialise(message)


def time_full_circle(workload: Workload, completer: Completer, repeats: int) -> list[float]:
    """Seconds from a cloud's message to that of the dense one."""
    assembler, (*side_inputs, (_, cloud)) = assembler_of(workload), workload.bursts[0]
    for role, side_input in side_inputs:
        assembler.receive(role, side_input, 0.0)
    times = timeit.repeat(lambda: full_circle(assembler, cloud, completer), repeat=WARM_UP_FRAMES + repeats, number=1)
    return times[WARM_UP_FRAMES:]


def time_stages(
    workload: Workload, completer: Completer, repeats: int, with_baselines: bool = True
) -> dict[str, list[float]]:
    """Seconds, with the workload's layers out. The baselines take turns with the model, on the same frames."""
    assembler = assembler_of(workload)
    seconds: dict[str, list[float]] = defaultdict(list)

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        seconds[name].append(time.perf_counter() - began)

    for *side_inputs, (_, message) in islice(workload.played(), WARM_UP_FRAMES + repeats):
        for role, side_input in side_inputs:
            assembler.receive(role, side_input, 0.0)
        before_s = completer.network_s
        with stage(WHOLE):
            with stage("decode"):
                waiting = Waiting(message, 0.0, assembler.decode(message))
            with stage("project or register"):
                frame = assembler.build(waiting, 0.0, False).frames[0]
            with stage("complete, with contour"):
                images = completed(frame, completer, workload.layers)
            with stage("encode"):
                encode(images)
        network_s = completer.network_s - before_s
        seconds["network"].append(network_s)
        seconds["pre- and post-process"].append(seconds["complete, with contour"][-1] - network_s)
        seconds["all but the network"].append(seconds[WHOLE][-1] - network_s)
        if with_baselines:
            if isinstance(frame, LidarFrame) and completer.takes_scans:
                with stage("a further camera, same sector"):
                    encode(completed(replace(frame), completer, workload.layers))
                with stage("the full circle, all stages"):
                    full_circle(assembler, message, completer)
            measured = zero_holes(frame.measured)
            for name, fill in ((NEAREST, nearest_fill), ("morphological fill", morphological_fill)):
                with stage(name):
                    fill(measured)
    return {name: seconds[name][WARM_UP_FRAMES:] for name in ROWS if name in seconds}
