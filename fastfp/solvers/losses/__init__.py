"""Weights for other metrics than squared error."""
