"""The `depth-completion` command."""
