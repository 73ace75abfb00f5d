"""Putting stored variants into source. Standard library only, from Python 3.8."""

from loopwright.deploy.applying import Applied, apply, headers
from loopwright.deploy.callees import Callee
from loopwright.deploy.errors import DeployError
from loopwright.deploy.fortran.statements import Form
from loopwright.deploy.languages import Language, language_of
from loopwright.deploy.machine import Machine, this_machine
from loopwright.deploy.placing import stale_callees
from loopwright.deploy.platforms import Platform
from loopwright.deploy.sources import fingerprint
from loopwright.deploy.splicing import Edit, splice
from loopwright.deploy.variant import Key, Variant

__all__ = [
    "Applied",
    "Callee",
    "DeployError",
    "Edit",
    "Form",
    "Key",
    "Language",
    "Machine",
    "Platform",
    "Variant",
    "apply",
    "fingerprint",
    "headers",
    "language_of",
    "splice",
    "stale_callees",
    "this_machine",
]
