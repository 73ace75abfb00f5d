"""Timing and checking a function on random inputs, in a program that is made for it."""
