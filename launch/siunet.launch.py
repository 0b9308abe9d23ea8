"""Dense depth from a LiDAR: ros2 launch depth_completion_ros siunet.launch.py points:=/ouster/points"""

from launch import LaunchDescription

from depth_completion_ros.launching.description import describe_launch


def generate_launch_description() -> LaunchDescription:
    return describe_launch("siunet")
