"""Random C loop nests whose behaviour is defined for every input that the harness gives them."""

from dataclasses import dataclass, field
from random import Random

REALS = {"double": ("DOUBLE", 8), "float": ("FLOAT", 4), "double _Complex": ("DOUBLE", 16)}
INTEGERS = {"unsigned": 4, "int": 4, "unsigned char": 1, "short": 2, "unsigned long": 8}
PRELUDE = """\
#include <math.h>
#include <stddef.h>
#include "harness.h"
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define BLOCK 4
#define SHIFT 1
static inline double blend(double x, double y) { if (x > y) return x - y; return 0.5 * x + y; }
static inline int least(int x, int y) { if (x < y) return x; return y; }
static inline unsigned mix(unsigned x, unsigned y) { x ^= y >> 3; return x * 5u + y; }
"""


@dataclass
class Array:
    name: str
    type: str
    rank: int
    margin: int
    form: str
    in_struct: bool

    def descriptor(self):
        kind, size = REALS.get(self.type) or ("BYTES", INTEGERS[self.type])
        return f"{{{kind}, {size}, {self.rank}, {self.margin}, {self.form}}}"

    def declaration(self, number):
        row = {"FIXED": "[FIXED_ROW]", "DENSE": f"[ld_{self.name}]"}.get(self.form, "") * (self.rank - 1)
        pointer = f"**{self.name}" if self.form == "ROWS" else f"(*{self.name}){row}"
        lines = f"int ld_{self.name} = call->ld[{number}]; {self.type} {pointer} = call->data[{number}];"
        if self.in_struct:
            lines += f" struct {{ int ld; {self.type} *p; }} s_{self.name} = {{ld_{self.name}, {self.name}}}, "
            lines += f"*h_{self.name} = &s_{self.name}; (void)h_{self.name};"
        return f"{lines} (void){self.name}; (void)ld_{self.name};"

    def at(self, subscripts):
        if self.form != "FLAT":
            return self.name + "".join(f"[{s}]" for s in subscripts)
        base, ld = (f"h_{self.name}->p", f"h_{self.name}->ld") if self.in_struct else (self.name, f"ld_{self.name}")
        index = subscripts[0]
        for subscript in subscripts[1:]:
            index = f"({index}) * {ld} + {subscript}"
        return f"{base}[{index}]"


