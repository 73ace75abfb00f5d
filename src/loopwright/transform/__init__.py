"""Functions from nest to nest that succeed or refuse, and the lowering of a nest to plain IR."""
