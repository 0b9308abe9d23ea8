"""The assembler that goes with a sensor's settings."""

from typing import Any

from depth_completion_ros.pipeline.assembler import Assembler
from depth_completion_ros.pipeline.health import Health
from depth_completion_ros.pipeline.rgbd import RgbdAssembler
from depth_completion_ros.pipeline.scans.assembler import LidarAssembler
from depth_completion_ros.settings import LidarSettings, RgbdSettings


def assembler_for(
    settings: LidarSettings | RgbdSettings, node_name: str, topics: dict[str, str], health: Health
) -> Assembler[Any]:
    if isinstance(settings, LidarSettings):
        return LidarAssembler(settings, node_name, topics, health)
    return RgbdAssembler(settings, node_name, topics, health)
