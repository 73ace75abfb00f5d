"""Finding the system programs that tests need."""

import os
import shutil
import subprocess

import pytest

VERSIONED = {"clang": ["clang-22"], "clang++": ["clang++-22"], "flang": ["flang-22"]}


def missing(what):
    """Skip the test, or fail it where every program is supposed to be installed."""
    if os.environ.get("LOOPWRIGHT_NO_SKIPS"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")


def need(name):
    for candidate in [*VERSIONED.get(name, []), name]:
        if path := shutil.which(candidate):
            return path
    return missing(name)


def oldest_python():
    """The command for a Python 3.8 that sees nothing but its standard library."""
    program = os.environ.get("LOOPWRIGHT_TEST_PYTHON") or need("python3.8")
    if subprocess.run([program, "-c", ""], capture_output=True).returncode:
        missing("python3.8")
    return [program, "-I", "-S"]
