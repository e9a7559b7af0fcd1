"""What a model is made of, and its tensors on disk."""
