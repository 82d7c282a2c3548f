"""Jobs that are made of many runs of the one loop."""
