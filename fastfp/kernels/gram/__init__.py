"""Passes over the rows: Gram matrices, and every member's gradient."""
