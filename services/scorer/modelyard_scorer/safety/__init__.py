"""The family-friendly score."""
