"""What callers in C, Fortran and Python see of a kernel."""
