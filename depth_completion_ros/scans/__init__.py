"""A LiDAR's scan in its own frame: its rings and cells, and what is rendered from it."""
