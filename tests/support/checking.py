"""Storing real generated variants with no tuning, and building programs that check them."""

import json
import os
import subprocess
import sys
from dataclasses import replace

from support.stores import platform

from loopwright.deploy import Form
from loopwright.search import first_guess
from loopwright.store import key_for, new_variant, save
from loopwright.tuning.reading import read_files
from loopwright.tuning.setup import settle
from loopwright.tuning.site import edit_of


def store_first_guess(path, *, code=None, reassociate=False, cflags="-O2"):
    """Store each region's first guess, or `code` as a variant by hand, beside `path`. Returns the variants' files."""
    store, files = path.parent / ".loopwright", []
    settings = settle([str(path)], None, threads=1, cc=None, cflags=cflags)
    (reading,) = read_files([str(path)], settings, None, reassociate)
    form = reading.source.dialect.fortran
    for plan in reading.plans:
        rewrite, trace = first_guess(plan.space if code is None else lambda _, plan=plan: plan.rewrite(plan.nests))
        assert rewrite.changed or code is not None
        variant = new_variant(
            store,
            key_for(store, path, plan.region.name, 0, platform(flags=""), {}),
            path,
            reading.source.text,
            edit_of(plan.region, rewrite.code() if code is None else code),
            helpers=rewrite.helpers,
            include_dirs=(),
            symbols=plan.region.symbols,
            trace=trace,
            recipe=rewrite.recipe,
            figures={},
            reassociated=rewrite.regrouped,
            form=form and Form(form.fixed, form.line_length),
        )
        files.append(save(store, replace(variant, watch=rewrite.watch(), by_hand=code is not None)))
    return files


def edit_code(file, old, new):
    """As someone would in an editor."""
    document = json.loads(file.read_text())
    edited = [line.replace(old, new) for line in document["code"]]
    assert edited != document["code"], "\n".join(edited)
    file.write_text(json.dumps({**document, "code": edited}))


def run(folder, *command, **variables):
    done = subprocess.run(command, cwd=folder, env={**os.environ, **variables}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def loopwright(folder, *arguments):
    program = "from loopwright.cli import main; main()"
    return run(folder, sys.executable, "-c", program, *arguments, XDG_CACHE_HOME=str(folder / "cache"))


def build(folder, *command):
    """With the stored variants, whichever compiler they are for. Returns the other notes."""
    notes = loopwright(folder, "cc", "--check", "--platform", "gcc", *command).stderr
    return "\n".join(note for note in notes.splitlines() if "its variant was tuned with" not in note)
