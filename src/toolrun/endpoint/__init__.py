"""Getting a request to a server and its reply back: the only HTTP in toolrun."""
