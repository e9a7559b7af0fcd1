"""Calling a model, as the checker, the scorer and a gate do."""
