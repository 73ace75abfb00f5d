"""The paragraphs of `helpers.h` that a piece of generated code needs."""

import re
from functools import cache
from importlib.resources import files

from loopwright.emit.c.cpp import quietly

_DEFINES = re.compile(
    r"^(?:#define|LW_(?:HELPER|ASIDE) [\w *]*?|\}|struct|inline \w+ \(?&?) ?\*?(LW_\w+)", re.MULTILINE
)
_FOR_C = ("helpers.h", "vectors.h", "picking.h")
_CUDA = re.compile(r"LW_cuda_[0-9a-f]{12}_\d{1,4}")


@cache
def _paragraphs(cpp: bool) -> dict[str, str]:
    """Those for C++ replace the ones of the same name, in their places."""
    names = (*_FOR_C, "helpers.hpp") if cpp else _FOR_C
    texts = (files(__package__).joinpath(name).read_text() for name in names)
    paragraphs = (paragraph.strip() for text in texts for paragraph in text.split("\n\n"))
    return {found[1]: paragraph for paragraph in paragraphs if (found := _DEFINES.search(paragraph))}


def helpers_for(code: str, prefix: str, cpp: bool = False) -> tuple[str, ...]:
    """In an order in which they compile."""
    upper = prefix.upper()
    needed = {"LW_" + name for name in re.findall(rf"\b{upper}(\w+)", code)}
    paragraphs = _paragraphs(cpp) | {name: _cuda(name) for name in sorted(needed) if _CUDA.fullmatch(name)}
    while more := {used for name in needed for used in re.findall(r"\bLW_\w+", paragraphs.get(name, ""))} - needed:
        needed |= more
    chosen = ((_once if cpp else _if_gnu)(name, paragraph) for name, paragraph in paragraphs.items() if name in needed)
    return tuple(paragraph.replace("LW_", upper) for paragraph in chosen)


def _cuda(name: str) -> str:
    parameters = ", ".join(["const void *"] * int(name.rpartition("_")[2]))
    return f'extern void {name}({parameters}) __asm__("loopwright_{name[3:]}") __attribute__((__weak__));'


def _if_gnu(_name: str, paragraph: str) -> str:
    return f"#ifdef __GNUC__\n{paragraph}\n#endif"


def _once(name: str, paragraph: str) -> str:
    """A header, and the file that includes it, may both hold a helper."""
    lines = [paragraph] if paragraph.startswith("#define") else quietly(['extern "C++" {', paragraph, "}"])
    condition = f"defined __GNUC__ && __cplusplus >= 201103L && !defined {name}_DEFINED"
    return "\n".join([f"#if {condition}", f"#define {name}_DEFINED", *lines, "#endif"])
