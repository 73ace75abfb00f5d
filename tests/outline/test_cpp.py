import re

import pytest
from support.outlined import outlined, reasons, same_when_outlined
from support.programs import need

COMPILERS = pytest.mark.parametrize("compiler", ["g++", "clang++"])

GRID = r"""
#pragma once
#include <cstdio>
namespace mesh {
struct Noisy { Noisy() { std::puts("made"); } ~Noisy() { std::puts("gone"); } };
static Noisy in_header;
class Grid {
    struct Cell { double value; };
    Cell cells[4] = {{1}, {2}, {3}, {4}};
    static int sweeps;
    double &at(int i) { return cells[i].value; }
    double at(int i) const { return -cells[i].value; }
public:
    double relax(int n);
    double total() const;
    const double &find(double x) const;
    friend double dot(const Grid &a, const Grid &b);
};
}
"""

CLASSES = r"""
#include "grid.h"
namespace {
struct Weights { double of[2]; };
Weights weights = {{0.5, 0.25}};
int ticket() { static int n; return ++n; }
}
namespace mesh {
static Noisy in_file;
static int count(0);
constexpr int SIZE = 4;
int Grid::sweeps = 0;
double scaled(double x) { return 3 * x; }

double Grid::relax(int n)
{
    const int half = SIZE / 2;
    Cell spare{1}, &also = spare;
    double change = 0;
#pragma loopwright loop=member
    for (int i = 1; i < n; i++) {
        double both[half] = {at(i - 1), this->at(i)};
        change += at(i) = scaled(both[0]) * weights.of[0] + both[1] + ticket() + ++sweeps + ++count + also.value++;
    }
    return change + spare.value + sweeps + count;
}

double Grid::total() const
{
    double sum = 0;
    int i = 0;
    try {
#pragma loopwright loop=throws
        for (i = 0; i < SIZE; i++)
            if ((sum += at(i)) < -20) throw i;
    } catch (int) {
        sum *= i;
    }
    return sum;
}

const double &Grid::find(double x) const
{
#pragma loopwright loop=reference
    for (const Cell &cell : cells)
        if (cell.value > x) return cell.value;
    return cells[0].value;
}

double dot(const Grid &a, const Grid &b)
{
    struct Pair { double x, y; } pair = {0, 1};
#pragma loopwright loop=friend
    for (int i = 0; i < SIZE; i++)
        pair.x += a.cells[i].value * b.cells[i].value * pair.y;
    return pair.x;
}
}

namespace {
class Counter {
    long total = 0;
public:
    long add(int n) {
#pragma loopwright loop=inside
        while (n) total += n--;
        return total;
    }
};
}

int main()
{
    mesh::Grid grid;
    weights.of[0] = 2;
    std::printf("%g\n", grid.relax(4));
    std::printf("%g %g %d %ld", grid.total(), dot(grid, grid), ticket(), Counter().add(4));
    std::printf(" %g %d\n", grid.find(2), &grid.find(2) == &grid.find(3));
}
"""


@COMPILERS
def test_members_friends_and_private_names_still_resolve(tmp_path, compiler):
    (tmp_path / "grid.h").write_text(GRID)
    files = same_when_outlined(tmp_path, "a.cpp", CLASSES, compiler=need(compiler))
    assert 'extern "C" void outlined_a_member(' in files["member"]
    assert "inline double scaled" in files["member"] and "scaled" not in files["throws"]


