"""Boosted models: one adapter for each library, and the choice of their trees."""
