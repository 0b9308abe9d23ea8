"""What every other part uses. Nothing is imported here, because the launch files take `errors` and `names`."""
