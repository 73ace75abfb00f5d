"""Storing a variant of a stretch of C, as the tuner would."""

from dataclasses import replace

from loopwright.deploy import Edit, Platform, this_machine
from loopwright.search import first_guess
from loopwright.store import key_for, new_variant, save

TRACE = first_guess(lambda choose: choose.one_of("block", [(4, 8), (6, 8)], first=(6, 8)))[1]


def platform(**changes):
    machine = this_machine()
    return replace(Platform(machine.cpu, machine.instruction_set, "gcc 12.2", "-O3", 1), **changes)


def store_variant(
    store, path, original, code, *, after=0, name="kernel", ordinal=0, tags=(), on=None, helpers=(), dirs=(), symbols=()
):
    """Replace the first `original` from offset `after`. Returns the variant and its file."""
    text = path.read_bytes().decode("latin-1")
    start = text.index(original, after)
    variant = new_variant(
        store,
        key_for(store, path, name, ordinal, on or platform(), dict(tags)),
        path,
        text,
        Edit(start, start + len(original), code),
        helpers=helpers,
        include_dirs=dirs,
        symbols=symbols,
        trace=TRACE,
        recipe="registers(6 x 8)",
        figures={"speedup": 2.5},
        reassociated=False,
    )
    return variant, save(store, variant)
