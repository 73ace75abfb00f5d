"""Putting stored variants into source. Standard library only, from Python 3.8."""
