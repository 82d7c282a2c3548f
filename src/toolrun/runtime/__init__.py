"""From plain options to an agent that is ready to run, with trust, keys and resuming seen to."""
