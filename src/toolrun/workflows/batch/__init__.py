"""`batch`: many prompts, each in a conversation of its own."""
