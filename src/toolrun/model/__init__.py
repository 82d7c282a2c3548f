"""One reply from a model: building the request, sending it, and reading what comes back."""
