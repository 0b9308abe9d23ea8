"""Completed frames as the files that other tools read."""
