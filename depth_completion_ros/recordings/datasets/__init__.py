"""Readers for public datasets, as they are distributed."""
