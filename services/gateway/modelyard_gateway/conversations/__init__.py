"""The text of what people vote on, for the projects that choose to keep it."""
