"""Source that leaves a variant's stamp in the binary, whatever the optimiser, the linker and strip do."""

from __future__ import annotations

import re

from loopwright.deploy.stamps import Stamp


def c_witness(stamp: Stamp) -> str:
    """It goes with the variant, which may stand in a header or in a branch that is not compiled."""
    return f"#define LW_HOLDS_{stamp.id}\n"


def c_stamp(stamp: Stamp) -> str:
    """It ends the source file, and goes to the section that holds the compiler's version."""
    return f'\n\n#ifdef LW_HOLDS_{stamp.id}\n__asm__(".ident \\"{stamp.text}\\"");\n#endif\n'


def fortran_stamp(stamp: Stamp, fixed: bool) -> str:
    """Only what the code uses is sure to stay, so a branch that never runs writes the stamp to a variable.

    That is allowed in a pure procedure too.
    """
    pieces = [f"'{piece}'" for piece in re.findall(".{1,56}", stamp.text)]
    continued = ["      write (lw_stamp, '(a)')", *(f"     & {piece} //" for piece in pieces[:-1])]
    lines = [
        "      block",
        "      intrinsic :: command_argument_count",
        "      character(len=1) :: lw_stamp",
        "      if (command_argument_count() < 0) then",
        *(line if fixed else f"{line} &" for line in continued),
        f"     & {pieces[-1]}",
        "      end if",
        "      end block",
    ]
    return "".join(f"{line}\n" for line in lines)
