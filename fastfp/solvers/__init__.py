"""Thin drivers, one algorithm a file: choose the steps, call the kernels, certify."""
