"""How kernels are compiled and cached, and the vector primitives that they use."""
