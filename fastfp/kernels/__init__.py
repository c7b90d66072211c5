"""Compiled code: arrays and scalars in, scalars out, and no allocation."""
