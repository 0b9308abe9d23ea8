"""Dense depth, contours and uncertainty from a sparse LiDAR or a holey depth camera."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from depth_completion_ros.base.errors import DepthCompletionError

if TYPE_CHECKING:
    from depth_completion_ros.base.completion import Completion
    from depth_completion_ros.completer import Completer
    from depth_completion_ros.scans.scan import Scan

# ONNX Runtime stores a device ID and uploads events unless this is set before it loads. Every entry point passes here.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ.get("ORT_DISABLE_TELEMETRY") or "1"

__version__ = "0.4.0"
__all__ = ["Completer", "Completion", "DepthCompletionError", "Scan"]

# Imported on first use, because `ros2 launch` imports this package in a Python that lacks its libraries.
_MODULES = {"Completer": "completer", "Completion": "base.completion", "Scan": "scans.scan"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
