"""What a model is, where its files are, and the backends that run it."""
