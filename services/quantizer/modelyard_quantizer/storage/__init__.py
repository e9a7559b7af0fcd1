"""This installation's artifacts in the store: finding, reusing and deleting them."""
