"""Starting an installed node as a process, and talking to it over DDS."""

import os
import signal
import subprocess
import sys
import time
from collections import deque
from pathlib import Path

import rclpy
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from depth_completion_ros.nodes.ros_types import message_class
from depth_completion_ros.recordings.bags.types import ros2_types

LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
BEST_EFFORT = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)


def installed(executable):
    prefixes = [sys.prefix, *os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)]
    return next(path for prefix in prefixes if (path := Path(prefix, "lib/depth_completion_ros", executable)).exists())


class Process:
    def __init__(self, log_path, executable, remaps, parameters, ros_arguments):
        self._log_path = log_path
        arguments = [*ros_arguments, *(word for remap in remaps for word in ("-r", remap))]
        arguments += [word for name, value in parameters.items() for word in ("-p", f"{name}:={value}")]
        with log_path.open("w") as log:
            self.popen = subprocess.Popen([installed(executable), "--ros-args", *arguments], stdout=log, stderr=log)

    @property
    def log(self):
        return self._log_path.read_text()

    def interrupt(self):
        self.popen.send_signal(signal.SIGINT)
        try:
            return self.popen.wait(20)
        finally:
            self.popen.kill()


class Robot:
    """Everything around the node: its drivers, its listeners and its operator."""

    def __init__(self, folder):
        self._folder, self.processes, self._publishers = folder, [], {}
        self.node, self._executor = rclpy.create_node("robot"), SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self.diagnostics = self.listen("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")

    def start(self, executable, *remaps, ros_arguments=(), **parameters):
        log_path = self._folder / f"{len(self.processes)}.log"
        self.processes.append(Process(log_path, executable, remaps, {"device": "cpu"} | parameters, ros_arguments))
        return self.processes[-1]

    def close(self):
        for process in self.processes:
            process.interrupt()
        self._executor.shutdown()
        self.node.destroy_node()

    def publish(self, topic, message, qos=5):
        if topic not in self._publishers:
            qos = LATCHED if topic == "/tf_static" else qos
            self._publishers[topic] = self.node.create_publisher(message_class(message.__msgtype__), topic, qos)
        self._publishers[topic].publish(bytes(ros2_types().serialize_cdr(message, message.__msgtype__)))

    def stop_driver(self, topic):
        self.node.destroy_publisher(self._publishers.pop(topic))

    def listen(self, topic, kind="sensor_msgs/msg/Image", qos=5):
        heard = deque(maxlen=20)
        self.node.create_subscription(message_class(kind), topic, lambda message: heard.append(message), qos)
        return heard

    def spin(self, seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._executor.spin_once(left)

    def until(self, condition, feed=lambda: None, limit_s=30):
        """Feed at 10 Hz until the condition holds."""
        end = time.monotonic() + limit_s
        while not (result := condition()):
            alive = all(process.popen.poll() is None for process in self.processes)
            assert alive and time.monotonic() < end, "\n".join(
                ["Timed out." if alive else "A node ended.", *(process.log for process in self.processes)]
            )
            feed()
            self.spin(0.1)
        return result

    def status(self):
        """The latest diagnostics, as one dictionary."""
        for message in reversed(self.diagnostics):
            return {"summary": message.status[0].message, **{pair.key: pair.value for pair in message.status[0].values}}
        return {"summary": ""}

    def call(self, kind, service, request):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)
        self.spin(0.2)  # the reply's direction is matched a moment after the request's
        future = client.call_async(request)
        self.until(future.done)
        self.node.destroy_client(client)
        return future.result()

    def change_state(self, node, label):
        request = ChangeState.Request()
        request.transition.label = label
        succeeded = self.call(ChangeState, f"{node}/change_state", request).success
        return succeeded, self.call(GetState, f"{node}/get_state", GetState.Request()).current_state.label

    def set(self, node, name, value):
        request = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
        return self.call(SetParameters, f"{node}/set_parameters", request).results[0]
