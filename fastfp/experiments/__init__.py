"""The paper's data sets and its experiment."""
