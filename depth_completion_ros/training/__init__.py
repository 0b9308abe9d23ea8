"""Offline training, on the network code that the nodes run. Needs the `torch` extra."""
