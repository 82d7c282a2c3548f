"""The loaded tools, and the one path on which a call is checked, approved and run."""
