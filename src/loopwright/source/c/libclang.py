"""The part of libclang that the reader uses, with types. No other module imports `clang`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    byref,
    c_char_p,
    c_double,
    c_int,
    c_longlong,
    c_uint,
    c_ulonglong,
    c_void_p,
)
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from clang import cindex
from clang.cindex import Cursor, SourceLocation, SourceRange

from loopwright.ir.errors import LoopwrightError


class _String(Structure):
    _fields_ = (("data", c_void_p), ("flags", c_uint))


class _Ranges(Structure):
    _fields_ = (("count", c_uint), ("items", POINTER(SourceRange)))


_ChildVisitor = CFUNCTYPE(c_int, Cursor, Cursor, c_void_p)
_MemberVisitor = CFUNCTYPE(c_int, Cursor, c_void_p)
_InclusionVisitor = CFUNCTYPE(None, c_void_p, POINTER(SourceLocation), c_uint, c_void_p)

_CURSOR_KINDS = {kind.value: kind.name for kind in cindex.CursorKind}
_TYPE_KINDS = {kind.value: kind.name for kind in cindex.TypeKind}
_UNARY = dict(enumerate(("x++", "x--", "++", "--", *"&*+-~!", "__real__", "__imag__", "__extension__"), 1))
_ARITHMETIC = ("*", "/", "%", "+", "-", "<<", ">>")
_BITWISE = ("&", "^", "|")
_RELATIONS = ("<=>", "<", ">", "<=", ">=", "==", "!=")
_ASSIGNMENTS = ("=", *_ARITHMETIC, *_BITWISE)
_BINARY = dict(enumerate((".*", "->*", *_ARITHMETIC, *_RELATIONS, *_BITWISE, "&&", "||", *_ASSIGNMENTS, ","), 1))
_NON_PUBLIC = (2, 3)
_TYPE_ARGUMENT, _INTEGER_ARGUMENT = 1, 4
_COPYING = ("Constructor_isCopyConstructor", "Constructor_isMoveConstructor")
_ASSIGNING = ("Method_isCopyAssignmentOperator", "Method_isMoveAssignmentOperator")
_STORAGE = {2: "extern", 3: "static", 7: "register"}
_ERROR = 3
_TERSE_OUTPUT = 17
_ATTRIBUTE = re.compile(r"(?:__attribute__\(\(|\[\[(?:\w+::)?|\b(?=_Noreturn\b))(\w+)")
_INSTALLED = (
    "/usr/lib/llvm-22/lib/libclang-22.so.1",
    "/usr/lib64/libclang.so.22.1",
    "/usr/lib/libclang.so.22.1",
)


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
def _library() -> Any:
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
    function = _library()["clang_" + name]
    function.restype = result
    return function  # type: ignore[no-any-return]


def _call(name: str, result: Any, *arguments: Any) -> Any:
    return _function(name, result)(*arguments)


def _bytes(name: str, *arguments: Any) -> bytes:
    string = _call(name, _String, *arguments)
    content: bytes = _call("getCString", c_char_p, string) or b""
    _call("disposeString", None, string)
    return content


def _text(name: str, *arguments: Any) -> str:
    return _bytes(name, *arguments).decode("latin-1")


class Place(NamedTuple):
    """`file` is empty for text that the compiler made up."""

    file: str
    offset: int


class Inclusion(NamedTuple):
    """One reading of a file. `via` holds the `#include` lines that led to it, outermost first."""

    file: str
    via: tuple[Place, ...]
    system: bool


class Tree:
    """A parsed file. Files are known by their real paths, and `contents` stands in for what is on disk."""

    def __init__(self, path: str, arguments: Sequence[str], contents: Mapping[str, str]) -> None:
        _library()
        try:
            self._unit = cindex.TranslationUnit.from_source(
                os.fsencode(os.path.abspath(path)),
                [os.fsencode(argument) for argument in arguments],
                [(os.fsencode(name), text.encode("latin-1")) for name, text in contents.items()],
                cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
            )
        except cindex.TranslationUnitLoadError as error:
            raise LoopwrightError(f"libclang cannot read {path} with these flags") from error
        self._files: dict[int | None, str] = {None: ""}

    @cached_property
    def top_level(self) -> tuple[Node, ...]:
        return Node(self, _call("getTranslationUnitCursor", Cursor, self._unit)).children

    def first_error(self) -> tuple[str, Place] | None:
        for diagnostic in self._unit.diagnostics:
            if diagnostic.severity >= _ERROR:
                message = _bytes("getDiagnosticSpelling", diagnostic.ptr).decode(errors="replace")
                return message, self.place(diagnostic.location)
        return None

    def inclusions(self) -> list[Inclusion]:
        found = []

        def visit(file: int, stack: Any, depth: int, _: None) -> None:
            start = _call("getLocationForOffset", SourceLocation, self._unit, c_void_p(file), 0)
            via = tuple(self.place(stack[level]) for level in reversed(range(depth)))
            found.append(Inclusion(self._file(file), via, bool(_call("Location_isInSystemHeader", c_int, start))))

        _call("getInclusions", None, self._unit, _InclusionVisitor(visit), None)
        return found

    def skipped(self) -> dict[str, list[list[tuple[int, int]]]]:
        """For each file, the stretches that `#if` left out: one list for each reading of the file that has any."""
        readings: dict[str, dict[int, list[tuple[int, int]]]] = {}
        ranges = _call("getAllSkippedRanges", POINTER(_Ranges), self._unit)
        for extent in ranges.contents.items[: ranges.contents.count]:
            start, end = self.place(extent.start), self.place(extent.end)
            reading = extent.begin_int_data - start.offset
            readings.setdefault(start.file, {}).setdefault(reading, []).append((start.offset, end.offset))
        _call("disposeSourceRangeList", None, ranges)
        return {file: [found[reading] for reading in sorted(found)] for file, found in readings.items()}

    def place(self, location: Any, view: str = "Expansion") -> Place:
        file, offset = c_void_p(), c_uint()
        _call(f"get{view}Location", None, location, byref(file), None, None, byref(offset))
        return Place(self._file(file.value), offset.value)

    def token_at(self, location: Any) -> str:
        tokens, count = POINTER(cindex.Token)(), c_uint()
        extent = _call("getRange", SourceRange, location, location)
        _call("tokenize", None, self._unit, extent, byref(tokens), byref(count))
        text = _text("getTokenSpelling", self._unit, tokens[0]) if count.value else ""
        _call("disposeTokens", None, self._unit, tokens, count)
        return text

    def _file(self, handle: int | None) -> str:
        if handle not in self._files:
            self._files[handle] = os.path.realpath(os.fsdecode(_bytes("getFileName", c_void_p(handle))))
        return self._files[handle]


class Node:
    """A declaration, statement or expression. `kind` is the name of a `CursorKind`."""

    def __init__(self, tree: Tree, cursor: Any) -> None:
        self._tree = tree
        self._cursor = cursor
        self.kind: str = _CURSOR_KINDS.get(cursor._kind_id, "")
        self.is_expression: bool = 100 <= cursor._kind_id < 200
        self._identity = cursor.data[1 if 100 <= cursor._kind_id < 400 else 0]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and (self.kind, self._identity) == (other.kind, other._identity)

    def __hash__(self) -> int:
        return hash(self._identity)

    @cached_property
    def children(self) -> tuple[Node, ...]:
        cursors: list[Any] = []

        def visit(child: Any, _parent: Any, _: None) -> int:
            cursors.append(child)
            return 1

        _call("visitChildren", c_uint, self._cursor, _ChildVisitor(visit), None)
        return tuple(Node(self._tree, cursor)._without_attributes() for cursor in cursors)

    def _without_attributes(self) -> Node:
        return self.children[0] if self.kind == "UNEXPOSED_STMT" and len(self.children) == 1 else self

    @property
    def operands(self) -> list[Node]:
        return [child for child in self.children if child.is_expression]

    def walk(self) -> Iterator[Node]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.children))

    @cached_property
    def name(self) -> str:
        return _text("getCursorSpelling", self._cursor)

    @cached_property
    def type(self) -> CType:
        return CType(self._tree, _call("getCursorType", cindex.Type, self._cursor))

    @property
    def aliased_type(self) -> CType:
        """What a typedef stands for, or the integer type of an enumeration."""
        name = "getEnumDeclIntegerType" if self.kind == "ENUM_DECL" else "getTypedefDeclUnderlyingType"
        return CType(self._tree, _call(name, cindex.Type, self._cursor))

    @cached_property
    def operator(self) -> str:
        """Postfix operators are "x++" and "x--"; a compound assignment gives its operator without the `=`."""
        if self.kind == "UNARY_OPERATOR":
            return _UNARY.get(_call("getCursorUnaryOperatorKind", c_int, self._cursor), "co_await")
        if self.kind in ("BINARY_OPERATOR", "COMPOUND_ASSIGNMENT_OPERATOR"):
            return _BINARY[_call("getCursorBinaryOperatorKind", c_int, self._cursor)]
        return ""

    @cached_property
    def is_conversion(self) -> bool:
        """Whether this is an implicit conversion, which shares its kind with `va_arg`, `offsetof` and others."""
        if self.kind != "UNEXPOSED_EXPR" or len(self.children) != 1:
            return False
        return bool(_call("equalRanges", c_uint, self._extent, self.children[0]._extent))

    @property
    def bare(self) -> Node:
        """The expression inside any parentheses and implicit conversions."""
        node = self
        while node.kind == "PAREN_EXPR" or node.is_conversion or node.operator == "__extension__":
            node = node.children[0]
        return node

    def _related(self, name: str) -> Node:
        return Node(self._tree, _call(name, Cursor, self._cursor))

    def _optional(self, name: str) -> Node | None:
        node = self._related(name)
        return None if node.kind in ("INVALID_FILE", "NO_DECL_FOUND") else node

    @cached_property
    def referenced(self) -> Node:
        return self._related("getCursorReferenced")

    @property
    def first_declaration(self) -> Node:
        return self._related("getCanonicalCursor")

    @property
    def parent(self) -> Node:
        """The function, structure or file whose text holds this declaration."""
        return self._related("getCursorLexicalParent")

    @property
    def definition(self) -> Node | None:
        return self._optional("getCursorDefinition")

    @property
    def initialiser(self) -> Node | None:
        return self._optional("Cursor_getVarDeclInitializer")

    @property
    def storage(self) -> str:
        return _STORAGE.get(_call("Cursor_getStorageClass", c_int, self._cursor), "")

    @property
    def is_automatic(self) -> bool:
        return _call("Cursor_hasVarDeclGlobalStorage", c_int, self._cursor) != 1 and self.storage != "extern"

    @property
    def is_inline(self) -> bool:
        return bool(_call("Cursor_isFunctionInlined", c_uint, self._cursor))

    @property
    def is_thread_local(self) -> bool:
        return bool(_call("getCursorTLSKind", c_int, self._cursor))

    @property
    def is_bit_field(self) -> bool:
        return bool(_call("Cursor_isBitField", c_uint, self._cursor))

    @property
    def is_unnamed_member(self) -> bool:
        return bool(_call("Cursor_isAnonymousRecordDecl", c_uint, self._cursor))

    @property
    def bit_offset(self) -> int:
        return int(_call("Cursor_getOffsetOfField", c_longlong, self._cursor))

    @property
    def attributes(self) -> frozenset[str]:
        """The names of a declaration's attributes, in lower case and without underscores around them."""
        if self.kind != "FUNCTION_DECL" and not _call("Cursor_hasAttrs", c_uint, self._cursor):
            return frozenset()
        return frozenset(name.strip("_").lower() for name in _ATTRIBUTE.findall(self._head))

    @property
    def _head(self) -> str:
        """A declaration without its body, and with its macros expanded."""
        policy = c_void_p(_call("getCursorPrintingPolicy", c_void_p, self._cursor))
        _call("PrintingPolicy_setProperty", None, policy, _TERSE_OUTPUT, 1)
        text = _text("getCursorPrettyPrinted", self._cursor, policy)
        _call("PrintingPolicy_dispose", None, policy)
        return text

    def evaluate(self) -> int | float | None:
        """The value of a constant. This ignores side effects, and sees through `const` variables."""
        result = c_void_p(_call("Cursor_Evaluate", c_void_p, self._cursor))
        if not result:
            return None
        value: int | float | None = None
        kind = _call("EvalResult_getKind", c_int, result)
        if kind == 2:
            value = _call("EvalResult_getAsDouble", c_double, result)
        elif kind == 1 and _call("EvalResult_isUnsignedInt", c_uint, result):
            value = _call("EvalResult_getAsUnsigned", c_ulonglong, result)
        elif kind == 1:
            value = _call("EvalResult_getAsLongLong", c_longlong, result)
        _call("EvalResult_dispose", None, result)
        return value

    @cached_property
    def _extent(self) -> Any:
        return _call("getCursorExtent", SourceRange, self._cursor)

    @property
    def _location(self) -> Any:
        return _call("getCursorLocation", SourceLocation, self._cursor)

    @cached_property
    def start(self) -> Place:
        """Where the text begins; inside a macro, where the outermost use of a macro begins."""
        return self._tree.place(_call("getRangeStart", SourceLocation, self._extent))

    @cached_property
    def end(self) -> Place:
        """Where the text ends; but if it `ends_in_argument` of a macro, where the use of that macro begins."""
        return self._tree.place(_call("getRangeEnd", SourceLocation, self._extent))

    @property
    def ends_in_argument(self) -> bool:
        return self._tree.place(_call("getRangeEnd", SourceLocation, self._extent), "Spelling") != self.end

    @cached_property
    def spelled_at(self) -> Place:
        """Where the first token, or a declaration's name, was typed. That may be in the definition of a macro."""
        return self._tree.place(self._location, "Spelling")

    @property
    def first_token(self) -> str:
        return self._tree.token_at(self._location)

    @property
    def next_token(self) -> str:
        return self._tree.token_at(_call("getRangeEnd", SourceLocation, self._extent))

    # C++

    def _is(self, question: str) -> bool:
        return bool(_call(question, c_uint, self._cursor))

    @cached_property
    def owner(self) -> Node | None:
        """The function, class, namespace or file that a declaration belongs to, wherever its text is."""
        return self._optional("getCursorSemanticParent")

    @property
    def template(self) -> Node | None:
        """What a function or class was instantiated from."""
        return self._optional("getSpecializedCursorTemplate")

    @property
    def template_values(self) -> list[CType | int | None]:
        """The template arguments of a function. None stands for one that is neither a type nor an integer."""
        # libclang answers for member functions too, if they do not say that they are members.
        function = Cursor.from_buffer_copy(self._cursor)
        function._kind_id = cindex.CursorKind.FUNCTION_DECL.value
        found: list[CType | int | None] = []
        for at in range(_call("Cursor_getNumTemplateArguments", c_int, function)):
            kind = _call("Cursor_getTemplateArgumentKind", c_int, function, at)
            if kind == _TYPE_ARGUMENT:
                found.append(CType(self._tree, _call("Cursor_getTemplateArgumentType", cindex.Type, function, at)))
            else:
                is_integer = kind == _INTEGER_ARGUMENT
                found.append(_call("Cursor_getTemplateArgumentValue", c_longlong, function, at) if is_integer else None)
        return found

    @property
    def arguments(self) -> list[Node]:
        """Those of a call. The object is the first only where an operator is written as one."""
        count = _call("Cursor_getNumArguments", c_int, self._cursor)
        return [Node(self._tree, _call("Cursor_getArgument", Cursor, self._cursor, at)) for at in range(count)]

    @property
    def is_template_argument(self) -> bool:
        """Whether this is a value that an instantiation has put in the place of a parameter."""
        return self.kind == "DECL_REF_EXPR" and self._optional("getCursorReferenced") is None and bool(self.operands)

    @property
    def is_elided_copy(self) -> bool:
        """Before C++17, the copy of a temporary is a call of nothing."""
        is_nameless = self.kind == "CALL_EXPR" and self._optional("getCursorReferenced") is None
        return is_nameless and [node.type.unqualified for node in self.children] == [self.type.unqualified]

    @property
    def copies_by_default(self) -> bool:
        """Whether this is a copy or move, by construction or assignment, that the compiler has written."""
        return self.is_defaulted and any(self._is(f"CXX{question}") for question in (*_COPYING, *_ASSIGNING))

    @property
    def is_defaulted(self) -> bool:
        return self._is("CXXMethod_isDefaulted")

    @property
    def is_virtual(self) -> bool:
        return self._is("CXXMethod_isVirtual")

    @property
    def is_static(self) -> bool:
        return self._is("CXXMethod_isStatic")

    @property
    def is_constexpr(self) -> bool:
        return bool(re.search(r"\bconst(expr|eval|init)\b", self._head.partition(" = ")[0]))

    @property
    def is_public(self) -> bool:
        return _call("getCXXAccessSpecifier", c_int, self._cursor) not in _NON_PUBLIC

    @property
    def is_inline_space(self) -> bool:
        return self._is("Cursor_isInlineNamespace")

    @property
    def is_scoped_enum(self) -> bool:
        return self._is("EnumDecl_isScoped")

    @property
    def is_from_system(self) -> bool:
        return bool(_call("Location_isInSystemHeader", c_int, self._location))


