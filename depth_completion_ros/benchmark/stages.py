"""The time that each stage of the pipeline takes, in one process."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice

from depth_completion_ros.arrays import zero_holes
from depth_completion_ros.bags.types import bag_encoder, ros2_types
from depth_completion_ros.benchmark.workload import Workload
from depth_completion_ros.evaluation.baselines import morphological_fill, nearest_fill
from depth_completion_ros.inference.completer import Completer
from depth_completion_ros.pipeline.assembler import Waiting
from depth_completion_ros.pipeline.health import Health
from depth_completion_ros.pipeline.sensors import assembler_for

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
    NEAREST,
    "morphological fill",
)


def time_stages(
    workload: Workload, completer: Completer, repeats: int, with_baselines: bool = True
) -> dict[str, list[float]]:
    """Seconds, with depth and contour out. The baselines take turns with the model, on the same frames."""
    topics = defaultdict(str, {role: f"/{role}" for role, _ in workload.bursts[0]})
    assembler, encoder = assembler_for(workload.settings, "/bench", topics, Health()), bag_encoder()
    seconds: dict[str, list[float]] = defaultdict(list)

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        seconds[name].append(time.perf_counter() - began)

    for *side_inputs, (_, message) in islice(cycle(workload.bursts), WARM_UP_FRAMES + repeats):
        for role, side_input in side_inputs:
            assembler.receive(role, side_input, 0.0)
        before_s = completer.network_s
        with stage(WHOLE):
            with stage("decode"):
                waiting = Waiting(message, 0.0, assembler.decode(message))
            with stage("project or register"):
                frame = assembler.build(waiting, 0.0, False).frames[0]
            with stage("complete, with contour"):
                result = frame.complete(completer)
                images = result.depth, result.contour
            with stage("encode"):
                for image in images:
                    encoded = encoder.image(encoder.header(frame.stamp, frame.frame_id), image)
                    ros2_types().serialize_cdr(encoded, encoded.__msgtype__)
        network_s = completer.network_s - before_s
        seconds["network"].append(network_s)
        seconds["pre- and post-process"].append(seconds["complete, with contour"][-1] - network_s)
        seconds["all but the network"].append(seconds[WHOLE][-1] - network_s)
        if with_baselines:
            measured = zero_holes(frame.measured)
            for name, fill in ((NEAREST, nearest_fill), ("morphological fill", morphological_fill)):
                with stage(name):
                    fill(measured)
    return {name: seconds[name][WARM_UP_FRAMES:] for name in ROWS if name in seconds}
