"""Putting stored variants into source. Standard library only, from Python 3.8."""

from loopwright.deploy.applying import Applied, apply, headers
from loopwright.deploy.errors import DeployError
from loopwright.deploy.machine import Machine, this_machine
from loopwright.deploy.splicing import Edit, splice
from loopwright.deploy.staleness import fingerprint
from loopwright.deploy.variant import Key, Platform, Variant

__all__ = [
    "Applied",
    "DeployError",
    "Edit",
    "Key",
    "Machine",
    "Platform",
    "Variant",
    "apply",
    "fingerprint",
    "headers",
    "splice",
    "this_machine",
]
