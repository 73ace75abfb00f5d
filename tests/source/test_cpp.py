"""C++ is read, rewritten, compiled without warnings and run. The counts say which calls got the variant."""

import pytest
from support.cpp import PRELUDE, CppProgram
from support.programs import need

from loopwright.ir.errors import LoopwrightError
from loopwright.ir.expr import Const
from loopwright.ir.walk import find

NEST = "for (int j = 0; j < n; j++) for (int i = 0; i < n; i++)"


def marked(text):
    """`@name` at the start of a line is a marker, and NEST walks a square by columns."""
    lines = (f"#pragma loopwright loop={line[1:]}" if line.startswith("@") else line for line in text.splitlines())
    return "\n".join(lines).replace("NEST", NEST) + "\n"


OBJECTS = marked(
    PRELUDE
    + """
#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <complex>
#include <limits>
#include <memory>
#include <stdexcept>
#include <vector>
namespace sizes { constexpr int PITCH = 24; enum Step { ONE = 1 }; static double bias = 0.25; }
struct Shape { int rows() const { return rows_; } protected: explicit Shape(int n) : rows_(n) {} private: int rows_; };
class Matrix : public Shape {
    std::vector<double> data_;
    int cols_;
    static constexpr int MARGIN = 1;
public:
    explicit Matrix(int n) : Shape(n), data_(n * n + MARGIN), cols_(n) { fill(data_, n + made++); }
    double &operator()(int i, int j) { assert(i < rows()); return data_[i * cols_ + j + MARGIN]; }
    double operator()(int i, int j) const { return data_[i * cols_ + j + MARGIN]; }
    double checked(int i, int j = 2) const { if (i >= rows()) throw std::range_error("i"); return (*this)(i, j); }
    void print() const { show(data_); }
    void mirror(const Matrix &other) {
        const int n = rows();
@member
        NEST (*this)(i, j) += other(j, i) * this->cols_ + sizes::bias;
    }
    static int made;
};
int Matrix::made = 0;
void product(Matrix &c, const Matrix &a, const Matrix &b) {
@product
    for (int i = 0; i < c.rows(); i++)
        for (int j = 0; j < c.rows(); j++)
            for (int k = 0; k < a.rows(); k++) c(i, j) += a(i, k) * b(k, j);
}
void throwing(Matrix *c, const Matrix &a, int n) {
@throwing
    NEST (*c)(i, j) -= a.checked(i) + a.checked(i, 0);
}
void scale(std::vector<double> &v, int n, const double &by) {
    using namespace sizes;
@reference
    NEST v[i * PITCH + j] = v[i * PITCH + j] / 3 + by * +ONE;
}
void bounded(std::vector<int> &v, const int &n) {
@bound
    NEST v[i * sizes::PITCH + j] = 5;
}
void checked(std::vector<double> &v, int n) {
@at
    NEST v.at(i * sizes::PITCH + j) += j;
}
using Rows = std::vector<std::vector<double>>;
void nested(Rows &out, const Rows &in) {
@nested
    for (std::size_t j = 0; j < out[0].size(); ++j)
        for (std::size_t i = 0; i < in.size(); ++i)
            for (std::size_t k = 0; k < in[i].size(); ++k) out[i][j] += in[i][k] / (j + 1.0);
}
using Tile = std::array<std::array<float, 12>, 12>;
void tiles(Tile &t, const std::unique_ptr<float[]> &w, const std::vector<double> &v) {
    const int n = static_cast<int>(t.size());
@array
    NEST { auto &cell = t[i][j]; cell += std::sqrt(w[j]) + float(std::abs(v[i])) + std::floor(i); }
@range
    for (const auto x : v)
        for (auto &row : t)
            for (float &cell : row) cell = cell / 2 + static_cast<float>(x);
}
void iterate(std::vector<double> &v, const std::vector<double> &w, int n) {
@iterator
    for (int j = 0; j < n; j++)
        for (auto it = v.begin(); it != v.end(); ++it) *it = *it / 2 + w[j];
}
void extremes(std::vector<double> &out, const std::vector<double> &odd, int n) {
@extremes
    NEST {
        bool low = i % 2;
        out[i * n + j] = low ? std::min(odd[i], odd[j]) : std::max(odd[i], odd[j]);
        out[n * n + i * n + j] = std::max({odd[i], odd[j], -std::numeric_limits<double>::infinity()});
    }
}
using Complex = std::complex<double>;
void waves(std::vector<Complex> &z, const std::vector<Complex> &w, int n) {
@complex
    NEST {
        Complex turn(0.5, i), sum;
        sum += turn * std::conj(w[j]) / 3.0;
        z[i * n + j] = z[i * n + j] * w[i] - sum + std::abs(w[i]) * w[j].real();
    }
}
struct Point { double x, y; Point operator+(const Point &o) const { return {x - o.y, y * 0.5 + o.x}; } };
void points(std::vector<Point> &p, const Point *q, int n) {
@operator
    NEST p[i * n + j] = p[i * n + j] + q[j];
}
void lambdas(std::vector<double> &v, int size) {
    double by = 3;
    auto at = [](int i, int j) { return i * sizes::PITCH + j; };
    auto work = [&v, at, by](int side) {
@lambda
        for (int j = 0; j < side; j++) for (int i = 0; i < side; i++) v[at(i, j)] += by * i;
    };
    by = 4;
    work(size);
    const int n = size;
    auto cell = [&v, size](int row, int column) -> double & { return v[row * size + column]; };
    auto scaled = [&](double x) { return x / by; };
@captures
    NEST cell(i, j) = scaled(cell(i, j));
}
int main() {
    Matrix a(19), b(19), c(19), small(5);
    product(c, a, b), product(c, c, b);
    a.mirror(b), a.mirror(a);
    throwing(&c, a, 19);
    try { throwing(&c, small, 19); } catch (const std::range_error &) {}
    a.print(), c.print();

    std::vector<double> v(sizes::PITCH * sizes::PITCH), w(9);
    fill(v, 1), fill(w, 2);
    scale(v, 20, 1.5), scale(v, 20, v[5 * sizes::PITCH + 7]);
    checked(v, 20);
    try { checked(v, 30); } catch (const std::out_of_range &) {}
    iterate(v, w, 9), iterate(w, w, 9), lambdas(v, 20), show(v), show(w);
    std::vector<int> counts(v.size(), 20);
    bounded(counts, 3), bounded(counts, counts[sizes::PITCH * 7 + 2]), show(counts);

    Rows in(9, w), out = in;
    nested(out, in), nested(out, out);
    in[4].resize(3), nested(out, in);
    for (const auto &row : out) show(row);

    Tile t{};
    std::unique_ptr<float[]> weights(new float[12]{1, 2, 3, 4, 5});
    tiles(t, weights, v), show(t);

    std::vector<double> odd{0.0, -0.0, NAN, 1, -1, INFINITY, -0.0, NAN, 0.0}, picked(162);
    extremes(picked, odd, 9), show(picked);

    std::vector<Complex> z(81), phases(9, Complex(1, 2));
    fill(z, 3), waves(z, phases, 9), show(z);
    std::vector<Point> p(81, Point{1, 2}), q(9, Point{3, 4});
    points(p, q.data(), 9), points(p, p.data(), 9), show(p);
}
"""
)

