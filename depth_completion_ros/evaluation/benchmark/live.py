"""Timing a node from outside: another process publishes the inputs and hears the outputs."""

import os
import random
import re
import signal
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from ruamel.yaml import YAML

from depth_completion_ros.base.errors import DepthCompletionError
from depth_completion_ros.evaluation.benchmark.workload import Workload
from depth_completion_ros.nodes.ros_types import message_class
from depth_completion_ros.pipeline.messages.encoding import COMPRESSED_IMAGE
from depth_completion_ros.pipeline.messages.headers import Message, link_of
from depth_completion_ros.pipeline.outputs import LIKELY_TYPES, OUTPUT_TYPES
from depth_completion_ros.pipeline.scans.outputs import SCAN_TYPES
from depth_completion_ros.recordings.bags.types import bag_encoder, ros2_types

START_LIMIT_S, SETTLE_S = 60.0, 1.0
# A header's stamp follows the four bytes that open every CDR message.
STAMP = struct.Struct("<4xiI")


@dataclass(frozen=True)
class LiveTimes:
    sent: int
    delays_s: list[float]
    first_output_s: float
    peak_megabytes: float


def topic_for(role: str, message: Message) -> str:
    if role.startswith("tf"):
        return "/tf_static"
    return f"/bench/{role}" + "/compressed" * (message.__msgtype__ == COMPRESSED_IMAGE)


def serialised(role: str, message: Message) -> bytes:
    """Moving TF is sent as static, because the frames get new stamps."""
    if role.startswith("tf"):
        message = bag_encoder().transforms((0, link_of(stamped)) for stamped in message.transforms)
    return bytes(ros2_types().serialize_cdr(message, message.__msgtype__))


def start_node(workload: Workload, name: str, folder: Path) -> "subprocess.Popen[bytes]":
    # The bag's own topics give way to the remaps.
    parameters = workload.settings.model_dump(exclude={"camera_info_topics", "color_topics"})
    YAML(typ="safe").dump({"/**": {"ros__parameters": parameters}}, folder / "parameters.yaml")
    remaps = [
        f"{role}:={topic_for(role, message)}"
        for role, message in dict(workload.bursts[0]).items()
        if not role.startswith("tf")
    ]
    command = [sys.executable, "-c", f"from depth_completion_ros.nodes.{name} import main; main()", "--ros-args"]
    command += ["--params-file", str(folder / "parameters.yaml"), "--log-level", "error"]
    return subprocess.Popen(command + [word for remap in remaps for word in ("-r", remap)])


def time_live(workload: Workload, rate_hz: float, seconds: float, outputs: Sequence[str]) -> LiveTimes:
    """With reliable publishers, and a subscriber to each of these outputs. Nothing leaves this machine."""
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(random.randint(150, 200)))
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    name = "siunet" if workload.is_lidar else "den"
    bursts = cycle([[(topic_for(*pair), serialised(*pair)) for pair in burst] for burst in workload.bursts])
    with ExitStack() as cleanup:
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        cleanup.callback(rclpy.shutdown)
        node, executor = rclpy.create_node("bench"), SingleThreadedExecutor()
        executor.add_node(node)
        latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        kinds = {topic_for(role, message): message.__msgtype__ for role, message in workload.bursts[0]}
        publishers = {
            topic: node.create_publisher(message_class(kind), topic, latched if topic == "/tf_static" else 5)
            for topic, kind in kinds.items()
        }
        heard: dict[str, dict[int, float]] = {output: {} for output in outputs}

        def hear(output: str, data: bytes) -> None:
            whole, part = STAMP.unpack_from(data)
            heard[output][whole * 10**9 + part] = time.time()

        for output in heard:
            node.create_subscription(
                message_class((OUTPUT_TYPES | LIKELY_TYPES | SCAN_TYPES)[output]),
                f"/{name}/{output}",
                partial(hear, output),
                5,
                raw=True,
            )

        def feed(until: Callable[[], bool]) -> list[int]:
            stamps, due = [], time.monotonic()
            while not until():
                if process.poll() is not None:
                    raise DepthCompletionError("The node ended; its message is above.")
                if time.monotonic() >= due:
                    due += 1 / rate_hz
                    stamps.append(time.time_ns())
                    new_stamp = STAMP.pack(*divmod(stamps[-1], 10**9))[4:]
                    for topic, data in next(bursts):
                        publishers[topic].publish(
                            data if topic == "/tf_static" else data[:4] + new_stamp + data[STAMP.size :]
                        )
                executor.spin_once(max(0.0, due - time.monotonic()))
            return stamps

        began = time.time()
        process = start_node(workload, name, Path(cleanup.enter_context(tempfile.TemporaryDirectory())))
        cleanup.callback(process.wait)
        cleanup.callback(process.send_signal, signal.SIGINT)
        feed(lambda: bool(heard[outputs[0]]) or time.time() > began + START_LIMIT_S)
        if not heard[outputs[0]]:
            raise DepthCompletionError(f"The node gave no output within {START_LIMIT_S:.0f} s.")
        first_s = min(heard[outputs[0]].values())
        feed(lambda: time.time() > first_s + SETTLE_S)
        stamps = feed(lambda: time.time() > first_s + SETTLE_S + seconds)
        end = time.monotonic() + SETTLE_S
        while time.monotonic() < end:
            executor.spin_once(0.05)
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    whole = [stamp for stamp in stamps if all(stamp in times for times in heard.values())]
    delays_s = [max(times[stamp] for times in heard.values()) - stamp / 1e9 for stamp in whole]
    return LiveTimes(len(stamps), delays_s, first_s - began, int(peak[1]) * 1024 / 1e6 if peak else float("nan"))
