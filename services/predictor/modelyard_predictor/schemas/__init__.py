"""The bodies that the predictor takes. A field that it cannot honour is an error, never ignored."""
