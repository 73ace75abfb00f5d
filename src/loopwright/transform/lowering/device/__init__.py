"""Lowering a nest to CUDA kernels, the host code around them, and the call of that."""
