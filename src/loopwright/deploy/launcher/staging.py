"""The command and the files with which a call compiles its variants."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from loopwright.deploy.cuda import cuda_source
from loopwright.deploy.invocation import FORCED_INCLUDES, INCLUDE_FOLDERS, Argument, Role
from loopwright.deploy.launcher.call import Call
from loopwright.deploy.launcher.flags import Added
from loopwright.deploy.launcher.forms import is_preprocessed
from loopwright.deploy.launcher.lines import numbered
from loopwright.deploy.launcher.names import prefix_maps
from loopwright.deploy.launcher.overlay import Overlay
from loopwright.deploy.launcher.repeating import Plan
from loopwright.deploy.launcher.selecting import Pick
from loopwright.deploy.launcher.stamping import c_stamp, c_witness, fortran_stamp
from loopwright.deploy.splicing import Edit
from loopwright.deploy.stamps import Stamp
from loopwright.deploy.unit import read_source

_CLIMB = re.compile(r"""\.\./[^"'>\n]*""")


class Stage(NamedTuple):
    """`compiler` is a family and a version. `headers` are all that the sources seem to include."""

    call: Call
    compiler: str
    headers: Sequence[str]
    check: bool

    def set(self, scratch: Path, picks: Sequence[Pick], added: Added, openmp: bool) -> Plan:
        texts = self._texts(picks, openmp)
        readers = list(dict.fromkeys(pick.reader for pick in picks))
        has_headers = any(pick.path != pick.reader for pick in picks)
        forced = list(filter(os.path.isfile, self.call.invocation.values(*FORCED_INCLUDES))) if has_headers else []
        reach = self._reach(readers)
        overlay = Overlay(scratch, texts, forced, reach)

        def shown(argument: Argument) -> Sequence[str]:
            first = argument.words[0]
            if argument.role is Role.SOURCE:
                return [overlay.file(first) if first in readers else first]
            option = next(filter(first.startswith, (*INCLUDE_FOLDERS, *FORCED_INCLUDES)), "") if has_headers else ""
            value = "".join(argument.words)[len(option) :]
            if option in INCLUDE_FOLDERS and overlay.covers(value):
                return option, overlay.folder(os.path.join(value, ""))
            if option in FORCED_INCLUDES and value in forced:
                return option, overlay.file(value)
            return [] if first in added.dropped else argument.words

        own = [word for argument in self.call.invocation.arguments for word in shown(argument)]
        maps = prefix_maps(self.call, overlay.stand_ins, readers, self.compiler)
        words = [*self.call.compiler, *added.before, *own, *added.after, *maps]
        return Plan(words, self.compiler, str(scratch), texts, forced, reach, overlay.stand_ins)

    def _texts(self, picks: Sequence[Pick], openmp: bool) -> dict[str, str]:
        texts = {}
        for path in dict.fromkeys(pick.path for pick in picks):
            own = list({pick.placed.edit: pick for pick in picks if pick.path == path}.values())
            text, form = own[0].text, own[0].form
            edits, helpers = [], [helper for pick in own for helper in pick.placed.variant.helpers]
            for pick in own:
                edit, stamp = pick.placed.edit, self._stamp(pick, openmp)
                code = (fortran_stamp(stamp, form.fixed) if form else c_witness(stamp)) + edit.code
                edits.append(Edit(edit.start, edit.end, code))
            line = "#" if form and not is_preprocessed(path, self.call) else "#line"
            texts[path] = numbered(path, text, edits, helpers, form, line)
        for pick in picks:
            if not pick.form:
                text = texts.get(pick.reader) or numbered(
                    pick.reader, read_source(Path(pick.reader)), (), (), None, "#line"
                )
                texts[pick.reader] = text + c_stamp(self._stamp(pick, openmp))
        return texts

    def _stamp(self, pick: Pick, openmp: bool) -> Stamp:
        variant = pick.placed.variant
        key = variant.key
        marks = openmp and key.platform.threads > 1, self.check, bool(cuda_source([variant.code]))
        return Stamp(key.id, key.file, key.label, variant.created, *marks)

    def _reach(self, readers: Sequence[str]) -> int:
        """No chain of includes climbs further than all files together."""
        texts = [" ".join(self.call.flags), *(read_source(Path(path)) for path in (*readers, *self.headers))]
        return sum(max(_climbs(text), default=0) for text in texts)


def _climbs(text: str) -> Iterator[int]:
    return (path.count("../") for path in _CLIMB.findall(text)) if "../" in text else iter(())
