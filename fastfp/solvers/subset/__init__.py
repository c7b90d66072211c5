"""The best members under a cap."""
