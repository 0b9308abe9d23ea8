"""Clouds, depth images and calibrations in loose files, offered to the pipeline as a bag is."""
