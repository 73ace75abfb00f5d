"""Reading Fortran programs, and running them beside their rewrites."""

import os
import re
import subprocess
from textwrap import dedent

from support.programs import need

from loopwright import steps
from loopwright.analysis.nests import Excerpt, find_nests
from loopwright.source import read
from loopwright.tuning.rewriting import transform

FLAGS = ("-O1", "-ffp-contract=off", "-fcheck=bounds")


def write(folder, text, name="main.f90"):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes((text if path.suffix.lower() == ".f" else dedent(text)).encode("latin-1"))
    return path


def reasons(path, *flags):
    """For each region, why it is not modelled whole; an empty text if it is."""
    source = read(path, flags, need("gfortran"))
    found = {name: refusal.reason for name, refusal in source.refused}
    for region in source.regions:
        parts = list(find_nests(region.passages, source.dialect, region.distinct))
        refusals = [r for part in parts for r in (part.model.kept if isinstance(part, Excerpt) else [part])]
        found[region.name] = refusals[0].reason if refusals else "" if parts else "no nest"
    return found


def output(path, *flags, threads=1):
    command = [need("gfortran"), *FLAGS, *flags, path.name, "-o", "program"]
    built = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, check=False)
    assert built.returncode == 0, built.stderr
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    return subprocess.run(["./program"], cwd=path.parent, env=environment, capture_output=True, check=True).stdout


def rewritten(path, *flags, loops=None):
    """The file with every nest printed from its model, so that what runs is what the reader understood.

    `loops` gives another order for them.
    """

    def strip_mined(nest, choose):
        if loops:
            return steps.permute(nest, loops)
        return steps.strip_mine(nest, next(iter(nest.model.loops), "none"), 3)

    result = transform(path, recipe=strip_mined, cc=need("gfortran"), cflags=flags)
    assert all(region.recipe for region in result.regions), [(r.name, r.reason, r.refusals) for r in result.regions]
    copy = path.with_stem("rewritten")
    copy.write_bytes(result.text.encode("latin-1"))
    return copy


def tripped(path):
    """A rewrite in which the original loops stop the program, so that only the variants can give its answers."""
    text = path.read_bytes().decode("latin-1")
    trapped, count = re.subn(r"(?im)^( *)if \(lw_done\w* == 0\) then(\r?)$", r"\g<0>\n\1error stop 9\2", text)
    assert count
    path.write_bytes(trapped.encode("latin-1"))
    return path
