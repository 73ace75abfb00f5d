"""Which language a file is in, by its suffix, as compilers decide it."""

from __future__ import annotations

from enum import Enum
from pathlib import PurePath

_CPP_HEADERS = {".H", ".hh", ".hp", ".hpp", ".HPP", ".hxx", ".h++", ".tcc", ".tpp", ".ipp", ".inl"}
_CPP = {".C", ".cc", ".cp", ".cpp", ".CPP", ".cxx", ".c++", ".cu", *_CPP_HEADERS}
_FIXED_FORM = {".f", ".for", ".ftn", ".fpp", ".f77"}
_FORTRAN = {".f90", ".f95", ".f03", ".f08", *_FIXED_FORM}


class Language(Enum):
    C = "C"
    CPP = "C++"
    FORTRAN = "Fortran"


def language_of(path: str | PurePath) -> Language:
    suffix = PurePath(path).suffix
    return Language.CPP if suffix in _CPP else Language.FORTRAN if suffix.lower() in _FORTRAN else Language.C


def spelt(name: str, path: str | PurePath) -> str:
    """A name as the file's language compares it."""
    return name.lower() if language_of(path) is Language.FORTRAN else name


def is_source(path: str | PurePath) -> bool:
    return language_of(path) is not Language.C or PurePath(path).suffix == ".c"


def is_header(path: str | PurePath) -> bool:
    return PurePath(path).suffix in {".h", *_CPP_HEADERS}


def is_fixed_form(path: str | PurePath) -> bool:
    """Tell the form of a Fortran file for which no flag says otherwise."""
    return PurePath(path).suffix.lower() in _FIXED_FORM
