"""Source text with its syntax in colours."""

from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from loopwright.deploy import Language, Variant, language_of

_MOST_LINES = 1500


def style() -> Markup:
    return Markup(HtmlFormatter(style="friendly").get_style_defs(".code"))  # type: ignore[no-untyped-call]


def highlighted(text: str, variant: Variant) -> Markup:
    """`text` is Latin-1 that stands for bytes. Pygments escapes it."""
    lines = text.encode("latin-1").decode(errors="replace").splitlines()
    shown = lines[:_MOST_LINES]
    if more := len(lines) - len(shown):
        shown.append(f"... and {more} more lines")
    language = "cpp" if language_of(variant.key.file) is Language.CPP else "c"
    lexer = get_lexer_by_name(("fortranfixed" if variant.form.fixed else "fortran") if variant.form else language)
    return Markup(highlight("\n".join(shown), lexer, HtmlFormatter(cssclass="code")))
