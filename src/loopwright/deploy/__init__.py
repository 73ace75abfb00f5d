"""Putting stored variants into source. Standard library only, from Python 3.8."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from loopwright.deploy.applying import Applied, apply
    from loopwright.deploy.callees import Callee
    from loopwright.deploy.errors import DeployError
    from loopwright.deploy.fortran.form import Form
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
    "language_of",
    "splice",
    "stale_callees",
    "this_machine",
]

_HOMES = {
    "applying": ("Applied", "apply"),
    "callees": ("Callee",),
    "errors": ("DeployError",),
    "fortran.form": ("Form",),
    "languages": ("Language", "language_of"),
    "machine": ("Machine", "this_machine"),
    "placing": ("stale_callees",),
    "platforms": ("Platform",),
    "sources": ("fingerprint",),
    "splicing": ("Edit", "splice"),
    "variant": ("Key", "Variant"),
}


def __getattr__(name: str) -> object:
    # Imported on first use, because the launcher starts for every compile, and most files have no variant.
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
