"""A kernel as C++."""

from dataclasses import replace

from fuzz.c import SPELLINGS, C
from fuzz.description import Assign, Element, Fill, descriptor

IDIOMS = {
    "FLAT": ["plain", "member", "vector", "vector", "span", "View", "grid", "grid of vector"],
    "DENSE": ["grid", "grid", "grid of vector"],
    "FIXED": ["plain", "arrays"],
    "ROWS": ["plain", "vectors"],
}
RANGES = ["vector", "span", "View"]
STANDARD = {
    **{name: f"numerics::{name}({{}}, {{}})" for name in ("blend", "mix")},
    "alpha": "alpha",
    "int": "static_cast<int>({})",
    "least": "numerics::least({}, {})",
    "max": "std::max({}, {})",
    "min": "std::min({}, {})",
    "own type": "static_cast<{type}>({})",
    "root": "std::sqrt(std::abs({}))",
    "safe": "unsigned({})",
    "smaller": "std::min<unsigned>({}, {})",
}
# std::complex<double> mixes with double alone.
COMPLEX = {"float": "double({})", "fraction": "0.75", "three": "3.0"}


class Cpp(C):
    def __init__(self, kernel):
        real = {"smaller": "std::min<{type}>({}, {})"} if kernel.is_real else {}
        self.spellings = SPELLINGS | STANDARD | real | (COMPLEX if kernel.is_complex else {})
        self.home = ["template", "lambda", "function", "function", "function"][kernel.seed % 5]
        super().__init__(kernel)

    @staticmethod
    def prelude():
        return '#include "containers.hpp"\n'

    def descriptors(self):
        return [descriptor(array, self.stored(array.type)) for array in self.kernel.arrays]

    def text(self, name):
        region = self.marked()
        if self.home == "lambda":
            region = f"auto work = [&] {{\n{region}\n}};\nwork();"
        body = f"(struct call *call) {{\n{self.opening()}\n{region}\n{self.closing()}}}\n"
        if self.home != "template":
            return f'extern "C" void {name}{body}'
        entry = f'extern "C" void {name}(struct call *call) {{ {name}_of<{self.named(self.kernel.type)}>(call); }}\n'
        return f"template <typename T> void {name}_of{body}{entry}"

    def alpha(self, of):
        return f"const auto &alpha = *static_cast<{of} *>(call->alpha);"

    def real(self, name):
        return f"std::real({name})"

    def stored(self, of):
        return "double _Complex" if self.kernel.is_complex and of in ("float", "double") else of

    def named(self, of):
        return self.stored(of).replace("double _Complex", "std::complex<double>")

    def type(self, of):
        return "T" if self.home == "template" and of == self.kernel.type else self.named(of)

    def idiom(self, array):
        return self.random.choice(IDIOMS[array.form] + RANGES * (array.rank == 1))

    def declaration(self, array, number):
        name, of, idiom = array.name, self.type(array.type), self.idioms[array]
        data, count, ld = self.data(array, number), f"call->count[{number}]", f"ld_{name}"
        typed, copy = f"static_cast<{of} *>({data})", f"Copy<{of}> own_{name}({data}, {count});"
        text = {
            "vector": f"{copy} std::vector<{of}> &{name} = {self.shared(array, number)}own_{name}.cells;",
            "vectors": f"CopyOfRows<{of}> own_{name}({data}, {ld}); auto &{name} = own_{name}.cells;",
            "span": f"std::span<{of}> {name}({typed}, {count});",
            "View": f"View<{of}> {name}{{{typed}, {count}}};",
            "arrays": f"auto *{name} = static_cast<std::array<{of}, FIXED_ROW> *>({data});",
            "grid": f"Grid<{of}, {of} *> {name}({typed}, {ld});",
            "grid of vector": f"{copy} Grid<{of}, std::vector<{of}> &> {name}(own_{name}.cells, {ld});",
        }.get(idiom)
        if not text:
            return super().declaration(array, number)
        return f"int {ld} = call->ld[{number}]; {text} (void){name}; (void){ld};"

    def shared(self, array, number):
        """Where the harness passes one array twice, two references name one vector."""
        return "".join(
            f"call->data[{number}] == call->data[{k}] && {other.name}.size() >= call->count[{number}] ? {other.name} : "
            for k, other in enumerate(self.kernel.arrays[:number])
            if self.idioms[other] == "vector" and other.type == array.type
        )

    def element(self, array, subscripts):
        if self.idioms[array].startswith("grid"):
            return f"{array.name}({', '.join(subscripts)})"
        return super().element(array, subscripts)

    def statement(self, statement):
        match statement:
            case Fill(vector, j, value) if self.idioms[vector] in RANGES:
                return f"for (auto &e{j} : {vector.name}) e{j} = {self.show(value)};"
            case Assign(target=Element() as target) if self.random.random() < 0.1:
                rest = super().statement(replace(statement, target="cell"))
                return f"{{ auto &cell = {self.show(target)}; {rest} }}"
            case Assign(target, _, value, True) if self.random.random() < 0.4:
                return f"auto {target} = static_cast<{self.type(self.kernel.types[target])}>({self.show(value)});"
        return super().statement(statement)
