"""Reading and writing what was recorded: bags, loose files, datasets, exports and video."""
