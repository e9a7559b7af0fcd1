"""The quality score: how many of a suite's rows a model gets right, alone or against a baseline."""
