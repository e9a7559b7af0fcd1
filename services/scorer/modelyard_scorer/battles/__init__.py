"""Battles that a model votes on."""
