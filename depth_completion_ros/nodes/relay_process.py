"""The relay's own process: it passes one topic's raw messages down a pipe until that closes.

It is run by its path and imports nothing of the package, to stay small.
"""

import sys
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection

import rclpy
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import SubscriptionEventCallbacks


def main(descriptor: str, topic: str, type_name: str, reliability: str, enclave: str) -> None:
    pipe, (package, _, kind) = Connection(int(descriptor)), type_name.split("/")
    rclpy.init(args=["--ros-args", "--log-level", "error", "--enclave", enclave])
    node = rclpy.create_node(
        f"_depth_completion_relay_{descriptor}", enable_rosout=False, start_parameter_services=False
    )
    # A count of lost messages goes as digits, which no message starts with.
    events = SubscriptionEventCallbacks(message_lost=lambda lost: pipe.send_bytes(b"%d" % lost.total_count_change))
    node.create_subscription(
        getattr(import_module(f"{package}.msg"), kind),
        topic,
        lambda data: pipe.send_bytes(data),
        QoSProfile(depth=10, reliability=ReliabilityPolicy[reliability]),
        event_callbacks=events,
        raw=True,
    )
    with suppress(OSError):
        while not pipe.poll():
            rclpy.spin_once(node, timeout_sec=0.2)
    node.destroy_node()
    rclpy.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
