"""Structured output: JSON schemas, enforced token by token with llguidance."""
