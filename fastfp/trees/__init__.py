"""Plain scikit-learn forests in, plain forests out."""
