"""From members' outputs to a small weighted ensemble."""
