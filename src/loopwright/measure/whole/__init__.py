"""Measuring whole runs, of a program in any language."""
