"""HTTP connections, for the endpoint and for tools alike."""
