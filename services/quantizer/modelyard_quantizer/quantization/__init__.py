"""Rounding weights, writing them, and measuring what that cost."""
