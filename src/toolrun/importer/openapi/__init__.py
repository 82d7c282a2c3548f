"""OpenAPI 3 and Swagger 2 documents as namespaces of `http` tools. `namespaces.py` is the way in."""
