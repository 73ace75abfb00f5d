"""Declarations, statements and expressions, and their types."""

from __future__ import annotations

import re
from collections.abc import Iterator
from ctypes import (
    CFUNCTYPE,
    c_double,
    c_int,
    c_longlong,
    c_uint,
    c_ulonglong,
    c_void_p,
)
from functools import cached_property
from typing import TYPE_CHECKING, Any

from clang import cindex
from clang.cindex import Cursor, SourceLocation, SourceRange

from loopwright.source.c.libclang.library import call, call_for_text

if TYPE_CHECKING:
    from loopwright.source.c.libclang.tree import Place, Tree

_ChildVisitor = CFUNCTYPE(c_int, Cursor, Cursor, c_void_p)
_MemberVisitor = CFUNCTYPE(c_int, Cursor, c_void_p)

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
_TERSE_OUTPUT = 17
_ATTRIBUTE = re.compile(r"(?:__attribute__\(\(|\[\[(?:\w+::)?|\b(?=_Noreturn\b))(\w+)")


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

        call("visitChildren", c_uint, self._cursor, _ChildVisitor(visit), None)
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
        return call_for_text("getCursorSpelling", self._cursor)

    @cached_property
    def type(self) -> CType:
        return CType(self._tree, call("getCursorType", cindex.Type, self._cursor))

    @property
    def aliased_type(self) -> CType:
        """What a typedef stands for, or the integer type of an enumeration."""
        name = "getEnumDeclIntegerType" if self.kind == "ENUM_DECL" else "getTypedefDeclUnderlyingType"
        return CType(self._tree, call(name, cindex.Type, self._cursor))

    @cached_property
    def operator(self) -> str:
        """Postfix operators are "x++" and "x--"; a compound assignment gives its operator without the `=`."""
        if self.kind == "UNARY_OPERATOR":
            return _UNARY.get(call("getCursorUnaryOperatorKind", c_int, self._cursor), "co_await")
        if self.kind in ("BINARY_OPERATOR", "COMPOUND_ASSIGNMENT_OPERATOR"):
            return _BINARY[call("getCursorBinaryOperatorKind", c_int, self._cursor)]
        return ""

    @cached_property
    def is_conversion(self) -> bool:
        """Whether this is an implicit conversion, which shares its kind with `va_arg`, `offsetof` and others."""
        if self.kind != "UNEXPOSED_EXPR" or len(self.children) != 1:
            return False
        return bool(call("equalRanges", c_uint, self._extent, self.children[0]._extent))

    @property
    def bare(self) -> Node:
        """The expression inside any parentheses and implicit conversions."""
        node = self
        while node.kind == "PAREN_EXPR" or node.is_conversion or node.operator == "__extension__":
            node = node.children[0]
        return node

    def _is(self, question: str) -> bool:
        return bool(call(question, c_uint, self._cursor))

    def _related(self, name: str) -> Node:
        return Node(self._tree, call(name, Cursor, self._cursor))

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
        return _STORAGE.get(call("Cursor_getStorageClass", c_int, self._cursor), "")

    @property
    def is_automatic(self) -> bool:
        return call("Cursor_hasVarDeclGlobalStorage", c_int, self._cursor) != 1 and self.storage != "extern"

    @property
    def is_external(self) -> bool:
        """Whether other files can link to it."""
        return bool(call("getCursorLinkage", c_int, self._cursor) == cindex.LinkageKind.EXTERNAL.value)

    @property
    def symbol(self) -> str:
        return call_for_text("Cursor_getMangling", self._cursor)

    @property
    def is_inline(self) -> bool:
        return self._is("Cursor_isFunctionInlined")

    @property
    def is_thread_local(self) -> bool:
        return bool(call("getCursorTLSKind", c_int, self._cursor))

    @property
    def is_bit_field(self) -> bool:
        return self._is("Cursor_isBitField")

    @property
    def is_unnamed_member(self) -> bool:
        return self._is("Cursor_isAnonymousRecordDecl")

    @property
    def bit_offset(self) -> int:
        return int(call("Cursor_getOffsetOfField", c_longlong, self._cursor))

    @property
    def attributes(self) -> frozenset[str]:
        """The names of a declaration's attributes, in lower case and without underscores around them."""
        if self.kind != "FUNCTION_DECL" and not self._is("Cursor_hasAttrs"):
            return frozenset()
        return frozenset(name.strip("_").lower() for name in _ATTRIBUTE.findall(self._head))

    @property
    def _head(self) -> str:
        """A declaration without its body, and with its macros expanded."""
        policy = c_void_p(call("getCursorPrintingPolicy", c_void_p, self._cursor))
        call("PrintingPolicy_setProperty", None, policy, _TERSE_OUTPUT, 1)
        text = call_for_text("getCursorPrettyPrinted", self._cursor, policy)
        call("PrintingPolicy_dispose", None, policy)
        return text

    def evaluate(self) -> int | float | None:
        """The value of a constant. This ignores side effects, and sees through `const` variables."""
        result = c_void_p(call("Cursor_Evaluate", c_void_p, self._cursor))
        if not result:
            return None
        value: int | float | None = None
        kind = call("EvalResult_getKind", c_int, result)
        if kind == 2:
            value = call("EvalResult_getAsDouble", c_double, result)
        elif kind == 1 and call("EvalResult_isUnsignedInt", c_uint, result):
            value = call("EvalResult_getAsUnsigned", c_ulonglong, result)
        elif kind == 1:
            value = call("EvalResult_getAsLongLong", c_longlong, result)
        call("EvalResult_dispose", None, result)
        return value

    @cached_property
    def _extent(self) -> Any:
        return call("getCursorExtent", SourceRange, self._cursor)

    @property
    def _location(self) -> Any:
        return call("getCursorLocation", SourceLocation, self._cursor)

    @cached_property
    def start(self) -> Place:
        """Where the text begins; inside a macro, where the outermost use of a macro begins."""
        return self._tree.place(call("getRangeStart", SourceLocation, self._extent))

    @cached_property
    def end(self) -> Place:
        """Where the text ends; but if it `ends_in_argument` of a macro, where the use of that macro begins."""
        return self._tree.place(call("getRangeEnd", SourceLocation, self._extent))

    @property
    def ends_in_argument(self) -> bool:
        return self._tree.place(call("getRangeEnd", SourceLocation, self._extent), "Spelling") != self.end

    @cached_property
    def spelled_at(self) -> Place:
        """Where the first token, or a declaration's name, was typed. That may be in the definition of a macro."""
        return self._tree.place(self._location, "Spelling")

    @property
    def first_token(self) -> str:
        return self._tree.token_at(self._location)

    @property
    def next_token(self) -> str:
        return self._tree.token_at(call("getRangeEnd", SourceLocation, self._extent))

    # C++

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
        for at in range(call("Cursor_getNumTemplateArguments", c_int, function)):
            kind = call("Cursor_getTemplateArgumentKind", c_int, function, at)
            if kind == _TYPE_ARGUMENT:
                found.append(CType(self._tree, call("Cursor_getTemplateArgumentType", cindex.Type, function, at)))
            else:
                is_integer = kind == _INTEGER_ARGUMENT
                found.append(call("Cursor_getTemplateArgumentValue", c_longlong, function, at) if is_integer else None)
        return found

    @property
    def arguments(self) -> list[Node]:
        """Those of a call. The object is the first only where an operator is written as one."""
        count = call("Cursor_getNumArguments", c_int, self._cursor)
        return [Node(self._tree, call("Cursor_getArgument", Cursor, self._cursor, at)) for at in range(count)]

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
    def is_const_method(self) -> bool:
        return self._is("CXXMethod_isConst")

    @property
    def is_constexpr(self) -> bool:
        return bool(re.search(r"\bconst(expr|eval|init)\b", self._head.partition(" = ")[0]))

    @property
    def is_public(self) -> bool:
        return call("getCXXAccessSpecifier", c_int, self._cursor) not in _NON_PUBLIC

    @property
    def is_inline_space(self) -> bool:
        return self._is("Cursor_isInlineNamespace")

    @property
    def is_scoped_enum(self) -> bool:
        return self._is("EnumDecl_isScoped")

    @property
    def is_from_system(self) -> bool:
        return bool(call("Location_isInSystemHeader", c_int, self._location))


