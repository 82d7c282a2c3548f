"""Consumers of events: what a person or a script sees."""
