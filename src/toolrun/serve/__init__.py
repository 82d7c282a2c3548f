"""Offering the tools to other programs."""
