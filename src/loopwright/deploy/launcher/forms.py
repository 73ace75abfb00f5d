"""How a call has its compiler read a Fortran file."""

from __future__ import annotations

import re
import sys
from pathlib import PurePath

from loopwright.deploy.fortran.form import Form
from loopwright.deploy.invocation import Role
from loopwright.deploy.languages import is_fixed_form
from loopwright.deploy.launcher.call import Call

_FIXED = {
    **dict.fromkeys(("-ffixed-form", "-fixed", "-nofree", "-Mfixed", "-xf77", "-xf77-cpp-input"), True),
    **dict.fromkeys(("-ffree-form", "-free", "-nofixed", "-Mfree"), False),
}
_PREPROCESSED = {
    **dict.fromkeys(("-cpp", "-fpp", "-Mpreprocess", "-eZ", "-eT", "-xf77-cpp-input", "-xf95-cpp-input"), True),
    **dict.fromkeys(("-nocpp", "-nofpp", "-xf77", "-xf95"), False),
}


def form_of(path: str, call: Call) -> Form:
    fixed, lengths = is_fixed_form(path), {"fixed": 72, "free": 132}
    for option in _options(call):
        fixed = _FIXED.get(option, fixed)
        if match := re.fullmatch(r"-f(fixed|free)-line-length[-=](\d+|none)", option):
            lengths[match[1]] = int(match[2].replace("none", "0")) or sys.maxsize
        elif match := re.fullmatch(r"-(?:extend[-_]source|Mextend)=?(\d*)", option):
            lengths["fixed"] = int(match[1] or 132)
    return Form(fixed, lengths["fixed" if fixed else "free"])


def is_preprocessed(path: str, call: Call) -> bool:
    suffix = PurePath(path).suffix
    said = [_PREPROCESSED[option] for option in _options(call) if option in _PREPROCESSED]
    return said[-1] if said else suffix[1:2] == "F" or suffix == ".fpp"


def _options(call: Call) -> list[str]:
    return ["".join(each.words) for each in call.invocation.having(Role.FLAG, Role.LANGUAGE)]
