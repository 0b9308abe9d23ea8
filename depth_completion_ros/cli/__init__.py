"""The `depth-completion` command."""

import os
import warnings

# A damaged file gets our own message, and not also its decoder's. OpenCV reads this as it loads.
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
warnings.filterwarnings("ignore", module="PIL")
