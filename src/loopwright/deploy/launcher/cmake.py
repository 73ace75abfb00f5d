"""Fortran under CMake and Ninja, which preprocess a file before the launcher sees it."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

from loopwright.deploy.errors import DeployError
from loopwright.deploy.launcher.call import Call

_FOR_PREPROCESSED = ("-fpreprocessed", "-ffixed-line-length-72")


def is_launched_by_cmake(call: Call) -> bool:
    return not call.links and "CMakeFiles/" in (call.invocation.output or "")


def manifests() -> list[Path]:
    return [*Path().glob("build.ninja"), *Path().glob("CMakeFiles/impl-*.ninja")]


def from_the_source(call: Call, preprocessed: str, source: str) -> Call:
    """The call that compiles `source` itself. A variant names macros, which only the build's own flags define."""
    target = re.sub(r"[$ :]", r"$\g<0>", preprocessed)
    statement = re.compile(rf"^build {re.escape(target)}[ :].*\n((?:  .*\n)*)", re.MULTILINE)
    for manifest in manifests():
        if found := statement.search(manifest.read_text(errors="surrogateescape")):
            values = re.findall(r"^  (?:DEFINES|INCLUDES) = (.*)", found[1], re.MULTILINE)
            flags = shlex.split(re.sub(r"\$(.)", r"\1", " ".join(values)))
            rest = (word for each in call.invocation.arguments for word in each.words if word not in _FOR_PREPROCESSED)
            return Call.of(
                [*call.compiler, "-cpp", *flags, *(source if word == preprocessed else word for word in rest)]
            )
    raise DeployError(f"{source}: build.ninja does not say how it was preprocessed; the original stays")
