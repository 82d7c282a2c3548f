"""`--local`: fetching llama.cpp and a model, and serving them on loopback."""
