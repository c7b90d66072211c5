"""The exact method and its certificate, and the loops over many solves that build on them."""
