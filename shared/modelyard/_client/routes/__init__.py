"""The client's methods, a group to a file."""
