"""Names in the generated C. The user's are kept, unless C has a use for them."""

import ctypes
import re
from collections.abc import Callable, Iterable
from functools import cache

from loopwright.ir.errors import LoopwrightError, Span

_RESERVED = re.compile(
    "auto|break|case|char|const|continue|default|do|double|else|enum|extern|float|for|goto|if|inline|int|long|register|"
    "restrict|return|short|signed|sizeof|static|struct|switch|typedef|union|unsigned|void|volatile|while|asm|typeof|"
    "alignas|alignof|bool|constexpr|false|true|nullptr|static_assert|thread_local|typeof_unqual|"
    # The header is also read as C++.
    "and|and_eq|bitand|bitor|catch|class|compl|concept|const_cast|consteval|constinit|co_await|co_return|co_yield|"
    "decltype|delete|dynamic_cast|explicit|export|friend|mutable|namespace|new|noexcept|not|not_eq|operator|or|or_eq|"
    "private|protected|public|reinterpret_cast|requires|static_cast|template|this|throw|try|typeid|typename|using|"
    "virtual|xor|xor_eq|"
    # Macros and types, of the compiler and of the headers that are included.
    "linux|unix|i386|errno|math_errhandling|NULL|EOF|NAN|INFINITY|MAXFLOAT|BUFSIZ|FILE|NFDBITS|I|complex|size_t|"
    r"M_(E|LOG2E|LOG10E|LN2|LN10|PI|PI_[24]|[12]_PI|2_SQRTPI|SQRT2|SQRT1_2)(f\d*x?|l)?|L_tmpnam|L_ctermid|P_tmpdir|"
    r"(FP|HUGE|EXIT|SEEK|MATH)_[A-Z][A-Z0-9_]+|(RAND|FOPEN|FILENAME|TMP|MB_CUR)_MAX|(BIG|LITTLE|PDP)_ENDIAN|BYTE_ORDER|"
    "FD_SETSIZE|WNOHANG|WUNTRACED|WSTOPPED|WEXITED|WCONTINUED|WNOWAIT"
)


# These matter only for the function itself: macros with arguments, types, and the kinds in its Fortran interface.
_NOT_FOR_FUNCTIONS = re.compile(
    r"main|alloca|signbit|fpclassify|is(finite|normal|unordered|(greater|less)(equal|greater)?)|\w+_t|u_?(int|long|short|"
    r"char)|fd_(set|mask)|va_list|FD_(SET|CLR|ISSET|ZERO)|W(IF[A-Z]+|EXITSTATUS|TERMSIG|STOPSIG)|hto[bl]e\d+|"
    r"[bl]e\d+toh|(?i:c_(int|double|float))"
)


@cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL("libm.so.6")


def is_taken_by_c(name: str) -> bool:
    return bool(_RESERVED.fullmatch(name)) or hasattr(_c_library(), name)


def require_function_name(name: str, span: Span | None) -> None:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,49}", name):
        reason = f"{name!r} is no name for a function: that is a letter, and then up to 49 letters, digits or _"
        raise LoopwrightError(reason, span, "give another with --name")
    if _NOT_FOR_FUNCTIONS.fullmatch(name) or is_taken_by_c(name):
        raise LoopwrightError(f"C or its library already uses the name {name}", span, "give another with --name")


class Spellings:
    """Hands out each name once, with underscores added where it is taken. Those that are `alike` count as one."""

    def __init__(
        self,
        taken: Iterable[str],
        is_reserved: Callable[[str], bool] = is_taken_by_c,
        alike: Callable[[str], str] = str,
    ) -> None:
        self._is_reserved, self._alike = is_reserved, alike
        self.taken = set(map(alike, taken))

    def new(self, wanted: str) -> str:
        name = f"{wanted}_" if self._is_reserved(wanted) else wanted
        while self._alike(name) in self.taken:
            name += "_"
        self.taken.add(self._alike(name))
        return name
