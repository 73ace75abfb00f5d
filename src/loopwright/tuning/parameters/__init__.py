"""Tuning what is not a loop rewrite: values that are filled into the commands that build and run a program."""