GENERIC = r"""
#include <cstdio>

int kind(float &) { return 1; }
int kind(const float &) { return 2; }
struct Holder { float x; };

template <class T, int Step = 1> T sum(const T *a, int n)
{
    using Wide = decltype(T() + 1L);
    Wide total = 0;
#pragma loopwright loop=function
    for (int i = 0; i < n; i += Step) {
        if (a[i] < 0) return T(total);
        total += Wide(a[i]);
    }
    return T(-total);
}

template <class T> class Stack {
    T items[3] = {1, 2, 3};
public:
    T scaled(T by) {
#pragma loopwright loop=method
        for (T &item : items) item *= by;
        return items[2];
    }
    T top(int n) const;
};

template <class T> T Stack<T>::top(int n) const
{
    T best = 0;
#pragma loopwright loop=outside
    for (int i = 0; i < n; i++) best = items[i] > best ? items[i] : best;
    return best;
}

int main()
{
    int whole[] = {1, 2, 3, -1}, calls = 0, seen = 0;
    double real[] = {0.5, 1.5};
    Holder holder{1};
    struct Loud { ~Loud() { std::puts("gone"); } };
    auto note = [&](int x) { calls += x; };
    auto [x] = holder;
#pragma loopwright loop=closure
    for (int i = 0; i < 2; i++) {
        Loud loud;
        note(i + 1);
        seen += calls + int(x++);
    }
    auto inner = [holder, &seen](int n) {
        int own = 1;
#pragma loopwright loop=lambda
        while (n--) {
            own *= 2;
            if ((seen += kind(holder.x)) > 100) return -1;
        }
        return own;
    };
    auto generic = [](auto value) {
#pragma loopwright loop=generic
        for (int i = 0; i < 3; i++) value += value;
        return value;
    };
    Stack<short> stack;
    std::printf("%d %d %g %d %g\n", sum(whole, 4), sum<int, 2>(whole, 4), sum(real, 2), inner(3), generic(x));
    std::printf("%d %g", stack.scaled(2), Stack<double>().scaled(0.5));
    std::printf(" %d %d %d\n", stack.top(2), calls, seen);
}
"""


@COMPILERS
def test_templates_and_lambdas(tmp_path, compiler):
    same_when_outlined(tmp_path, "a.cpp", GENERIC, ["-std=c++17"], need(compiler))


def test_only_templates_lack_a_symbol(tmp_path):
    done = outlined(tmp_path, "a.cpp", GENERIC, ["-std=c++17"])
    assert [function.region for function in done.functions if function.symbol] == ["lambda"]


IMMOVABLE = r"""
namespace { struct Oops {}; }
struct Guard { ~Guard(); };
template <class T> static T next() { static T n; return ++n; }

constexpr int sum(int n) {
#pragma loopwright loop=constexpr
    for (int i = n - 1; i > 0; i--) n += i;
    return n;
}

Guard f(int n, Guard given)
{
#pragma loopwright block=lifetime
    Guard guard;
#pragma loopwright endblock
#pragma loopwright loop=thrown
    while (n--) throw Oops();
#pragma loopwright loop=state
    while (next<int>() < n) {}
#pragma loopwright loop=result
    while (n--) return given;
#pragma loopwright loop=decltype
    while (n--) { decltype(given) copy = given; }
    return given;
}
"""


def test_what_would_change_its_meaning_is_refused(tmp_path):
    found = reasons(tmp_path, "a.cpp", IMMOVABLE)
    expected = {
        "constexpr": "is constexpr",
        "lifetime": "lives on after",
        "thrown": "thrown or tested",
        "state": "static in 'next'",
        "result": "returns a 'Guard'",
        "decltype": "become a reference",
    }
    assert {name: words for name, words in expected.items() if words in found[name]} == expected


LATE = r"""
#include <cstdio>
class Solver { int n = 8; public: long run(); };
typedef long Count;
struct Later { Count by; };
#define LENGTH 3
int kind(int &) { return 1; }
int kind(const int &) { return 2; }

long Solver::run()
{
    Count step = 2, sum = 0, parts[LENGTH] = {1, 2, 3};
    Later later{5};
    int copied = 0;
#pragma omp parallel num_threads(3)
    {
#pragma loopwright loop=orphan
#pragma omp for firstprivate(step) reduction(+ : sum)
        for (int i = 0; i < n; i++) sum += step * later.by + parts[i % LENGTH];
    }
#pragma loopwright loop=serial
    for (int i = 0; i < n; i++) sum += step;
    [copied, &sum] {
#pragma loopwright block=constant
        sum += kind(copied);
#pragma loopwright endblock
    }();
    return sum;
}

int main() { std::printf("%ld\n", Solver().run()); }
"""


def test_types_that_the_class_does_not_know_and_shared_work(tmp_path):
    same_when_outlined(tmp_path, "a.cpp", LATE, ["-fopenmp"])


def test_what_a_lambda_holds_is_not_restricted(tmp_path):
    text = """int f(int *__restrict p, int *__restrict q) {
        int held[2] = {}, own[2] = {};
        auto bump = [&] { held[0]++, p[0]++; };
        #pragma loopwright loop=r
        for (int i = 0; i < 2; i++) bump(), own[i] = held[i] + p[i] + q[i];
        return own[0]; }"""
    file = outlined(tmp_path, "a.cpp", text).functions[0].file()
    assert re.findall(r"__restrict (\w+)", file) == ["q", "own_at"]


