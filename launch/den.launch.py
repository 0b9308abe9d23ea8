"""A depth camera's holes filled: ros2 launch depth_completion_ros den.launch.py depth:=TOPIC color:=TOPIC"""

from launch import LaunchDescription

from depth_completion_ros.launching import describe_launch


def generate_launch_description() -> LaunchDescription:
    topics = {
        "depth": "The depth image, raw or ending in /compressed or /compressedDepth; 'depth' if left out.",
        "color": "The colour image, raw or ending in /compressed; 'color' if left out, 'none' for depth alone.",
        "depth_camera_info": "The depth's CameraInfo, if it is not beside the image.",
        "color_camera_info": "The colour's CameraInfo, if it is not beside the image.",
    }
    return describe_launch("den", topics)