class CType:
    """A type as Clang has it. `kind` is the name of a `TypeKind`. A parameter keeps its array type."""

    def __init__(self, tree: Tree, handle: Any) -> None:
        self._tree = tree
        self._handle = handle
        self.kind: str = _TYPE_KINDS.get(handle._kind_id, "")
        self.is_array = self.kind in ("CONSTANTARRAY", "INCOMPLETEARRAY", "VARIABLEARRAY")

    def _related(self, name: str) -> CType:
        return CType(self._tree, call(name, cindex.Type, self._handle))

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
        return Node(self._tree, call("getTypeDeclaration", Cursor, self._handle))

    @property
    def spelling(self) -> str:
        return call_for_text("getTypeSpelling", self._handle)

    @property
    def size(self) -> int:
        return int(call("Type_getSizeOf", c_longlong, self._handle))

    @property
    def alignment(self) -> int:
        return int(call("Type_getAlignOf", c_longlong, self._handle))

    @property
    def length(self) -> int:
        """The number of elements of an array; negative unless it is constant."""
        return int(call("getArraySize", c_longlong, self._handle))

    @property
    def is_variadic(self) -> bool:
        return self.kind == "FUNCTIONPROTO" and bool(call("isFunctionTypeVariadic", c_uint, self._handle))

    def is_qualified(self, qualifier: str) -> bool:
        return bool(call(f"is{qualifier.capitalize()}QualifiedType", c_uint, self.canonical._handle))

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
        return bool(call("isPODType", c_uint, self._handle))

    @property
    def template_arguments(self) -> list[CType]:
        """Those that are no types are of the kind INVALID."""
        handle = self.canonical._handle
        places = range(call("Type_getNumTemplateArguments", c_int, handle))
        return [CType(self._tree, call("Type_getTemplateArgumentAsType", cindex.Type, handle, at)) for at in places]

    def _members(self, name: str) -> list[Node]:
        cursors: list[Any] = []

        def visit(member: Any, _: None) -> int:
            cursors.append(member)
            return 1

        call(name, c_uint, self.canonical._handle, _MemberVisitor(visit), None)
        return [Node(self._tree, cursor) for cursor in cursors]

    @property
    def fields(self) -> list[Node]:
        return self._members("Type_visitFields")

    @property
    def bases(self) -> list[tuple[CType, int]]:
        """The direct bases that are not virtual, each with its offset in bytes."""
        whole = (self.canonical.declaration.definition or self.canonical.declaration)._cursor
        direct = (base for base in self._members("visitCXXBaseClasses") if not base._is("isVirtualBase"))
        return [(base.type, call("getOffsetOfBase", c_longlong, whole, base._cursor) // 8) for base in direct]
