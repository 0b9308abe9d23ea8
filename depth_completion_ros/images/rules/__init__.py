"""The rules by which no guess passes as a measurement: one set for LiDARs, and one for depth cameras."""
