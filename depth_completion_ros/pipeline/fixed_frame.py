"""The frame in which a sensor's motion is followed."""

from depth_completion_ros.base.names import NONE
from depth_completion_ros.geometry.transforms import TransformBuffer, frame_name
from depth_completion_ros.settings import PipelineSettings


def fixed_frame_of(sensor_frame: str, tf: TransformBuffer, settings: PipelineSettings) -> str:
    """Empty for none. Left out, it is odom where that lies above the sensor, also under a prefix as in robot_1/odom."""
    if named := frame_name(settings.fixed_frame):
        return "" if named == NONE else named
    return next((name for name in tf.ancestry(sensor_frame)[1:] if name.rpartition("/")[2] == "odom"), "")
