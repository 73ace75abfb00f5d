"""Finding the shared library, and calling into it."""

from __future__ import annotations

import os
from collections.abc import Callable
from ctypes import (
    Structure,
    c_char_p,
    c_uint,
    c_void_p,
)
from functools import cache
from pathlib import Path
from typing import Any

from clang import cindex

from loopwright.ir.errors import LoopwrightError

_INSTALLED = (
    "/usr/lib/llvm-22/lib/libclang-22.so.1",
    "/usr/lib64/libclang.so.22.1",
    "/usr/lib/libclang.so.22.1",
)


class _String(Structure):
    _fields_ = (("data", c_void_p), ("flags", c_uint))


@cache
def library_file() -> str:
    """The libclang in use: the one that LOOPWRIGHT_LIBCLANG names, else an installed version 22, else the wheel's."""
    if named := os.environ.get("LOOPWRIGHT_LIBCLANG"):
        return named
    conda = Path(os.environ.get("CONDA_PREFIX", "/opt/conda"))
    candidates = list(_INSTALLED)
    if any(conda.glob("conda-meta/libclang13-22.*")):
        candidates.append(str(conda / "lib" / "libclang.so.13"))
    return next(filter(os.path.exists, candidates), str(cindex.conf.get_filename()))


@cache
def library() -> Any:
    cindex.Config.libcxx_dir = None
    cindex.Config.library_file = library_file()
    try:
        return cindex.conf.lib
    except cindex.LibclangError as error:
        way_out = "set LOOPWRIGHT_LIBCLANG to a libclang 22, or unset it"
        raise LoopwrightError(f"cannot load {library_file()}", way_out=way_out) from error


@cache
def _function(name: str, result: Any) -> Callable[..., Any]:
    # The bindings lack some functions, and decode every string as UTF-8.
    function = library()["clang_" + name]
    function.restype = result
    return function  # type: ignore[no-any-return]


def call(name: str, result: Any, *arguments: Any) -> Any:
    return _function(name, result)(*arguments)


def call_for_bytes(name: str, *arguments: Any) -> bytes:
    string = call(name, _String, *arguments)
    content: bytes = call("getCString", c_char_p, string) or b""
    call("disposeString", None, string)
    return content


def call_for_text(name: str, *arguments: Any) -> str:
    return call_for_bytes(name, *arguments).decode("latin-1")
