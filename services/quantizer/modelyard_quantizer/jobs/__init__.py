"""The service's work on one submission, in a process of its own."""
