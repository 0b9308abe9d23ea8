"""A LiDAR's side of the pipeline."""
