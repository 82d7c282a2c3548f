"""`doctor`: what an endpoint and its model really do."""
