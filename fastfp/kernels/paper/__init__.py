"""The paper's operators, and its three algorithms: eqs. (3.2) and (3.3), and Algorithm 3.2."""
