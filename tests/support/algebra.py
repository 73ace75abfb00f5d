"""Random matrix algebra with its meaning in NumPy, and calling the C that is made of it."""

import importlib.util
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count
from random import Random

import numpy as np
from support.programs import need

from loopwright.algebra.interfaces.python import numpy_module
from loopwright.tuning.kernels.declaring import declared

WARNINGS = ["-Wall", "-Wextra", "-Wshadow", "-Werror"]
_libraries = count()


def work_of(folder, text, shapes=None, order="column", precision=None, name=None):
    (path := folder / "kernel.m").write_text(text)
    return declared(str(path), shapes or {}, order, precision, name)


def load(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def compiled(folder, made, flags=("-O1",)):
    """A Python function for each (kernel, work, C text). The functions' names must differ."""
    library = f"lib{next(_libraries)}.so"
    for kernel, work, text in made:
        (folder / f"{kernel.name}.c").write_text(text)
        (folder / f"{kernel.name}.py").write_text(numpy_module(work.signature, library, kernel.results))
    sources = [f"{kernel.name}.c" for kernel, _, _ in made]
    command = ["gcc", *flags, *WARNINGS, "-shared", "-fPIC", *sources, "-o", library, "-lm"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [getattr(load(folder / f"{kernel.name}.py"), kernel.name) for kernel, _, _ in made]


def printed_by_octave(folder, script):
    (folder / "script.m").write_text(script)
    done = subprocess.run([need("octave-cli"), "-qf", "script.m"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [np.array(line.split(), float) for line in done.stdout.splitlines()]


def literal(value):
    rows = np.reshape(value, (len(value) if np.ndim(value) else 1, -1)).tolist()
    return "[" + "; ".join(", ".join(map(repr, row)) for row in rows) + "]"


def _mirrored(part):
    return part + part.T - np.diag(np.diag(part))


# For each format: what an array means, and which of its elements are stored.
FORMATS = {
    "general": (lambda a: a, lambda a: a),
    "triangular, upper": (np.triu, np.triu),
    "triangular, lower": (np.tril, np.tril),
    "triangular, upper, unit": (lambda a: np.triu(a, 1) + np.eye(len(a)), lambda a: np.triu(a, 1)),
    "triangular, lower, unit": (lambda a: np.tril(a, -1) + np.eye(len(a)), lambda a: np.tril(a, -1)),
    "symmetric, upper": (lambda a: _mirrored(np.triu(a)), np.triu),
    "symmetric, lower": (lambda a: _mirrored(np.tril(a)), np.tril),
}
_EACH = {"-": np.negative, "abs": np.abs, "tanh": np.tanh, "cos": np.cos, "triu": np.triu, "tril": np.tril}
_PAIRS = {"{} + {}": np.add, "{} - {}": np.subtract, "{} .* {}": np.multiply, "max({}, {})": np.fmax}


@dataclass(frozen=True)
class Term:
    text: str
    value: Callable


@dataclass(frozen=True)
class Operand:
    """`shape` names its two sizes, of which 1 is one."""

    shape: str
    order: str = "column"
    format: str = "general"

    @property
    def type(self):
        kinds = {(True, True): "scalar", (False, True): "vector(column)", (True, False): "vector(row)"}
        return kinds.get(tuple(size == "1" for size in self.shape), f"matrix({self.order}, {self.format})")


@dataclass
class Program:
    """A MATLAB function. `operands` are declared by flags; `inputs` and `results` name them."""

    random: Random
    operands: dict = field(default_factory=dict)
    inputs: list = field(default_factory=list)
    results: list = field(default_factory=list)
    shapes: dict = field(default_factory=dict)
    statements: list = field(default_factory=list)

    @staticmethod
    def of(seed):
        program = Program(random := Random(seed))
        program.sizes = random.choice(["m1", "mn1", "mn1", "mnp1"])
        for number in range(random.randint(1, 5)):
            name = random.choice([*program.shapes]) if program.shapes and random.random() < 0.4 else f"t{number}"
            shape = program.shapes.get(name) or "".join(random.choices(program.sizes, k=2))
            program.statements.append((name, program.term(shape, random.randint(1, 3))))
            program.shapes[name] = shape
        assigned = list(dict.fromkeys(name for name, _ in program.statements))
        program.results = [each for each in assigned if each == name or random.random() < 0.5]
        for each in program.results:
            program.operands.setdefault(each, program.operand(program.shapes[each]))
        return program

    def text(self, name):
        lines = [f"function [{', '.join(self.results)}] = {name}({', '.join(self.inputs)})"]
        return "\n".join([*lines, *(f"{name} = {term.text};" for name, term in self.statements), "end", ""])

    @property
    def types(self):
        return {name: operand.type for name, operand in self.operands.items()}

    @property
    def is_plain(self):
        """No result is cut down to a triangle, which MATLAB knows nothing of."""
        return all(self.operands[name].format == "general" for name in self.results)

    def data(self, lengths, seed=0):
        """What a format does not store is NaN, so that reading it shows."""
        sizes, random, found = {**dict(zip("mnp", lengths, strict=True)), "1": 1}, np.random.default_rng(seed), {}
        for name in self.inputs:
            array = random.uniform(-1, 1, [sizes[size] for size in self.operands[name].shape])
            found[name] = np.where(self.is_stored(name, array), array, np.nan)
        return found

    def is_stored(self, name, array):
        return FORMATS[self.operands[name].format][1](np.ones(array.shape)) == 1

    def meaning(self, name, array):
        return FORMATS[self.operands[name].format][0](array)

    def answers(self, data):
        values = {name: self.meaning(name, array) for name, array in data.items()}
        for name, term in self.statements:
            values[name] = term.value(values)
        untouched = {name: data.get(name, 0) for name in self.results}
        return [np.where(self.is_stored(name, values[name]), values[name], untouched[name]) for name in self.results]

    def operand(self, shape):
        is_shaped = shape[0] == shape[1] != "1" and self.random.random() < 0.4
        format = self.random.choice([*FORMATS]) if is_shaped else "general"
        return Operand(shape, self.random.choice(["row", "column"]), format)

    def leaf(self, shape):
        known = [name for name, own in self.shapes.items() if own == shape]
        if known and self.random.random() < 0.8:
            name = self.random.choice(known)
        else:
            self.inputs.append(name := f"x{len(self.inputs)}")
            self.operands[name], self.shapes[name] = self.operand(shape), shape
        return Term(name, lambda values: values[name])

    def term(self, shape, depth):
        if not depth:
            return self.leaf(shape) if self.random.random() < 0.8 else self.applied("{}'", np.transpose, 1, shape[::-1])
        (rows, columns), random = shape, self.random
        inner, long = random.choice(self.sizes), random.choice(self.sizes[:-1])
        function, pair = random.choice([*_EACH]), random.choice([*_PAIRS])
        product = ("{} * {}", np.matmul, rows + inner, inner + columns)
        ways = [
            *[product] * 4,
            *[(pair, _PAIRS[pair], shape, shape)] * 3,
            (function + "({})", _EACH[function], shape),
            ("{}'", np.transpose, shape[::-1]),
            ("{} * {}", np.multiply, "11", shape),
            ("{} / (2 + {} ^ 2)", lambda a, s: a / (2 + s**2), shape, "11"),
        ]
        if rows == "1":
            ways.append(("sum({}, 1)", lambda a: a.sum(0, keepdims=True), long + columns))
        if columns == "1":
            ways.append(("sum({}, 2)", lambda a: a.sum(1, keepdims=True), rows + long))
        if shape == "11":
            ways.append(("norm({}, 'fro')", lambda a: np.linalg.norm(a, keepdims=True), long + inner))
            ways.append(("trace({})", lambda a: np.full((1, 1), np.trace(a)), long * 2))
        elif rows == columns:
            ways.append(("diag({})", lambda a: np.diag(a[:, 0]), rows + "1"))
        elif columns == "1":
            ways.append(("diag({})", lambda a: np.diag(a)[:, None], rows * 2))
        text, meaning, *shapes = random.choice([way for way in ways if "1" not in shape or way[0][:3] != "tri"])
        return self.applied(text, meaning, depth, *shapes)

    def applied(self, text, meaning, depth, *shapes):
        parts = [self.term(shape, self.random.randint(max(depth - 2, 0), depth - 1)) for shape in shapes]
        wrapped = [part if part.text.isalnum() else replace(part, text=f"({part.text})") for part in parts]
        return Term(text.format(*(p.text for p in wrapped)), lambda values: meaning(*(p.value(values) for p in parts)))


def assert_agrees(function, program, lengths, tolerance=1e-11):
    data = program.data(lengths)
    found, wanted = function(*data.values()), program.answers(data)
    for name, ours, theirs in zip(program.results, found if len(wanted) > 1 else [found], wanted, strict=True):
        margin = tolerance * max(1, np.nanmax(np.abs(theirs), initial=0))
        context = f"{name} at {lengths} in\n{program.text(function.__name__)}{program.types}"
        np.testing.assert_allclose(np.reshape(ours, theirs.shape), theirs, 0, margin, err_msg=context)
