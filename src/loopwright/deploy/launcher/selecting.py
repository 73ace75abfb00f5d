"""The variants that one call gets."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple, Sequence

from loopwright.deploy.applying import Placed, choose
from loopwright.deploy.choosing import Wanted
from loopwright.deploy.fortran.form import Form
from loopwright.deploy.holdings import Holding
from loopwright.deploy.languages import Language
from loopwright.deploy.launcher.borrowing import Borrowed, borrowed_by
from loopwright.deploy.launcher.call import Call, language_in
from loopwright.deploy.launcher.finding import Concern
from loopwright.deploy.launcher.forms import form_of
from loopwright.deploy.layout import project_root
from loopwright.deploy.placing import Placer, Reading


class Pick(NamedTuple):
    """A variant in the file `path`, which the source `reader` is or includes."""

    reader: str
    path: str
    text: str
    form: Form | None
    placed: Placed
    borrowed: Sequence[Borrowed]

    @property
    def label(self) -> str:
        return f"{self.path}: region {self.placed.variant.key.label}"


class Selection(NamedTuple):
    """It is `complete` if each region has a variant or was turned off, and every variant's file could be read.

    `inputs` are the files that were read and the folders that were searched for modules, if all are known.
    """

    picks: list[Pick]
    notes: list[str]
    complete: bool
    inputs: Sequence[str] | None = None


def select(call: Call, concerns: Sequence[Concern], wanted: Wanted, check: bool) -> Selection:
    picks, notes, inputs, complete, is_known = [], [], [], True, True
    for concern in concerns:
        language = language_in(concern.source.argument)
        for path, holding in concern.holdings.items():
            form = form_of(path, call) if language is Language.FORTRAN else None
            forced = [each for each in call.forced_includes(language) if each != path]
            folders = [*map(Path, call.include_folders(language)), *_unspoken_folders(holding, language)]
            placer = Placer(Path(path), holding.store, Reading(tuple(folders), tuple(map(Path, forced)), form))
            chosen, remarks = choose(placer, holding.variants, wanted)
            if check and chosen:
                from loopwright.deploy.checking.build import checked

                chosen, unchecked = checked(chosen, Path(path), placer.text)
                remarks += unchecked
            for placed in chosen:
                borrowed = borrowed_by(placed.variant, placer)
                picks.append(Pick(concern.source.path, path, placer.text, form, placed, borrowed))
            notes += [*holding.notes, *remarks]
            is_known = is_known and not any(variant.callees for variant in holding.variants)
            if chosen:
                inputs += [*placer.source().inputs, *(map(str, [placer.path.parent, *folders]) if form else ())]
            else:
                is_known = False
            keys = [variant.key for variant in holding.variants]
            settled = [*(placed.variant.key for placed in chosen), *filter(wanted.turns_off, keys)]
            regions, settled_regions = ({(key.region, key.ordinal) for key in each} for each in (keys, settled))
            complete = complete and regions == settled_regions and not holding.notes
    return Selection(picks, list(dict.fromkeys(notes)), complete, inputs if is_known else None)


def _unspoken_folders(holding: Holding, language: Language) -> list[Path]:
    """Those of the tuning that a build may have with no flag: an MPI wrapper's, and those of modules' sources."""
    root = project_root(holding.store)
    names = dict.fromkeys(name for variant in holding.variants for name in variant.include_dirs)
    return [root / name for name in names if language is Language.FORTRAN or name.startswith((os.pardir, os.sep))]