def test_a_choice_of_variables_is_written(tmp_path):
    text = r"""extern "C" int printf(const char *, ...);
    int main() {
        int a = 1, b = 2, c = 3;
        #pragma loopwright loop=r
        for (int i = 0; i < 2; i++) (i ? a : b) = i + 7, (i += 0, c)++;
        printf("%d %d %d", a, b, c); }"""
    same_when_outlined(tmp_path, "a.cpp", text)


def test_objects_keep_their_lifetime_and_identity(tmp_path):
    text = """struct Guard { int a, b; ~Guard(); };
    void keep(int &);
    int f(int n) {
        static int calls;
        #pragma loopwright block=temporary
        const Guard &guard = Guard();
        #pragma loopwright endblock
        #pragma loopwright block=binding
        auto [a, b] = Guard();
        #pragma loopwright endblock
        #pragma loopwright block=bound
        int kept = 0; keep(kept);
        #pragma loopwright endblock
        #pragma loopwright block=static
        { auto get = [=] { return calls; }; calls++; n = get(); }
        #pragma loopwright endblock
        return n; }"""
    found = reasons(tmp_path, "a.cpp", text)
    assert "copy of the static 'calls'" in found.pop("static")
    assert [name for name, reason in found.items() if "lives on" in reason] == ["temporary", "binding", "bound"]


def test_a_private_destructor_with_state_is_not_repeated(tmp_path):
    text = """namespace { struct Tick { int &seen; ~Tick() { static int count; seen = ++count; } }; }
    void f(int &n) {
        #pragma loopwright loop=r
        while (n < 3) Tick tick{n}; }"""
    assert "'count' is static" in reasons(tmp_path, "a.cpp", text)["r"]


def test_a_qualified_definition_sees_its_namespace_and_a_constant_keeps_its_address(tmp_path):
    text = r"""extern "C" int printf(const char *, ...);
    int width = 1;
    namespace mesh { int width = 2; namespace fine { int width = 3; void show(); template <class T> T add(T); } }
    namespace mesh { void fine::show() {
        const int limit = 3, *chosen = &limit;
        #pragma loopwright block=plain
        printf("%d %d", width, chosen == &limit);
        #pragma loopwright endblock
    } }
    template <class T> T mesh::fine::add(T sum) {
        #pragma loopwright loop=generic
        while (sum < 5) sum += width;
        return sum; }
    int main() { mesh::fine::show(), printf(" %d", mesh::fine::add(0)); }"""
    same_when_outlined(tmp_path, "a.cpp", text)


def test_the_copy_of_a_private_type_is_another_type(tmp_path):
    text = """namespace { struct Tag {}; enum Fault { LOST }; }
    template <class T> int next() { static int count; return ++count; }
    template <class T> struct Pool { static int count; };
    template <class T> int through() { return next<T>(); }
    void f(int n) {
        #pragma loopwright loop=indirect
        while (n) n = through<Tag>();
        #pragma loopwright loop=thrown
        while (n) throw LOST;
        #pragma loopwright loop=function
        while (n) n = next<Tag>();
        #pragma loopwright loop=member
        while (n) n = Pool<Tag>::count; }"""
    assert all("private to this file" in reason for reason in reasons(tmp_path, "a.cpp", text).values())


@pytest.mark.parametrize("captures", ["[n = lengths[0], gauge]", "BY_COPY"])
def test_a_lambdas_copy_stays_constant(tmp_path, captures):
    text = r"""extern "C" int printf(const char *, ...);
    #define BY_COPY [=, n = lengths[0]]
    struct Gauge { int read() { return 1; } int read() const { return 2; } };
    int main() {
        int lengths[] = {3};
        Gauge gauge;
        auto total = CAPTURES {
            int sum = 0, count = n;
            #pragma loopwright loop=r
            for (int i = 0; i < count; i++) sum += gauge.read();
            return sum; };
        printf("%d", total()); }"""
    same_when_outlined(tmp_path, "a.cpp", text.replace("CAPTURES", captures))


def test_a_lambda_that_lists_its_references_cannot_reach_a_static(tmp_path):
    text = """void f(int n) {
        static int calls;
        #pragma loopwright loop=r
        while (n) [&n] { n--, calls++; }(); }"""
    assert "the static 'calls'" in reasons(tmp_path, "a.cpp", text)["r"]
