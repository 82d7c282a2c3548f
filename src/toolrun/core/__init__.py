"""What every other package shares: messages, events, errors, limits, secrets and names."""
