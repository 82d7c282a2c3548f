"""Run tools written in YAML with any OpenAI- or Anthropic-compatible model."""

__version__ = "0.2.0.dev0"
