"""Tuning a program while it runs: the library that it links, and the tuner that the library talks to."""

from pathlib import Path

LIBRARY = Path(__file__).with_name("client")
LIBRARY_FILES = ("loopwright_online.h", "loopwright_online.c", "loopwright_online_module.f90")
