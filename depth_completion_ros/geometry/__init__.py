"""Camera models, projection and transforms over time."""