TEMPLATES = marked(
    PRELUDE
    + """
#include <vector>
struct Digest { unsigned long state; void operator+=(unsigned x) { std::fflush(stdout); state = state * 31 + x; } };
template <class Total, int PITCH> Total sum(const std::vector<unsigned> &a, int n) {
    Total total{};
@sum
    NEST total += a[i * PITCH + j];
    return total;
}
struct Half { static double of(double x) { return x / 2; } };
struct Twice { static double of(double x) { return x * 2; } };
template <class Rule> void apply(double a[][20], int n) {
@policy
    NEST a[i][j] = Rule::of(a[i][j]);
}
template <class T> class Grid {
    std::vector<T> cells_;
    int n;
public:
    explicit Grid(int side) : cells_(side * side), n(side) { fill(cells_, 5); }
    T &operator()(int i, int j) { return cells_[i * n + j]; }
    template <class U> void add(U step);
    void print() const { show(cells_); }
};
template <class E> template <class Step> void Grid<E>::add(Step step) {
@method
    NEST { E old = (*this)(i, j); (*this)(i, j) = old / 3 + step; }
}
int main() {
    std::vector<unsigned> a(400);
    fill(a, 1);
    std::printf("%lu %lu\\n", sum<Digest, 20>(a, 17).state, sum<unsigned long, 20>(a, 17));
    double square[20][20] = {{1, 2}, {3, 4}};
    apply<Half>(square, 17), apply<Twice>(square, 9), show(square);
    Grid<double> grid(17);
    grid.add(0.5), grid.print();
    // later
}
"""
)
LATER = """
    std::printf("%lu %a\\n", sum<unsigned long, 19>(a, 17), sum<float, 20>(a, 17));
    Grid<int> whole(17);
    whole.add(2), whole.print(), grid.add(1), grid.print();
"""


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    return CppProgram(tmp_path_factory.mktemp("objects"), OBJECTS, ["-std=c++11"])


