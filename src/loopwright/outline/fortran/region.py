"""Outlining one region: its subroutine, and the edits of its file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, takewhile

from loopwright.emit.fortran.lines import indented
from loopwright.ir.errors import Refusal
from loopwright.outline.fortran import macros, storage
from loopwright.outline.fortran.jumps import formats, labels_in, leaving, targets
from loopwright.outline.fortran.liveness import liveness
from loopwright.outline.fortran.mentions import directives_of
from loopwright.outline.fortran.names import Names, is_variable, unused
from loopwright.outline.fortran.needs import Needs, needs_of
from loopwright.outline.fortran.passing import Argument, Passing, passing
from loopwright.outline.fortran.place import Place
from loopwright.outline.fortran.records import Records
from loopwright.outline.fortran.specification import Declaration, Specification
from loopwright.outline.fortran.subroutine import Exits, Subroutine
from loopwright.outline.fortran.text import Writer, listed
from loopwright.source.fortran.conditions import branch_of, conditions
from loopwright.source.fortran.files import File
from loopwright.source.fortran.lines import Line
from loopwright.source.fortran.structure import Node
from loopwright.source.fortran.surroundings import offloaded_by

MAX_STUB_WORDS = 120
_FIRST_LABEL = 9000


@dataclass(frozen=True)
class Outlining:
    """`taken` are the names that are in use, in the file or by what is made here."""

    place: Place
    names: Names
    writer: Writer
    name: str
    taken: set[str]

    @property
    def file(self) -> File:
        return self.names.library.main

    @cached_property
    def needs(self) -> Needs:
        self.place.require_callable(self.file)
        needs = needs_of(self.place, self.names)
        self.taken.update(needs.named, needs.reserved)
        return needs

    @cached_property
    def records(self) -> Records:
        return Records(self.names, frozenset(self.needs.opened))

    @cached_property
    def passing(self) -> Passing:
        live = liveness(self.place, self.file)
        found = passing(self.place, self.names, self.needs, self.records, live, self.taken)
        if self.exits.labels:
            status = Declaration(self.exits.status, self.place.home, "integer", ("intent(out)",))
            found.arguments.append(Argument(status, status.name))
        # Named arguments read better before the bounds that belong to them.
        found.arguments.sort(key=lambda argument: "(" in argument.actual)
        return found

    @cached_property
    def exits(self) -> Exits:
        place = self.place
        own, first = labels_in(place.site.nodes), place.nodes[0].head.label
        for node in place.outside:
            if (own - {first}).intersection(targets(node)):
                raise Refusal("this jump leads into the region", node.head.span, "end the region before its label")
        labels = {f"go to {label}": label for node in place.site.nodes for label in targets(node) if label not in own}
        used = labels_in([*place.outside, *place.site.nodes]) | set(labels.values())
        free = (label for label in count(_FIRST_LABEL) if label not in used)
        for action in dict.fromkeys(action for _, action in leaving(place.nodes)):
            labels[action] = next(free)
        return Exits(unused("lw_exit", self.taken), labels, next(free))

    @property
    def prefixes(self) -> tuple[str, ...]:
        may_recur = self.needs.is_opaque and any("recursive" in scope.head.text for scope in self.place.unit.outwards())
        return tuple(word for word, holds in (("pure", self.place.is_pure), ("recursive", may_recur)) if holds)

    # The subroutine

    def subroutine(self) -> Subroutine:
        site, needs = self.place.site, self.needs
        specification, rehearsal = self._specification, self._specified(rehearsed=True)
        for of in specification.repeated:
            is_named = any(meaning.entity is of for meaning in needs.named.values())
            is_unsafe = of in needs.whole or (is_named and self.records.has_procedures(of))
            if is_unsafe and not self.records.is_same_type(of):
                reason = f"the type {of.name} is private, local or has private components, and is used as a whole"
                raise Refusal(reason, way_out="make it and its components public in a module")
        order = sorted(needs.formulas, key=lambda statement: self.file.position[statement.first])
        found = Subroutine(
            site.name,
            self.name,
            self._symbol(),
            self.file,
            site,
            self.writer,
            self.prefixes,
            self.passing,
            self.exits,
            specification,
            rehearsal,
            self._tests(),
            above=[line for statement in order for line in needs.formulas[statement]],
            below=self._formats(self.place.outside, self.place.site.nodes),
            contained=[line for lines in needs.helpers.values() for line in lines],
        )
        found.file()
        return found

    @cached_property
    def _specification(self) -> Specification:
        return self._specified(rehearsed=False)

    def _specified(self, *, rehearsed: bool) -> Specification:
        needs, plan = self.needs, self.passing
        local = {meaning.identity: name for name, meaning in needs.named.items()}
        found = Specification(self.names, self.records, set(self.taken), local)
        for entity, declaration in plan.stored.items():
            found.stands_for(entity, declaration.name)
        for name, entity in plan.declared.items():
            found.stands_for(entity, name)
        formulas = []
        entities = {name: meaning.entity for name, meaning in needs.named.items() if meaning.entity}
        for name, entity in entities.items():
            if entity.inner in needs.helpers:
                found.stands_for(entity, name)
            elif entity.scope.formulas.get(name) in needs.formulas and not is_variable(entity):
                found.stands_for(entity, name)
                formulas.append(Declaration(name, entity.scope, self.names.declared_type(entity)))
        found.imply(self.place.unit)
        for name, meaning in needs.named.items():
            found.provide(name, meaning)
        for use in needs.unread.values():
            found.use_all(use)
        for spec, module in needs.operators:
            found.use(module, spec)
        own = [*plan.stored.values(), *(copy.local for copy in plan.copies), *formulas]
        own += plan.restored.values() if rehearsed else ()
        found.variables([*(argument.dummy for argument in plan.arguments), *dict.fromkeys(own)])
        laid_out = {entity: each.name for entity, each in plan.stored.items() if entity.has("common", "equivalence")}
        storage.repeat(found, laid_out)
        # The probe writes to what it has watched after the call too.
        lasting = [copy.local.name for copy in plan.copies if rehearsed and copy.local.name in laid_out.values()]
        found.add(*(f"save :: {name}" for name in lasting))
        return found

    def _formats(self, holders: Sequence[Node], users: Sequence[Node]) -> list[str]:
        wanted, site = formats(users), self.place.site
        nodes = (node for node in holders if node.sort == "declaration" and node.head.label in wanted)
        return [
            line for node in nodes for line in macros.moved(self.file, [node.head], self.file, (site.first, site.last))
        ]

    def _tests(self) -> list[str]:
        place = self.place
        own = offloaded_by([directive for node in place.site.nodes for directive in directives_of(node)])
        offloaded = place.context.offloaded | own
        if offloaded and not self.file.options.preprocessed:
            reason = "directives can move this code to a device, and only a preprocessed file can tell whether they do"
            raise Refusal(reason, place.site.span, "build it with -cpp, or give it a suffix in capitals")
        return [*(f"!defined {macro}" for macro in sorted(offloaded)), *conditions(place.site, self.names)]

    def _symbol(self) -> str | None:
        flags, dummies = self.file.options.flags, [argument.dummy for argument in self.passing.arguments]
        if len(dummies) + sum(dummy.type.startswith("character") for dummy in dummies) > MAX_STUB_WORDS:
            return None
        if "-fno-underscoring" in flags:
            return self.name
        is_doubled = {"-fsecond-underscore", "-ff2c"}.intersection(flags) and "-fno-second-underscore" not in flags
        return self.name + ("__" if is_doubled else "_")

    # The caller

    def additions(self) -> list[tuple[Line, list[str]]]:
        """The declarations that the file needs, each with the line that it follows."""
        return [*self._sequences(), *self._externals()]

    def _externals(self) -> Iterator[tuple[Line, list[str]]]:
        """Only the region's calls may have shown an argument to be a procedure."""
        for name, entity in self.passing.declared.items():
            if name in self.needs.functions and entity.has("dummy") and not entity.has("external"):
                unit = entity.scope
                leading = takewhile(lambda node: node.sort in ("declaration", "directive"), unit.body)
                *_, last = unit.head, *(node.end for node in leading if node.sort == "declaration")
                if last.is_followed or branch_of(self.file, last.last.in_main) != branch_of(self.file, unit.head.last):
                    raise Refusal(f"the argument '{name}' is a procedure", last.span, "declare it external")
                yield (
                    last.last.in_main,
                    list(replace(self.writer, margin=last.span.column - 1).lines([f"external {name}"])),
                )

    def _sequences(self) -> Iterator[tuple[Line, list[str]]]:
        for of in self._specification.repeated:
            assert of.inner
            if self.records.is_sequence(of) and not self.records.says_sequence(of):
                head = of.inner.head
                yield head.last, list(replace(self.writer, margin=head.span.column + 1).lines(["sequence"]))

    def call(self) -> list[str]:
        place, site = self.place, self.place.site
        first, parent = place.nodes[0].head, place.context.parent
        is_entered = any(first.label in targets(node) for node in place.outside)
        end = parent.end.label if parent and parent.end is place.nodes[-1].end else None
        lines = [
            *([f"{first.label} continue"] if is_entered and first.label != end else ()),
            *self._preparation(),
            "block",
            *indented([*self._interface(), *self._calling()]),
            "end block",
            *([f"{end} continue"] if end else ()),
        ]
        margin = min(node.head.span.column for node in place.nodes if node.sort != "directive") - 1
        return [
            *replace(self.writer, margin=margin).lines(lines),
            *self._formats(site.nodes, place.outside),
            *macros.left_behind(self.file, site.first, site.last),
        ]

    def _preparation(self) -> Iterator[str]:
        place, declared = self.place, self.passing.declared
        passed = [argument.actual for argument in self.passing.arguments if argument.actual in declared]
        if undeclared := [name for name in passed if not declared[name].statements]:
            if self.names.is_hidden(place.home, "kind"):
                raise Refusal("the call needs the intrinsic 'kind', which is hidden here", way_out="rename yours")
            yield "! Named here, so that they do not become local to the block."
            yield f"if ({' + '.join(f'kind({name})' for name in undeclared)} < 0) continue"
        elif place.directives:
            # Directly under a directive, the block would be taken for all that the directive covers.
            yield "continue"
        if place.is_in_team and (private := [name for name in passed if name in place.counters]):
            yield "! OpenMP gives each thread its own copy of a DO variable."
            yield "if (.false.) then"
            yield from indented(line for name in private for line in (f"do {name} = 1, 1", "end do"))
            yield "end if"

    def _interface(self) -> Iterator[str]:
        arguments, declared = self.passing.arguments, self.passing.declared
        local: dict[object, str] = {argument.dummy: argument.dummy.name for argument in arguments}
        found = Specification(self.names, self.records, set(self.taken), local, self.place.home)
        for argument in arguments:
            if argument.dummy.name in declared:
                found.stands_for(declared[argument.actual], argument.dummy.name)
        found.variables([argument.dummy for argument in arguments])
        head = " ".join([*self.prefixes, "subroutine", listed(self.name, [each.dummy.name for each in arguments])])
        yield from ("interface", *indented([head, *indented(found.lines()), "end subroutine"]), "end interface")

    def _calling(self) -> Iterator[str]:
        arguments, exits = self.passing.arguments, self.exits
        guarded = [argument for argument in arguments if argument.if_present]
        yield from [f"integer :: {exits.status}"] if exits.labels else []
        yield from (f"integer(8) :: {argument.dummy.name}" for argument in guarded)
        for argument in guarded:
            yield f"{argument.dummy.name} = 0"
            yield f"if (present({argument.if_present})) {argument.dummy.name} = {argument.actual}"
        yield f"call {listed(self.name, [each.dummy.name if each.if_present else each.actual for each in arguments])}"
        yield from (f"if ({exits.status} == {number}) {action}" for number, action in enumerate(exits.labels, 1))
