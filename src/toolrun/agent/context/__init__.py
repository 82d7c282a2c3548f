"""Keeping a conversation within the model's window, and keeping what is taken out of it."""
