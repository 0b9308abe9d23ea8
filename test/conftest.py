import logging
import os
from pathlib import Path

import cv2
import pytest
from hypothesis import HealthCheck, settings

from depth_completion_ros import Completer
from depth_completion_ros.cli.main import main

settings.register_profile(
    "seeded", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Set before any node exists, so that no test traffic leaves this machine or meets another run's.
os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(20 + os.getpid() % 70))
# Humble checks the type and range of every field of a message, and later releases only if asked to.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"


@pytest.fixture(scope="session")
def real_data():
    default = Path(__file__).resolve().parents[2] / "shared" / "data" / "shared_data"
    folder = Path(os.environ.get("DEPTH_COMPLETION_DATA", default))
    if not (folder / "kitti_dc").is_dir():
        pytest.skip("the real recordings cannot be redistributed; set DEPTH_COMPLETION_DATA to their folder")
    return folder


@pytest.fixture
def kitti_frames(real_data):
    """Each frame's scan and ground truth, in metres."""
    folder = real_data / "kitti_dc"
    return (
        [cv2.imread(str(folder / kind / path.name), -1) / 256 for kind in ("velodyne_raw", "groundtruth_depth")]
        for path in sorted((folder / "velodyne_raw").iterdir())
    )


@pytest.fixture(scope="session")
def lidar():
    return Completer("lidar", "cpu")


@pytest.fixture(scope="session")
def rgbd():
    return Completer("rgbd", "cpu")


@pytest.fixture
def cli(capsys, caplog):
    """Runs the command, checks its exit code, and returns all that it said."""

    def run(*arguments, status=0):
        caplog.clear()
        caplog.set_level(logging.NOTSET, "depth_completion_ros.pipeline")  # bench quietens it for its whole process
        code = main([str(argument) for argument in arguments])
        said = "".join(capsys.readouterr()) + caplog.text
        assert code == status, said
        return said

    return run
