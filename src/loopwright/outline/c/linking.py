"""Where the function stands, and how its caller finds it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from loopwright.deploy.splicing import Edit
from loopwright.outline.c.body import Body
from loopwright.outline.c.definitions import Definition
from loopwright.outline.c.spelling import Speller
from loopwright.outline.c.text import INDENT, indented, listed
from loopwright.source.c.libclang import Node
from loopwright.source.c.text import spell
from loopwright.source.cpp.functions import CLASS_TEMPLATES, CLASSES, is_local, owners

MAX_ARGUMENTS = 120

_TEMPLATE_PARAMETERS = ("TEMPLATE_TYPE_PARAMETER", "TEMPLATE_NON_TYPE_PARAMETER", "TEMPLATE_TEMPLATE_PARAMETER")


@dataclass(frozen=True, slots=True)
class Link:
    """`head` and `tail` stand around the function's body. `invocation` calls it.

    `announced` is put before the original function. `members` are declarations that classes need, in the file that
    defines the function.
    """

    head: str
    tail: str
    invocation: Sequence[str]
    announced: str = ""
    members: Sequence[tuple[Node, str]] = ()


def link_c(body: Body, name: str) -> Link:
    """With a `return` in the region, a second function turns the result into an argument."""
    parameters, names = body.crossing.parameters, body.names
    declared = [each.declaration for each in parameters]
    arguments = [each.argument for each in parameters]
    if body.result:
        declared.append(f"{body.result.kept} *{names.result_at}")
        arguments.append(f"&{names.result}")
    head = listed(f"{_status_type(body)} {name}", declared or ["void"], "")
    invocation = _call(body, name, arguments)
    if not body.returns:
        return Link(f"{head};\n\n{body.region.attributes}{head}\n", "", invocation, f"{head};")
    inner = listed(f"{name}_body", [each.name for each in parameters], "", INDENT)
    entry = f"\n{head};\n\n{head}\n{_entry(body, inner)}"
    return Link(
        listed(f"{body.region.attributes}static {body.type} {name}_body", body.parameters, "\n"),
        entry,
        invocation,
        f"{head};",
    )


def link_cpp(body: Body, name: str) -> Link:
    """The caller knows only numbers and addresses, so that it need not be able to name any type."""
    region, names, parameters = body.region, body.names, body.crossing.parameters
    owner, worker = region.class_, f"{name}_body"
    any_pointer = f"{name}_pointer"
    erased = [f"{each.number} {each.name}" if each.number else f"void *{each.name}" for each in parameters]
    arguments = [
        e.argument if e.number or e.argument.startswith("(void *)") else f"(void *){e.argument}" for e in parameters
    ]
    callee, members = (
        worker,
        _friendships(body, f"friend {listed(f'{region.attributes}{body.type} {worker}', body.parameters, ';')}"),
    )
    if owner:
        if is_local(owner):
            raise region.refusal(
                "the region is in a member of a local class", None, "move the class out of the function"
            )
        members = [(owner, _member(body, worker))]
        owner_name = Speller(True).declare(owner.type, "")
        worker = callee = f"{owner_name}::{worker}"
        if _has_object(body):
            erased.insert(0, f"void *{names.object}")
            arguments.insert(0, "(void *)this")
            callee = f"static_cast<{owner_name} *>({names.object})->{name}_body"
    if body.result:
        erased.append(f"void *{names.result_at}")
        arguments.append(f"&{names.result}")
    passed = [each.name if each.number else f"{any_pointer}{{{each.name}}}" for each in parameters]
    head = listed(f'extern "C" {_status_type(body)} {name}', erased, "")
    converter = (
        f"\nstruct {any_pointer} {{\n{INDENT}void *address;\n"
        f"{INDENT}template <class Pointee> operator Pointee *() const {{ return (Pointee *)address; }}\n}};\n"
    )
    entry = f"\n{head};\n\n{head}\n{_entry(body, listed(callee, passed, '', INDENT))}"
    opening, closing = _namespaces(body)
    return Link(
        listed(f"{opening}inline {region.attributes}{body.type} {worker}", body.parameters, f"{_constness(body)}\n"),
        ("" if all(each.number for each in parameters) else converter) + entry + closing,
        _call(body, name, arguments),
        f"{head};",
        members,
    )


def link_generic(body: Body, name: str) -> Link:
    """A template, which the original includes. It gets the original's template arguments."""
    region, crossing = body.region, body.crossing
    function, owner, source = region.stretch.function, region.class_, region.source
    words = region.words | source.mentions_in(" ".join([body.type, *body.parameters, *crossing.declared]))
    named = [p for each in (function, *region.lambdas) for p in _template_parameters(each)]
    named = [each for each in named if each.name in words or not _is_pack(body, each)]
    outer = [each for each in reversed([owner, *owners(owner)] if owner else []) if each.kind in CLASSES]
    known = {parameter.name for each in outer for parameter in _template_parameters(each)}
    named = [parameter for parameter in named if parameter.name not in known]
    for node in (*named, *(each for each in region.visible.values() if each.name in words)):
        if _is_pack(body, node):
            raise region.refusal(f"'{node.name}' is a pack", node, "name each parameter")
    given = [*(parameter.name for parameter in named), *crossing.local_types]
    own = [*(_declared(body, each) for each in named), *(f"class {each}" for each in crossing.local_types)]
    own += [f"class {each.deduced}" for each in crossing.parameters if each.deduced]
    template = f"template <{', '.join(own)}>\n" if own else ""
    callee = f"{name}<{', '.join(given)}>" if given else name
    call = listed(callee, [each.argument for each in crossing.parameters], "", region.margin + INDENT)
    invocation = body.invocation(call, body.names.result)
    signature = listed(f"{region.attributes}{body.type} {name}", body.parameters, "")
    if not owner:
        friends = _friendships(body, f"{template}friend {signature};")
        if friends:
            raise region.refusal("the region is in a template that uses private members as a friend")
        opening, closing = _namespaces(body)
        head = f"{opening}{template}inline {signature}"
        return Link(f"{head}\n", closing, invocation, f"{head};{closing}")
    if is_local(owner) or owner.start.file != source.unit.main.file or function.owner != owner:
        raise region.refusal("the function would have to be a new member of a class that this file does not define")
    if any(each.kind == CLASS_TEMPLATES[1] or (each.template and each.kind not in CLASS_TEMPLATES) for each in outer):
        raise region.refusal("the region is in a specialisation of a class template", None, "move it to a function")
    heads = "".join(
        f"template <{', '.join(_declared(body, p) for p in _template_parameters(each))}>\n"
        for each in outer
        if each.kind in CLASS_TEMPLATES
    )
    path = "".join(each.name + _arguments(each) + "::" for each in outer)
    head = listed(
        f"{heads}{template}inline {region.attributes}auto {path}{name}",
        body.parameters,
        f"{_constness(body)} -> {body.type}\n",
    )
    return Link(head, "", invocation, members=[(owner, _member(body, name, template))])


