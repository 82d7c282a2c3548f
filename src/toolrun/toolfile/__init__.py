"""Tool files: finding them, reading them into tools, and saying what is wrong with them."""