def test_objects_and_the_library(objects):
    assert {name: objects.reasons(name) for name in objects.plans} == dict.fromkeys(objects.plans, "")
    runs = objects.agrees(objects.rewritten(), "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
    assert runs == dict.fromkeys(objects.plans, 1)
    assert len(runs) == OBJECTS.count("#pragma loopwright")


def test_clang_compiles_them_as_a_later_standard(objects):
    objects.compile(objects.rewritten(seed=1), "-std=c++20", "-fopenmp", "-fsyntax-only", compiler=need("clang++"))


def test_a_product_through_private_members_gets_register_blocks(objects):
    assert "registers(" in objects.rewritten().partition("void product")[2].partition("void throwing")[0]


def test_a_variant_runs_only_in_the_instantiation_that_it_was_proved_for(tmp_path):
    program = CppProgram(tmp_path, TEMPLATES, ["-std=c++11"])
    original, rewritten = (text.replace("// later", LATER) for text in (TEMPLATES, program.rewritten()))
    assert program.agrees(rewritten, original=original) == {"sum": 1, "policy": 1, "method": 1}
    program.compile(rewritten, "-std=c++17", "-fsyntax-only", compiler=need("clang++"))


def test_cpp20_and_threads(tmp_path):
    text = """
#include <span>
#include <vector>
void smooth(std::span<double> out, std::span<const double> in, int n) {
@span
#pragma omp parallel for
    NEST if (int at = i * n + j; at > 0) out[at] += in[at - 1];
}
void twice(auto &v, int n) {
@abbreviated
    NEST v[i * n + j] *= 2;
}
template <bool ADD> void either(std::vector<double> &v, int n) {
    if constexpr (ADD) {
@discarded
        for (int j = 0; j < n; j++) for (auto it = v.begin(); it < v.end(); it += 2) *it += int(ADD) + j;
    }
}
int main() {
    std::vector<double> a(400), b(400);
    std::vector<float> c(400);
    fill(a, 1), fill(b, 2), fill(c, 3);
    auto shift = [&](auto by, int n) {
@generic
        NEST a[i * n + j] += by / 2;
    };
    smooth(a, b, 20), twice(a, 20), twice(c, 20), shift(3, 20), shift(3.0, 20);
    either<false>(a, 5), either<true>(a, 5), show(a), show(c);
}
"""
    program = CppProgram(tmp_path, marked(PRELUDE + text), ["-std=c++20", "-fopenmp"])
    assert program.agrees(program.rewritten()) == {"span": 3, "abbreviated": 1, "generic": 1, "discarded": 1}


def test_literals_local_classes_and_compile_time_choices(tmp_path):
    text = """
#include <array>
#include <complex>
#include <memory>
#include <numbers>
#include <vector>
using namespace std::complex_literals;
using Values = std::vector<double>;
constexpr double operator""_km(long double x) { return x * 1000; }
constexpr int operator""_k(unsigned long long x) { return x * 1000; }
#define MANY 2_k
struct Cursor { int at; int operator++(int) { return at++; } };
void literals(Values &a, int n) {
@literals
    NEST a[i * n + j] += 1.5_km + MANY + std::imag(0.1i) * std::numbers::pi_v<float>;
}
void objects(const std::unique_ptr<Values> &a, int n) {
@objects
    NEST {
        Cursor c{j};
        c++;
        std::array<double, 3> t{1, 2};
        (*a)[i * n + j] += t[1] + t[2] + c.at + std::ssize(*a) + a->size();
    }
}
template <bool ADD> void chosen(Values &a, int n) {
@chosen
    NEST if constexpr (ADD) a[i * n + j] += ADD;
}
void hidden(Values &a, auto x, int n) {
    using T = decltype(x);
    for (int x : {3})
@hidden
        NEST a[i * n + j] += T(x) / 2;
}
template <class T> void inside(Values &values) {
    struct Local { static void run(Values &a, int n) {
@inside
        NEST a[i * n + j] += T(3) / 2;
    } };
    Local::run(values, 20);
}
template <bool ADD> void otherwise(Values &a, int n) {
@otherwise
    NEST if constexpr (ADD) a[i * n + j] += 2; else a[i * n + j] *= 3;
}
int main() {
    auto owned = std::make_unique<Values>(400);
    Values &values = *owned;
    fill(values, 1);
    struct { int n; void run(Values &a) {
@local
        NEST a[i * n + j] -= i;
    } } local{20};
    auto halve = [&]<class T>(auto n) {
@lambda
        NEST values[i * n + j] += T(3) / 2;
    };
    literals(values, 20), objects(owned, 20), chosen<false>(values, 20), chosen<true>(values, 20);
    hidden(values, 1, 20), hidden(values, 1.0, 20), inside<int>(values), otherwise<true>(values, 20);
    local.run(values), halve.operator()<int>(20), halve.operator()<double>(20), show(values);
}
"""
    program = CppProgram(tmp_path, marked(PRELUDE + text), ["-std=c++20"])
    once = ("literals", "objects", "chosen", "otherwise", "local", "lambda")
    assert program.agrees(program.rewritten(), "-Wno-shadow") == dict.fromkeys(once, 1)
    assert "declared again" in program.reasons("hidden")
    assert "local class of a template" in program.reasons("inside")
    assert "needs: the types are what they were" in program.rewritten()


def test_a_constant_keeps_the_sign_of_its_zero(tmp_path):
    text = """
template <class T> constexpr T below = -0.0;
static double up[400], down[400], one[400];
void signs(int n) {
@signs
    NEST up[i * n + j] = one[i] * 0.0, down[i * n + j] = one[i] * below<double>;
}
int main() { for (double &x : one) x = 1; signs(20); std::printf("%g %g\\n", up[7], down[7]); }
"""
    program = CppProgram(tmp_path, marked(PRELUDE + text))
    zeros = {each for each in find(program.plans["signs"].nests[0].model.statements[-1].body, Const) if not each.value}
    assert "-0.0" not in {repr(each.value) for each in zeros}
    assert program.agrees(program.rewritten()) == {"signs": 1}


def test_another_layout_gets_the_original(tmp_path):
    text = """
#ifndef SPARE
#define SPARE 1
#endif
constexpr int BEFORE = SPARE;
class Box {
    int before[BEFORE] = {}, step = 3, after[3 - BEFORE] = {};
#ifdef COUNTED
    int count = 0;
#endif
public:
    int get() const { return step + before[0] * after[0]; }
};
static int a[400];
void add(const Box &box, int n) {
@add
    NEST a[i * n + j] += box.get();
}
int main() { add(Box(), 20), show(a); }
"""
    program = CppProgram(tmp_path, marked(PRELUDE + text))
    rewritten = program.rewritten()
    assert program.agrees(rewritten) == {"add": 1}
    assert not program.agrees(rewritten, "-DSPARE=2")
    assert not program.agrees(rewritten, "-DCOUNTED")


def test_other_template_arguments_and_overloads_get_the_original(tmp_path):
    uses = {"member": "Twice<SIZE>::value", "argument": "plus<size>(i)", "default": "plus(i)", "overload": "one(0.5)"}
    uses |= {"alias": "Real(3) / 2", "special": "two(0.5)"}
    loops = "\n".join(f"@{name}\nNEST a[i * n + j] += {use};" for name, use in uses.items())
    text = f"""
#include <type_traits>
#ifndef SIZE
#define SIZE 3
#endif
constexpr int size = SIZE;
template <int I> struct Twice {{ static constexpr int value = 2 * I; }};
template <int I = SIZE> int plus(int k) {{ return k + I; }}
using Real = std::conditional<(SIZE > 3), float, int>::type;
inline int one(int) {{ return 1; }}
template <class T> int two(T) {{ return 2; }}
#ifdef MORE
inline int one(double) {{ return 5; }}
template <> int two<double>(double) {{ return 7; }}
#endif
double a[400];
void kernel(int n) {{
{loops}
}}
int main() {{ fill(a, 1), kernel(20), show(a); }}
"""
    program = CppProgram(tmp_path, marked(PRELUDE + text))
    assert program.agrees(program.rewritten()) == dict.fromkeys(uses, 1)
    assert program.agrees(program.rewritten(), "-DSIZE=4", "-DMORE") == {}


def test_a_header_can_be_rewritten_and_included_twice(tmp_path):
    header = "#ifndef K_H\n#define K_H\n#include <cstdio>\nnamespace k { inline void up(int *a, const int &n) {\n@up\n"
    program = CppProgram(tmp_path, marked(header + "NEST a[i * n + j] += j;\n} }\n#endif"), name="k.h")
    main = PRELUDE + "static int a[400];\nint main() { k::up(a, 20), show(a); }\n"
    assert program.agrees(2 * program.rewritten() + main, original=program.source.text + main) == {"up": 1}
    user = CppProgram(tmp_path, '#include "k.h"\n')
    assert "k.h:5:1: markers in a header count only where" in user.source.notes[0]


REFUSED = {
    "virtual": ("NEST a[i] += shape.area();", "is virtual"),
    "bits": ("NEST bits[i] = a[j] > 0;", "share their bytes"),
    "destructor": ("NEST { Guard guard; a[i] += j; }", "counts as a call"),
    "constructor": ("NEST a[i] += Made(j).x;", "is constructed here"),
    "unseen": ("NEST a[i] += shape * 2.0;", "'operator*' may do anything"),
    "growing": ("NEST a.push_back(i);", "'std::vector::push_back' is not modelled"),
    "chosen": ("NEST { const double &x = std::max(a[i], a[j]); a[i] = 1; a[j] += x; }", "chosen at run time"),
    "punned": ("NEST reinterpret_cast<long &>(a[i]) += 1;", "cast to a reference"),
    "sequenced": ("for (int i = 0; i < n;) a[i] = i++;", "order"),
    "caught": ("NEST try { a.at(i) = 1; } catch (...) { a[0] = j; }", "exception may be caught"),
    "captured": ("NEST a[i] += copy();", "has its own copy of 'm'"),
    "after_brackets": ("NEST a[i] += late();", "has its own copy of 'm'"),
    "copied": ("NEST a[i] += (Sum(total) += 1).x;", "a temporary"),
    "first_call": ("NEST a[i] += first(j);", "keeps the static variable"),
    "listed": ("for (int x : {1, 2}) a[x] += 1;", "not modelled"),
}


def test_calls_are_never_taken_for_arithmetic(tmp_path):
    loops = "\n".join(f"@{name}\n{loop}" for name, (loop, _) in REFUSED.items())
    text = f"""
#include <algorithm>
#include <vector>
struct Shape {{ virtual double area() const {{ return 1; }} }};
double operator*(const Shape &, double);
struct Sum {{ double x; Sum &operator+=(double y) {{ x += y; return *this; }} }};
inline int first(int x) {{ static const int seen = x; return seen; }}
struct Guard {{ ~Guard(); }};
struct Made {{ Made(int); double x; }};
void f(std::vector<double> &a, std::vector<bool> &bits, const Shape &shape, int n) {{
int m = n;
auto copy = [m] {{ return m; }};
auto late = [&, unused = a[0], m] {{ return m; }};
m++;
Sum total = {{0}};
{loops}
}}
constexpr int folded(int n) {{ int s = 0;
@folded
NEST s += i; return s; }}
template <class T> void unused(T *a, int n) {{
@unused
NEST a[i] += j; }}
"""
    program = CppProgram(tmp_path, marked(text))
    wanted = {name: reason for name, (_, reason) in REFUSED.items()} | {"folded": "constexpr", "unused": "instantiate"}
    assert {name: program.reasons(name) for name, reason in wanted.items() if reason not in program.reasons(name)} == {}
    assert not any(each.excerpts for each in program.plans.values())


def test_loops_outside_function_bodies_are_reported(tmp_path):
    program = CppProgram(tmp_path, "auto up = [](int *p) { for (int i = 0; i < 9; i++) p[i]++; };\n")
    assert "outside any function" in program.reasons("up")


def test_old_standards_are_refused(tmp_path):
    with pytest.raises(LoopwrightError, match="C\\+\\+11 or later"):
        CppProgram(tmp_path, "", ["-std=c++98"])
