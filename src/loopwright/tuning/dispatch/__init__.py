"""Dispatch by input: versions for the sizes that matter, and a tree of tests that chooses among them."""
