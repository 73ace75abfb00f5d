"""Random nests of the classes that the rules look for, and near misses, which they must tell apart."""

from dataclasses import replace

from fuzz.description import Assign, If, Loop, Op
from fuzz.kernels import Kernel


class Typical(Kernel):
    def region(self):
        self.arrays = self.usable = [
            replace(array, margin=2, optional=False, form="DENSE" if array.form == "ROWS" else array.form)
            for array in self.arrays
        ]
        if self.chance(0.8):
            self.arrays = self.usable = [replace(array, type=self.type) for array in self.arrays]
        self.wild, self.deepest, self.is_transposed = 0.0, 3, self.chance(0.25)
        self.random.shuffle(grids := self.arrays[:3])
        self.a, self.b, self.c = grids
        self.x, self.y = self.random.sample(self.arrays[3:5], 2)
        classes = (
            *(self.triangular_product, self.elimination, self.dot_factorisation, self.closure, self.intervals),
            *(self.passes, self.stencil, self.stencil, self.in_place, self.recurrence, self.recurrence),
            *(self.branches, self.convolution, self.gathering, self.sparse_rows, self.entries),
        )
        return self.random.choice(classes)()

    @property
    def most(self):
        return 44 if self.arrays[-1].rank < 3 else 30

    def over(self, body, low="0", high="n", shape="up"):
        i, declares = self.variable("i", "int")
        return Loop(i, declares, shape, low, high, body(i))

    def cell(self, array, i, j):
        """Now and then, one subscript is off by one."""
        subscripts = [j, i] if self.is_transposed else [i, j]
        if self.chance(0.03) and not (old := subscripts[k := self.random.randrange(2)]).endswith("+ 2"):
            subscripts[k] = f"{old} + 1"
        return array.at(*subscripts)

    def times(self, x, y):
        return Op("*", self.number(x), self.number(y))

    def plus(self, x, y):
        return Op("+", self.number(x), self.number(y))

    def scaled(self, x, by):
        return Op("/", x, Op("+", by, Op("negative"))) if self.is_real else Op("xor", self.number(x), self.number(by))

    def update(self, target, x, y):
        """A sum of products, or a least sum in one of its spellings."""
        if self.is_complex or self.chance(0.6):
            return Assign(target, self.random.choice(["+=", "-="]), self.times(x, y))
        rival = Op("own type", Op("+" if self.is_real else "xor", self.number(x), self.number(y)))
        if self.chance(0.5):
            return If(Op("<", rival, target), [Assign(target, "=", rival)])
        return Assign(target, "=", Op("select", Op(self.random.choice(["<", ">="]), target, rival), target, rival))

    def in_any_order(self, ranges, body):
        """`ranges` holds the bounds of loops that do not depend on each other."""
        names = [self.variable("i", "int") for _ in ranges]
        code = body(*(name for name, _ in names))
        for (name, declares), (low, high) in self.random.sample(list(zip(names, ranges, strict=True)), len(ranges)):
            code = [Loop(name, declares, "up", low, high, code)]
        return code

    def triangle(self, i):
        return self.random.choice([("0", "m"), ("0", i), ("0", f"{i} + 1"), (i, "n"), (f"{i} + 1", "n")])

    def triangular_product(self):
        right = self.c if self.chance(0.2) else self.b

        def term(i, j, k):
            x, y = self.cell(self.a, *self.random.sample([i, k], 2)), self.cell(right, *self.random.sample([k, j], 2))
            if self.chance(0.7):
                return [self.update(self.cell(self.c, i, j), x, y)]
            d, declares = self.variable("t", self.type)
            return [Assign(d, "=", self.plus(x, y), declares), Assign(self.cell(self.c, i, j), "+=", self.times(d, d))]

        def row(i):
            def result(j):
                after = [Assign(self.cell(self.c, j, i), "=", self.cell(self.c, i, j))] * self.chance(0.2)
                return [self.over(lambda k: term(i, j, k), *self.triangle(self.random.choice([i, j]))), *after]

            return [self.over(result, *self.triangle(i))]

        return [self.over(row, shape=self.random.choice(["up", "up", "down"]))]

    def elimination(self):
        a = self.a

        def step(k):
            def scale(i):
                return [Assign(self.cell(a, i, k), "=", self.scaled(self.cell(a, i, k), self.cell(a, k, k)))]

            def trail(i, j):
                return [self.update(self.cell(a, i, j), self.cell(a, i, k), self.cell(a, k, j))]

            rest = f"{k} + 1"
            if self.chance(0.5):
                return [self.over(scale, rest), *self.in_any_order([(rest, "n")] * 2, trail)]
            return [self.over(lambda i: [*scale(i), self.over(lambda j: trail(i, j), rest)], rest)]

        return [self.over(step)]

    def dot_factorisation(self):
        """Each element is finished by a sum over those before it."""
        a, is_symmetric, factors = self.a, self.chance(0.5), self.random.choice([self.a, self.a, self.b])

        def finish(i, j, terms):
            def other(k):
                return self.cell(a, j, k) if is_symmetric else self.cell(a, k, j)

            def summed(target):
                return self.over(lambda k: [self.update(target, self.cell(factors, i, k), other(k))], "0", terms)

            result, pivot = self.cell(a, i, j), self.cell(factors, terms, terms)
            if self.chance(0.5):
                return [summed(result), *[Assign(result, "=", self.scaled(result, pivot))] * self.chance(0.7)]
            total, declares = self.variable("t", a.type)
            return [Assign(total, "=", result, declares), summed(total), Assign(result, "=", self.scaled(total, pivot))]

        def row(i):
            left, right = self.over(lambda j: finish(i, j, j), "0", i), self.over(lambda j: finish(i, j, i), i)
            solve = self.over(lambda j: finish(i, j, i), "0", "m")
            return self.random.choice([[left, right], [left, *finish(i, i, i)], [solve]])

        return [self.over(row)]

    def closure(self):
        def relax(k):
            def through(i, j):
                return [self.update(self.cell(self.a, i, j), self.cell(self.a, i, k), self.cell(self.a, k, j))]

            return self.in_any_order([("0", "n")] * 2, through)

        return [self.over(relax)]

    def intervals(self):
        a = self.a

        def split(i, j):
            def at(k):
                return [self.update(self.cell(a, i, j), self.cell(a, i, k), self.cell(a, f"{k} + 1", j))]

            inside = self.update(self.cell(a, i, j), self.cell(a, f"{i} + 1", j), self.x.at(j))
            return [*[inside] * self.chance(0.5), self.over(at, self.random.choice([i, f"{i} + 1"]), j)]

        return [self.over(lambda i: [self.over(lambda j: split(i, j), f"{i} + 1")], shape="down")]

    def passes(self):
        def one(i, j):
            x, y = self.random.sample([self.x, self.y], 2)
            at = self.cell(self.a, i, j)
            forms = [
                Assign(x.at(i), "+=", self.times(at, y.at(j))),
                Assign(x.at(j), "+=", self.times(at, y.at(i))),
                Assign(self.b.at("0", j), "+=", self.times(at, x.at(i))),
                Assign(self.c.at("1", i), "+=", self.times(at, self.b.at("1", j))),
                Assign(at, "+=", self.times(x.at(i), y.at(j))),
            ]
            return self.random.sample(forms, self.random.choice([1, 1, 2]))

        count = range(self.random.choice([1, 2, 2, 3]))
        if self.chance(0.5):
            return [loop for _ in count for loop in self.in_any_order([("0", "n"), ("0", "m")], one)]
        return [self.over(lambda i: [self.over(lambda j: one(i, j), *self.triangle(i)) for _ in count])]

    def neighbours(self, array, counters):
        def one():
            subscripts = [self.random.choice([i, f"{i} + 1", f"{i} + 2"]) for i in counters]
            return self.number(array.at(*subscripts[:: -1 if self.is_transposed else 1]))

        total = one()
        for _ in range(self.random.randint(1, 4)):
            total = Op(self.random.choice("++-"), total, one())
        return Op("*", total, Op("fraction" if self.is_real else "three"))

    def grid_sweep(self, target, source, rank):
        def point(*counters):
            inner = [f"{i} + 1" for i in counters][:: -1 if self.is_transposed else 1]
            value = source.at(*inner) if self.chance(0.15) else self.neighbours(source, counters)
            return [Assign(target.at(*inner), self.random.choice(["=", "=", "+="]), value)]

        high = self.random.choice(["n", "n", "n", "n - 1"])
        if rank == 1:
            return self.over(point, "0", high)
        shape = "down" if self.chance(0.1) else "up"
        return self.over(lambda i: [self.over(lambda j: point(i, j), "0", high)], shape=shape)

    def stencil(self):
        fields = self.random.choice([[self.x, self.y], [self.a, self.b], [self.a, self.b], [self.a, self.b, self.c]])

        def step(t):
            sweeps = [self.grid_sweep(field, fields[k - 1], field.rank) for k, field in enumerate(fields)]
            if fields[0].rank == 2 and self.chance(0.4):
                edge = self.random.choice([self.x.at(t), fields[0].at("n", "1")])
                boundary = self.over(lambda j: [Assign(fields[0].at(*self.random.sample(["0", j], 2)), "=", edge)])
                sweeps.insert(self.random.randrange(len(sweeps) + 1), boundary)
            return sweeps

        def alternating(t):
            def point(i):
                old = (self.a.at(Op("parity", t), at) for at in (i, f"{i} + 2"))
                return [Assign(self.a.at(Op("parity", f"{t} + 1"), f"{i} + 1"), "=", self.plus(*old))]

            return [self.over(point)]

        return [self.over(alternating if self.chance(0.15) else step, "0", "m")]

    def in_place(self):
        sweep = self.grid_sweep(self.a, self.a, 2)
        return [self.over(lambda _: [sweep], "0", "m") if self.chance(0.7) else sweep]

    def recurrence(self):
        a, b, scratch = self.a, self.b, self.x

        def through_arrays(i):
            def forward(j):
                at = f"{j} + 1"
                return [
                    Assign(scratch.at(at), "=", self.scaled(self.cell(b, i, at), scratch.at(j))),
                    Assign(self.cell(a, i, at), "-=", self.times(self.cell(a, i, j), scratch.at(at))),
                ]

            def backward(j):
                return [Assign(self.cell(a, i, j), "-=", self.times(scratch.at(j), self.cell(a, i, f"{j} + 1")))]

            start = [Assign(scratch.at("0"), "=", self.cell(b, i, "0"))] * self.chance(0.9)
            return [*start, self.over(forward, "0", "m"), *[self.over(backward, "0", "m", "down")] * self.chance(0.7)]

        def through_scalars(i):
            (last, one), (before, other) = (self.variable("t", self.type) for _ in range(2))

            def filtered(j):
                value = Op("+", self.times(last, self.cell(b, i, j)), self.number(before))
                result = self.cell(a, i, j)
                return [Assign(result, "=", value), Assign(before, "=", last), Assign(last, "=", result)]

            starts = [Assign(last, "=", self.y.at(i), one), Assign(before, "=", "0", other)]
            return [*starts, self.over(filtered, "0", "m", self.random.choice(["up", "down"]))]

        rows = self.over(self.random.choice([through_arrays, through_scalars]))
        return [self.over(lambda _: [rows], "0", "2") if self.chance(0.2) else rows]

    def branches(self):
        def element(counters, at):
            t, declares = self.variable("t", self.type)

            def test():
                return "flag" if self.is_complex or self.chance(0.15) else self.is_large(self.leaf(counters, [t]))

            def side():
                value = self.number(at(self.b)) if self.chance(0.3) else self.value(counters, [t], 1)
                change = Assign(self.random.choice([t, t, at(self.a)]), self.random.choice(["=", "+="]), value)
                return [If(test(), [change], side() if self.chance(0.5) else [])] if self.chance(0.3) else [change]

            branch = If(test(), side(), side() if self.chance(0.6) else [])
            return [Assign(t, "=", at(self.b), declares), branch, Assign(at(self.c), "=", t)]

        return self.in_any_order([("0", "n"), ("0", "m")], lambda i, j: element([i, j], lambda g: self.cell(g, i, j)))

    def convolution(self):
        def point(i, j):
            total, declares = self.variable("t", self.type)

            def tap(p, q):
                pixel = self.a.at(f"{i} + {p}", f"{j} + {q}")
                return [Assign(total, "+=", self.times(pixel, self.b.at(p, q)))]

            taps = self.in_any_order([("0", "inc"), ("0", self.random.choice(["inc", "3"]))], tap)
            return [Assign(total, "=", "0", declares), *taps, Assign(self.c.at(i, j), "=", total)]

        return self.in_any_order([("0", "n"), ("0", "m")], point)

    def gathering(self):
        def row(i):
            def term(k):
                far, near = Op("order", k), self.cell(self.a, i, k)
                forms = [
                    Assign(self.y.at(i), "+=", self.times(near, self.x.at(far))),
                    Assign(self.y.at(far), "+=", self.times(near, self.x.at(i))),
                    Assign(self.c.at(i, k), "+=", self.times(self.b.at(Op("order", i), k), self.x.at(far))),
                ]
                return self.random.sample(forms, self.random.choice([1, 1, 2]))

            return [self.over(term, *self.random.choice([("0", "m"), ("0", Op("order", i)), (Op("order", i), "n")]))]

        return [self.over(row)]

    def sparse_rows(self):
        """Both bounds are loaded, so about half of the rows are empty or run backwards."""
        x, y = self.x, self.y

        def row(i):
            def summed(target):
                def term(k):
                    column = self.random.choice([k, k, Op("low bits", k), Op("low bits", k), Op("order", k)])
                    gathered = self.random.choice([x] * 8 + [y]).at(column)
                    second = Assign(self.c.at(i, self.random.choice("01")), "-=", self.number(gathered))
                    return [Assign(target, "+=", self.times(self.a.at("1", k), gathered)), *[second] * self.chance(0.2)]

                return self.over(term, Op("order", i), Op("order", f"n - 1 - {i}"))

            start = self.random.choice(["0", self.b.at("0", i), y.at(f"{i} + 1")])
            if self.chance(0.5):
                return [*[Assign(y.at(i), "=", start)] * self.chance(0.6), summed(y.at(i))]
            total, declares = self.variable("t", self.type)
            return [Assign(total, "=", start, declares), summed(total), Assign(y.at(i), "=", total)]

        return [self.over(row)]

    def entries(self):
        """The index of the result repeats."""

        def entry(k):
            result = self.y.at(Op("order", f"{k} / {self.random.choice('235')}"))
            gathered = self.random.choice([self.x] * 3 + [self.y]).at(Op("order", k))
            other = Assign(self.random.choice([self.x, self.y]).at(k), "=", self.b.at("0", k))
            return [Assign(result, "+=", self.times(self.a.at("1", k), gathered)), *[other] * self.chance(0.15)]

        return [self.over(entry)]
