"""From an image of measurements to a result that is safe to use."""
