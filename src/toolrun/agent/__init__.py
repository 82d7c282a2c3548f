"""The loop that runs a prompt to its answer, and the conversation that it keeps."""
