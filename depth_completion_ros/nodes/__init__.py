"""The ROS 2 nodes: the only part that runs rclpy."""

from depth_completion_ros.base.allocator import share_one_heap

# Before the libraries are imported, because some start threads.
share_one_heap()
