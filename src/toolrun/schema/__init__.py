"""JSON Schema and grammars: checking a value, and rewriting a schema for a provider."""
