"""From an engine's text to a reply: its reasoning, its answer and its tool calls."""
