"""Printing Fortran."""
