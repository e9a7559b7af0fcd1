"""Tools: what a request offers, and how models write their calls."""
