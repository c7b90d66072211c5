"""What every layer uses. Nothing here imports Numba or knows about ensembles."""
