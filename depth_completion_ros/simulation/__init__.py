"""Procedural scenes, and the sensors that look at them."""
