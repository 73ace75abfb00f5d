"""The paragraphs of `helpers.h` that a piece of generated code needs."""

import re
from functools import cache
from importlib.resources import files

_DEFINES = re.compile(r"^(?:#define|LW_HELPER [\w *]*?|\}) ?\*?(LW_\w+)", re.MULTILINE)


@cache
def _paragraphs() -> dict[str, str]:
    text = files(__package__).joinpath("helpers.h").read_text()
    return {found[1]: paragraph.strip() for paragraph in text.split("\n\n") if (found := _DEFINES.search(paragraph))}


def helpers_for(code: str, prefix: str) -> tuple[str, ...]:
    """In an order in which they compile."""
    upper = prefix.upper()
    needed = {"LW_" + name for name in re.findall(rf"\b{upper}(\w+)", code)}
    for name, paragraph in reversed(_paragraphs().items()):
        if name in needed:
            needed.update(re.findall(r"\bLW_\w+", paragraph))
    chosen = (paragraph.replace("LW_", upper) for name, paragraph in _paragraphs().items() if name in needed)
    return tuple(f"#ifdef __GNUC__\n{paragraph}\n#endif" for paragraph in chosen)