@dataclass
class Kernel:
    """Every counter stays in [0, side), and every array has side + margin elements in each dimension."""

    seed: int
    declarations: list = field(default_factory=list)
    results: list = field(default_factory=list)
    names: int = 0
    deepest: int = 0

    def __post_init__(self):
        self.random = random = Random(self.seed)
        self.is_real = random.random() < 0.6
        family = random.choices(list(REALS), [6, 3, 1], k=2) if self.is_real else random.choices(list(INTEGERS), k=2)
        self.is_complex = "double _Complex" in family
        self.type = family[0]
        self.wild = random.choice([0.0, 0.1, 0.1, 0.3])
        self.arrays = []
        for name, rank in zip("abcxyw", [2, 2, 2, 1, 1, random.choice([1, 2, 3])], strict=True):
            form = random.choices(["FLAT", "DENSE", "FIXED", "ROWS"], [5, 3, rank == 2, rank == 2])[0]
            of = family[random.random() < 0.2]
            self.arrays.append(Array(name, of, rank, random.choice([0, 2]), form, form == "FLAT" and self.chance(0.15)))
        nests = [self.nest() for _ in range(random.choice([1, 1, 1, 2]))]
        self.body = "\n".join(nests)

    def chance(self, probability):
        return self.random.random() < probability

    def fresh(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def outer(self, of, stem, value):
        name = self.fresh(stem)
        self.declarations.append(f"{of} {name} = {value};")
        self.results.append(name)
        return name

    def variable(self, stem, of=None):
        """A name, and the words that start its first assignment."""
        of = of or self.type
        if self.chance(0.5):
            name = self.fresh(stem)
            return name, f"{of} {name}"
        name = self.outer(of, stem, 7)
        return name, name

    def text(self, name):
        arrays = "\n".join(array.declaration(number) for number, array in enumerate(self.arrays))
        results = "".join(f"call->results[{k} % RESULTS] += (double){v};\n" for k, v in enumerate(self.results))
        return (
            f"void {name}(struct call *call) {{\n"
            "int n = call->n, m = call->m, flag = call->flag, inc = call->inc, *index = call->index;\n"
            "size_t un = n; unsigned um = m < 0 ? 0 : m;\n"
            "(void)n; (void)m; (void)flag; (void)inc; (void)index; (void)un; (void)um;\n"
            f"{arrays}\n{' '.join(self.declarations)}\n"
            f"#pragma loopwright block=k{self.seed}\n{self.body}\n#pragma loopwright endblock\n{results}}}\n"
        )

    def descriptor(self):
        most = {1: 44, 2: 44, 3: 27}.get(self.deepest, 9) if self.arrays[-1].rank < 3 else min(19, 60 // self.deepest)
        arrays = ", ".join(array.descriptor() for array in self.arrays)
        return f"{{{self.seed}, {most}, original_{self.seed}, variant_{self.seed}, {{{arrays}}}}}"

    # Loops

    def nest(self):
        if self.chance(0.25):
            return self.contraction()
        return self.loop([], lambda counters: self.block(counters, [], self.random.choice([0, 1, 1, 1, 2, 2])))

    def loop(self, counters, body):
        random = self.random
        self.deepest = max(self.deepest, len(counters) + 1)
        low, high = random.choice(["0", "0", "0", "1", "2"]), random.choice(["n", "n", "m", "n - 1"])
        if counters and self.chance(0.25):
            other = f"(int){random.choice(counters)}"
            bands = [
                (low, other),
                (other, high),
                (f"{other} + 1", high),
                (f"MAX(0, {other} - 2)", f"MIN({other} + BLOCK, n)"),
            ]
            low, high = random.choice(bands)
        if self.chance(0.05):
            high = f"least({high}, (n + 5) / 2)"
        form = random.randrange(12) if self.chance(0.2 + 2 * self.wild) else -1
        of = {5: "unsigned", 6: "size_t", 7: "short", 8: "long"}.get(form, "int")
        i, start = self.variable("i", of)
        inner = body([*counters, i])
        if form in (9, 10) and "continue" in inner:
            form = -1
        return {
            0: f"for ({start} = {high} - 1; {i} >= {low}; {i}--) {{\n{inner}\n}}",
            1: f"for ({start} = {low}; {i} <= {high} - 1; {i} += {random.choice(['2', '3', 'BLOCK'])}) {{\n{inner}\n}}",
            2: f"for ({start} = {high} - 1; {i} > {low} - 1; {i} -= 2) {{\n{inner}\n}}",
            3: f"for ({start} = 0; {i} != n; ++{i}) {{\n{inner}\n}}",
            4: f"for ({start} = 0; {i} < {random.choice('nm')}; {i} += inc) {{\n{inner}\n}}",
            5: f"for ({start} = 0; {i} + 1 < um; {i}++) {{\n{inner}\n}}",
            6: f"for ({start} = un; {i}-- > 0;) {{\n{inner}\n}}",
            9: f"{{ {start} = {low}; while ({i} < {high}) {{\n{{ {inner} }}\n{i}++; }} }}",
            10: f"if (n > 0) {{ {start} = 0; do {{\n{inner}\n}} while (++{i} < n); }}",
        }.get(form, f"for ({start} = {low}; {i} < {high}; {i}++) {{\n{inner}\n}}")

    def contraction(self):
        random = self.random
        result, left, right = (
            random.sample(self.arrays[:3], 3) if self.chance(0.9) else random.choices(self.arrays[:3], k=3)
        )

        def term(i, j, k):
            operands = (array.at(random.sample(pair, 2)) for array, pair in ((left, [i, k]), (right, [k, j])))
            return (" * " if self.is_real else " * (unsigned)").join(["1", *operands][self.is_real :])

        def direct(counters):
            i, j, k = random.sample(counters, 3)
            return f"{result.at([i, j])} {random.choice(['+=', '-='])} {term(i, j, k)};"

        def through_sum(counters):
            total, start = self.variable("t", result.type)
            element = result.at(random.sample(counters, 2))
            first, last = random.choice([("0", total), (element, total), ("0", f"{total} * 3u + {element}")])
            inner = self.loop(counters, lambda more: f"{total} += {term(*more)};")
            return f"{start} = {first};\n{inner}\n{element} = {last};"

        innermost = through_sum if self.chance(0.6) else lambda counters: self.loop(counters, direct)
        return self.loop([], lambda one: self.loop(one, innermost))

    # Statements

    def block(self, counters, scalars, deeper):
        scalars, lines = list(scalars), []
        loops = min(deeper, self.random.choice([1, 1, 1, 1, 2]))
        parts = ["loop"] * loops + ["statement"] * self.random.choice([0, 0, 0, 1, 2] if loops else [1, 1, 2, 3])
        self.random.shuffle(parts)
        for part in parts:
            if part == "loop" and self.chance(self.wild / 2):
                lines.append(self.running(counters, scalars))
            elif part == "loop":
                lines.append(self.loop(counters, lambda more: self.block(more, scalars, deeper - 1)))
            elif self.chance(0.2):
                name, start = self.variable("t")
                lines.append(
                    f"{start} = {self.value(counters, scalars)}; {self.element(counters, True)} += {name} * 1u;"
                )
                scalars.append(name)
            else:
                lines.append(self.statement(counters, scalars))
        return "\n".join(lines)

    def running(self, counters, scalars):
        """A loop with a running index, a bumped pointer or a scratch array."""
        vector, j, value = self.random.choice(self.arrays[3:5]), self.fresh("j"), self.value(counters, scalars)
        self.deepest = max(self.deepest, len(counters) + 1)
        each = f"for (int {j} = 0; {j} < n; {j}++)"
        target = self.element([*counters, j], True)
        match self.random.randrange(4):
            case 0:
                k, start = self.variable("k", "int")
                return f"{start} = n; {each} {target} += {vector.at([f'--{k}'])} * 1u;"
            case 1:
                p = self.fresh("p")
                return f"{vector.type} *{p} = &{vector.at(['0'])}; {each} *{p}++ = {value};"
            case 2:
                fill = f"{each} {vector.at([j])} = {self.value([*counters, j], scalars)};"
                return f"{fill}\n{each} {target} += {vector.at([f'n - 1 - {j}'])} * 1u;"
        local = self.fresh("u")
        fill = f"for (int {j} = 0; {j} < 3; {j}++) {local}[{j}] = {value} + {j};"
        return f"{self.type} {local}[3]; {fill} {self.element(counters, True)} = {local}[0] * 1u - {local}[2];"

    def statement(self, counters, scalars):
        random = self.random
        if not self.is_complex and self.chance(0.05):
            return self.contest(counters)
        target = random.choice(scalars) if scalars and self.chance(0.4) else self.element(counters, True)
        if self.chance(0.08):
            target = self.outer(self.type if self.is_real else random.choice(["unsigned long", "short"]), "s", 1)
        plain = f"{target} {random.choice(['=', '=', '+=', '+=', '-=', '*='])} {self.value(counters, scalars)};"
        if not self.chance(0.1 + self.wild):
            return plain
        test = self.test(counters, scalars)
        return random.choice(
            [
                f"if ({test}) {plain}",
                f"if ({test}) {plain}",
                f"if ({test}) {{ {plain} }} else {{ {self.statement(counters, scalars)} }}",
                f"if ({test}) continue;\n{plain}",
                f"if ({test}) break;\n{plain}",
                f"if (index[{counters[-1]}] == 17 && flag) return;\n{plain}",
            ]
        )

    def contest(self, counters):
        """A maximum or a minimum with many ties."""
        best, at, op = (
            self.outer(self.type, "s", 1),
            self.outer("int", "s", -1),
            self.random.choice(["<", "<=", ">", ">="]),
        )
        rival = f"({self.type})({self.element(counters)} {'* 0.0' if self.is_real else '& 3'})"
        position = f"{at} = (int){counters[0]} * 64 + (int){counters[-1]};"
        return self.random.choice(
            [
                f"if ({rival} {op} {best}) {{ {best} = {rival}; {position} }}",
                f"{best} = {best} {op} {rival} ? {rival} : {best};",
                f"{best} = {best} {op} {rival} ? {best} : {rival};",
                f"if ({self.element(counters)} {op} 1) {position}",
            ]
        )

    # Expressions

    def test(self, counters, scalars):
        i, j = (f"(int){self.random.choice(counters)}" for _ in range(2))
        affine = [f"{i} + 1 != {j} * 2", f"{i} > 2", f"({i} + {j}) % 2 == 0", "flag", f"{i} < m - 2 || {j} == 0"]
        if self.is_complex or self.chance(0.5):
            return self.random.choice(affine)
        return f"{self.leaf(counters, scalars)} > {'0.25' if self.is_real else '100'}"

    def element(self, counters, written=False):
        random = self.random
        array = random.choice(
            [a for a in self.arrays if not written or a.rank >= min(len(counters), 2) or self.chance(0.3)]
        )
        chosen = random.sample(counters, min(array.rank, len(counters)))
        chosen += random.choices(["0", *counters], k=array.rank - len(chosen))
        return array.at([self.subscript(counter, array.margin) for counter in chosen])

    def subscript(self, i, margin):
        if self.chance(self.wild / 2):
            return self.random.choice(
                [f"index[{i}]", f"{i} / 2", f"{i} % 2 * ({i} > 0)", f"MAX((int){i} - 1, 0)", f"({i} & 3)"]
            )
        return self.random.choice([i, i, f"{i} + 1", f"{i} + 2", f"{i} + SHIFT"]) if margin else i

    def leaf(self, counters, scalars):
        if scalars and self.chance(0.3):
            return self.random.choice(scalars)
        return self.element(counters)

    def value(self, counters, scalars, depth=2):
        random = self.random
        if depth == 0 or self.chance(0.25):
            leaf = self.leaf(counters, scalars)
            if self.is_real:
                return random.choice([leaf] * 6 + ["0.75f", "(-1.5)", f"(float){random.choice(counters)}"])
            return random.choice([f"(unsigned){leaf}"] * 6 + ["3u", f"(unsigned){random.choice(counters)}"])
        x, y = (self.value(counters, scalars, depth - 1) for _ in range(2))
        forms = [f"({x} + {y})", f"({x} - {y})", f"({x} * {y})"] * 2
        if self.is_complex:
            return random.choice(forms)
        forms += [f"MIN({x}, {y} + 1)", f"({self.test(counters, scalars)} ? {x} : {y})"]
        if self.is_real:
            return random.choice([*forms, f"({x} / {y})", f"sqrt(fabs({x}))", f"blend({x}, {y})", f"(-{x} * 2)"])
        return random.choice([*forms, f"({x} ^ {y})", f"({x} >> 2)", f"mix({x}, {y})", f"({x} % 7u)"])
