"""Configuration: the file, the order in which its sources count, and the settings that result."""
