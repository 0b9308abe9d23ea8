"""Dense depth from a LiDAR: ros2 launch depth_completion_ros siunet.launch.py points:=/ouster/points"""

from launch import LaunchDescription

from depth_completion_ros.launching import describe_launch


def generate_launch_description() -> LaunchDescription:
    topics = {
        "points": "The PointCloud2 topic; 'points' if left out.",
        "camera_info": "The CameraInfo of a camera to project into; a virtual camera if left out.",
    }
    return describe_launch("siunet", topics)
