"""Running a node as a process: its log, its start and a clean end."""

import logging
import os
import signal
import sys
from collections.abc import Callable

import cv2
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import TransitionCallbackReturn
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from depth_completion_ros.base.errors import DepthCompletionError
from depth_completion_ros.launching.transport import profile_environment
from depth_completion_ros.nodes.base import CompletionNode


class ToRosLog(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._log = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties each line of code to one severity.
        if record.levelno >= logging.ERROR:
            self._log.error(record.getMessage())
        elif record.levelno >= logging.WARNING:
            self._log.warning(record.getMessage())
        else:
            self._log.info(record.getMessage())


def spin(node: CompletionNode, stop_requests: list[int]) -> int:
    package_log = logging.getLogger("depth_completion_ros")
    package_log.setLevel(logging.INFO)
    package_log.addHandler(ToRosLog(node))
    transitions = (node.trigger_configure, node.trigger_activate) if node.parameters.settings.autostart else ()
    if any(transition() != TransitionCallbackReturn.SUCCESS for transition in transitions):
        return 1
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not stop_requests:
        try:
            executor.spin_once()  # the node's timers end each wait within a fraction of a second
        except (RuntimeError, UnicodeDecodeError) as error:
            # rclpy raises from here for a message that it cannot convert, and Humble for a refused transition.
            node.health.refuse(f"rclpy could not handle a message or a request: {error}")
    return 0


def run(make_node: Callable[[], CompletionNode]) -> None:
    os.environ.update(profile_environment())
    cv2.setNumThreads(0)  # its threads would only compete with the network's
    # rclpy's own handlers end the context at once, under the worker's feet.
    stop_requests: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: stop_requests.append(number))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = make_node()
    except DepthCompletionError as error:
        sys.exit(str(error))
    try:
        status = spin(node, stop_requests)
    finally:
        node.on_deactivate(None)
        node.destroy_node()
        rclpy.shutdown()
    sys.exit(status)
