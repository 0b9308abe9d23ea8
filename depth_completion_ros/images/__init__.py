"""Completing an image of measurements: a depth camera's, or a LiDAR's projected returns."""
