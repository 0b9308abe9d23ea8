"""Dense depth, contours and uncertainty from a sparse LiDAR or a holey depth camera."""

from depth_completion_ros.errors import DepthCompletionError
from depth_completion_ros.inference.completer import Completer
from depth_completion_ros.inference.completion import Completion

__version__ = "0.1.0"
__all__ = ["Completer", "Completion", "DepthCompletionError"]
