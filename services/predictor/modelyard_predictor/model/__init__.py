"""An artifact's files, and the models that are loaded from them."""
