"""A built-in scene, so that the package can be tried with no sensor, ROS or download."""
