"""Starting the nodes. `ros2` runs in the system's Python, so nothing here may import a library from pip."""