def _namespaces(body: Body) -> tuple[str, str]:
    """What opens and closes those whose names a function such as `void mesh::refine()` sees from outside them."""
    function = body.region.stretch.function
    around = [] if body.region.class_ else [each for each in owners(function) if each.kind == "NAMESPACE"]
    place = function.parent
    while place.kind in ("NAMESPACE", "LINKAGE_SPEC"):
        around, place = around[:-1] if place.kind == "NAMESPACE" else around, place.parent
    names = [each.name if each.name.isidentifier() else "" for each in reversed(around)]
    return "".join(f"namespace {name} {{\n" for name in names), "\n}\n" * len(names)


def _template_parameters(node: Node) -> list[Node]:
    return [child for child in node.children if child.kind in _TEMPLATE_PARAMETERS and child.name.isidentifier()]


def _is_pack(body: Body, node: Node) -> bool:
    return any(
        token.text == "..." and token.start < node.spelled_at.offset for token in body.region.source.tokens(node)
    )


def _declared(body: Body, parameter: Node) -> str:
    """Without its default."""
    return spell([t for t in body.region.source.tokens(parameter) if t.start <= parameter.spelled_at.offset])


def _arguments(owner: Node) -> str:
    return f"<{', '.join(each.name for each in _template_parameters(owner))}>" if owner.kind in CLASS_TEMPLATES else ""


def _has_object(body: Body) -> bool:
    """A lambda has one only if it captures it, which it need not if the region uses none."""
    region = body.region
    function = region.stretch.function
    if function.owner != region.class_ or function.is_static:
        return False
    return all({"this", "&", "="}.intersection(region.source.captures(made)) for made in region.lambdas)


def _constness(body: Body) -> str:
    return " const" if body.region.class_ and _has_object(body) and body.region.stretch.function.is_const_method else ""


def _member(body: Body, name: str, template: str = "") -> str:
    static = "" if _has_object(body) else "static "
    return f"public:\n{template}" + listed(
        f"{INDENT}{static}{body.region.attributes}{body.type} {name}", body.parameters, f"{_constness(body)};", INDENT
    )


def _friendships(body: Body, declaration: str) -> list[tuple[Node, str]]:
    """For the classes whose private members the region names."""
    used = (
        node.referenced
        for node in body.region.nodes
        if node.kind in ("MEMBER_REF_EXPR", "DECL_REF_EXPR", "TYPE_REF", "CALL_EXPR")
    )
    classes = (each.owner for each in used if not each.is_public and not each.is_from_system)
    found = dict.fromkeys(
        each.template or each for each in classes if each and each.kind in CLASSES and not is_local(each)
    )
    return [(each, INDENT + declaration) for each in found]


def _status_type(body: Body) -> str:
    return "int" if body.region.exits else "void"


def _call(body: Body, name: str, arguments: Sequence[str]) -> list[str]:
    if len(arguments) > MAX_ARGUMENTS:
        raise body.region.refusal(f"the region needs more than {MAX_ARGUMENTS} variables", None, "mark a smaller one")
    status = f"int {body.names.status} = " if body.region.exits else ""
    return [listed(status + name, arguments, ";", body.region.margin + INDENT)]


def _entry(body: Body, call: str) -> str:
    """The body of the function that the original calls, where that is not the one that holds the region."""
    names = body.names
    cast = f"({body.result.kept} *)" if body.result and body.region.source.unit.cpp else ""
    lines = body.invocation(call, f"*{cast}{names.result_at}")
    if body.region.exits:
        lines.append(f"return {names.status};")
    return "{\n" + indented(lines) + "}\n"


def member_edit(owner: Node, declaration: str) -> Edit:
    return Edit(owner.end.offset - 1, owner.end.offset - 1, f"\n{declaration}\n")


def home_of(body: Body, definitions: Sequence[Definition]) -> Definition:
    region = body.region
    main = region.source.unit.main
    return next(each for each in definitions if each.text is main and each.start <= region.start < each.end)
