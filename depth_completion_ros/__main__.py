"""`python -m depth_completion_ros`, which is what torchrun starts."""

import sys

from depth_completion_ros.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
