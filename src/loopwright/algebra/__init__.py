"""From matrix algebra to loops: a graph of operations, its tasks, their fusion, and a C function."""
