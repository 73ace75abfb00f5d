"""Accesses, dependences and assumptions of a loop nest."""
