"""The cases that asv tracks from commit to commit."""
