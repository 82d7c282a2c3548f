"""Rewriting a schema for a provider's strict mode."""
