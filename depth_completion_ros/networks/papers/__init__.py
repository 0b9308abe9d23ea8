"""The two published networks, SIUNet and DEN."""
