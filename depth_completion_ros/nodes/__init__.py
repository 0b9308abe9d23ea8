"""The ROS 2 nodes: the only part that imports rclpy."""

import ctypes
import platform

M_ARENA_MAX = -8

# glibc gives each thread a heap of its own, and messages that pass between them leave hundreds of MB unused.
# This must come before the libraries are imported, because some start threads.
if platform.libc_ver()[0] == "glibc":
    ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