class CType:
    """A type as Clang has it. `kind` is the name of a `TypeKind`. A parameter keeps its array type."""

    def __init__(self, tree: Tree, handle: Any) -> None:
        self._tree = tree
        self._handle = handle
        self.kind: str = _TYPE_KINDS.get(handle._kind_id, "")
        self.is_array = self.kind in ("CONSTANTARRAY", "INCOMPLETEARRAY", "VARIABLEARRAY")

    def _related(self, name: str) -> CType:
        return CType(self._tree, _call(name, cindex.Type, self._handle))

    @cached_property
    def canonical(self) -> CType:
        return self._related("getCanonicalType")

    @property
    def inner(self) -> CType:
        """What a pointer points at, or the element of an array or a complex number."""
        return self._related("getPointeeType" if self.kind == "POINTER" else "getElementType")

    @property
    def result(self) -> CType:
        return self._related("getResultType")

    @property
    def declaration(self) -> Node:
        return Node(self._tree, _call("getTypeDeclaration", Cursor, self._handle))

    @property
    def spelling(self) -> str:
        return _text("getTypeSpelling", self._handle)

    @property
    def size(self) -> int:
        return int(_call("Type_getSizeOf", c_longlong, self._handle))

    @property
    def alignment(self) -> int:
        return int(_call("Type_getAlignOf", c_longlong, self._handle))

    @property
    def length(self) -> int:
        """The number of elements of an array; negative unless it is constant."""
        return int(_call("getArraySize", c_longlong, self._handle))

    @property
    def is_variadic(self) -> bool:
        return self.kind == "FUNCTIONPROTO" and bool(_call("isFunctionTypeVariadic", c_uint, self._handle))

    def is_qualified(self, qualifier: str) -> bool:
        return bool(_call(f"is{qualifier.capitalize()}QualifiedType", c_uint, self.canonical._handle))

    # C++

    @property
    def is_reference(self) -> bool:
        return self.canonical.kind in ("LVALUEREFERENCE", "RVALUEREFERENCE")

    @property
    def referent(self) -> CType:
        """What a reference refers to; any other type is its own."""
        return self._related("getNonReferenceType") if self.is_reference else self

    @property
    def unqualified(self) -> str:
        """A spelling that is the same for types which differ only in `const` and `volatile`."""
        return self.canonical._related("getUnqualifiedType").spelling if self.kind != "INVALID" else ""

    @property
    def is_closure(self) -> bool:
        return self.unqualified.startswith("(lambda at ")

    @property
    def has_class(self) -> bool:
        ctype = self.canonical.referent
        return ctype.inner.has_class if ctype.is_array else ctype.kind == "RECORD"

    @property
    def is_plain_data(self) -> bool:
        return bool(_call("isPODType", c_uint, self._handle))

    @property
    def template_arguments(self) -> list[CType]:
        """Those that are no types are of the kind INVALID."""
        handle = self.canonical._handle
        places = range(_call("Type_getNumTemplateArguments", c_int, handle))
        return [CType(self._tree, _call("Type_getTemplateArgumentAsType", cindex.Type, handle, at)) for at in places]

    def _members(self, name: str) -> list[Node]:
        cursors: list[Any] = []

        def visit(member: Any, _: None) -> int:
            cursors.append(member)
            return 1

        _call(name, c_uint, self.canonical._handle, _MemberVisitor(visit), None)
        return [Node(self._tree, cursor) for cursor in cursors]

    @property
    def fields(self) -> list[Node]:
        return self._members("Type_visitFields")

    @property
    def bases(self) -> list[tuple[CType, int]]:
        """The direct bases that are not virtual, each with its offset in bytes."""
        whole = (self.canonical.declaration.definition or self.canonical.declaration)._cursor
        direct = (base for base in self._members("visitCXXBaseClasses") if not base._is("isVirtualBase"))
        return [(base.type, _call("getOffsetOfBase", c_longlong, whole, base._cursor) // 8) for base in direct]
