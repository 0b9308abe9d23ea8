"""A depth camera's holes filled: ros2 launch depth_completion_ros den.launch.py depth:=TOPIC color:=TOPIC"""

from launch import LaunchDescription

from depth_completion_ros.launching.description import describe_launch


def generate_launch_description() -> LaunchDescription:
    return describe_launch("den")
