"""Pools that are too wide for their Gram matrix to be worth building."""
