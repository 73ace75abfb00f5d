"""The checking build, which runs a variant beside its original and compares the two."""
