"""The `depth-completion` command."""

import os

# Before OpenCV loads. A damaged file gets our own message, and not also its decoder's.
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
