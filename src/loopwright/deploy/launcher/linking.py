"""What a link needs because of the variants in its objects."""

from __future__ import annotations

import os
from typing import Iterator

from loopwright.deploy.invocation import Role
from loopwright.deploy.launcher.call import Call, first_found
from loopwright.deploy.launcher.settings import Settings


def link_flags(call: Call, settings: Settings) -> list[str]:
    if not call.links or "-r" in call.invocation.words(Role.LINKING):
        return []
    inputs = [path for path in _inputs(call) if os.path.isfile(path) and os.access(path, os.R_OK)]
    if not inputs:
        return []

    from loopwright.deploy import cuda
    from loopwright.deploy.stamps import stamps_in

    # An object for link-time optimisation is compressed, and hides its stamps.
    stamps = [stamp for path in inputs for stamp in stamps_in(path)]
    is_threaded = (settings.threads or 1) > 1 or any(stamp.openmp for stamp in stamps)
    libraries = cuda.link_flags() if any(stamp.cuda for stamp in stamps) else []
    return [openmp_flag(call), *libraries] if is_threaded and not call.has_openmp else libraries


def openmp_flag(call: Call) -> str:
    return "-mp" if os.path.basename(call.compiler[-1]).startswith(("nv", "pg")) else "-fopenmp"


def _inputs(call: Call) -> Iterator[str]:
    yield from (path for path in call.invocation.words(Role.INPUT) if path.endswith((".o", ".a")))
    folders = call.invocation.values("-L")
    yield from filter(None, (first_found(f"lib{name}.a", folders) for name in call.invocation.values("-l")))
