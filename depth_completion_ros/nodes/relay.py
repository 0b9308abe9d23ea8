"""Hearing a driver on this machine whose shared memory loses its messages.

A driver sends over UDP to a subscriber that has no shared memory. Transports are set for a whole
process, so that subscriber is a small child process.
"""

import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from rclpy.node import Node
from rclpy.serialization import deserialize_message
from rclpy.utilities import get_rmw_implementation_identifier

from depth_completion_ros.launching.transport import is_fast_dds, relay_environment
from depth_completion_ros.nodes.ros_types import message_class
from depth_completion_ros.pipeline.messages.headers import Message


def enclave_of(node: Node) -> str:
    """Where SROS 2 looks for a process's keys and permissions."""
    own = node.get_name(), node.get_namespace()
    return next((row[2] for row in node.get_node_names_and_namespaces_with_enclaves() if tuple(row[:2]) == own), "/")


class Relay:
    """Calls back on its own thread. It does nothing where the user has set up DDS otherwise."""

    def __init__(
        self,
        node: Node,
        topic: str,
        kind: str,
        reliable: bool,
        on_message: Callable[[Message], None],
        on_lost: Callable[[int], None],
    ) -> None:
        self._kind, self._on_message, self._on_lost = kind, on_message, on_lost
        self._folder = tempfile.TemporaryDirectory(prefix="depth_completion_ros-")
        self._process: subprocess.Popen[bytes] | None = None
        environment = relay_environment(Path(self._folder.name))
        if environment is None or not is_fast_dds(get_rmw_implementation_identifier()):
            return
        self._socket, theirs = socket.socketpair()
        with theirs:
            command = [
                sys.executable,
                str(Path(__file__).with_name("relay_process.py")),
                str(theirs.fileno()),
                topic,
                kind,
                "RELIABLE" if reliable else "BEST_EFFORT",
                enclave_of(node),
            ]
            # In a session of its own, Ctrl-C does not reach it; it ends when its pipe does.
            self._process = subprocess.Popen(
                command, env=environment, pass_fds=[theirs.fileno()], start_new_session=True
            )
        self._reader = threading.Thread(target=self._read, args=[Connection(self._socket.dup().detach())], daemon=True)
        self._reader.start()

    def _read(self, pipe: Connection) -> None:
        with pipe, suppress(EOFError, OSError):
            while True:
                if (data := pipe.recv_bytes())[:1].isdigit():
                    self._on_lost(int(data))
                    continue
                try:
                    message = deserialize_message(data, message_class(self._kind))
                except (RuntimeError, UnicodeDecodeError):
                    self._on_lost(1)
                else:
                    self._on_message(message)

    def close(self) -> None:
        if self._process:
            with self._socket, suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            self._reader.join()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(2)
            self._process.kill()
            self._process.wait()
        self._folder.cleanup()
