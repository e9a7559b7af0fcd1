"""What becomes of requests to models: their usage, the limits of keys, and the two sides of a canary."""
