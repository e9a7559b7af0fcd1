"""The webhook service. Private: nothing here is part of the public Python API."""
