"""Which edits to C++ make a variant stale."""

import pytest

from loopwright.deploy import fingerprint
from loopwright.deploy.facts import changes

REGION = "for (int i = 0; i < geo::SIDE; i++) m(i, 0) += geo::twice<Real>(v + v) * m.rows() + int(geo::Kind::FLAT);"

FILES = {
    "main.cpp": f"""#include "matrix.hpp"
namespace {{ int unrelated(int x) {{ return x + 1; }} }}
struct Other {{ int spare; }};
namespace app {{
void kernel(geo::Matrix &m, geo::Vec v) {{
    // a remark
    {REGION}
}}
}}
int main() {{ return unrelated(2); }}
""",
    "matrix.hpp": """#pragma once
#include <vector>
using Real = double;
extern "C++" { typedef int Count; }
namespace geo {
constexpr int HALF{8};
inline constexpr int SIDE = 2 * HALF, UNUSED = 3;
enum class Kind : char { ROUND, FLAT };
struct Vec { Real x; };
inline Vec operator+(Vec a, Vec b) { return {a.x + b.x}; }
template <class T, class U = std::vector<T>> T twice(Vec v) { return 2 * v.x; }
struct Base { protected: Count cols_; };
class Matrix final : public Base {
    std::vector<Real> data_;
public:
    Matrix() : data_{1} {}
    Real &operator()(int i, int j);
    int rows() const;
};
inline Real &Matrix::operator()(int i, int j) { return data_[i * cols_ + j]; }
inline int Matrix::rows() const { return 4; }
// more
}
""",
}


def changed_by(tmp_path, old, new):
    def taken(files):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        start = files["main.cpp"].index(REGION)
        return fingerprint(tmp_path / "main.cpp", files["main.cpp"], start, start + len(REGION))

    assert sum(text.count(old) for text in FILES.values()) == 1
    return changes(taken(FILES), taken({name: text.replace(old, new) for name, text in FILES.items()}))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("i * cols_ + j", "j * cols_ + i"),
        ("return 4;", "return 5;"),
        ("Real = double", "Real = float"),
        ("typedef int Count", "typedef long Count"),
        ("HALF{8}", "HALF{9}"),
        ("ROUND, FLAT", "FLAT, ROUND"),
        ("a.x + b.x", "a.x - b.x"),
        ("2 * v.x", "3 * v.x"),
        ("protected: Count", "protected: int first_; Count"),
        ("std::vector<Real> data_;", "int first_; std::vector<Real> data_;"),
        ("// more", "template <> inline double twice<double>(Vec) { return 0; }"),
        ("// more", "using namespace std;"),
        ("namespace app", "namespace geo"),
        ("geo::Vec v)", "geo::Vec &v)"),
        ("// a remark", "Real &alias = v.x;"),
    ],
)
def test_an_edit_that_matters(old, new, tmp_path):
    assert changed_by(tmp_path, old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [("x + 1", "x + 2"), ("int spare;", "long spare;"), ("// a remark", ""), ("// more", "std::vector<int> table();")],
)
def test_an_edit_that_does_not(old, new, tmp_path):
    assert changed_by(tmp_path, old, new) == []


@pytest.mark.parametrize(
    "declaration",
    [
        "typedef struct __attribute__((aligned(64))) { int y = @; } G; G x;",
        "struct alignas(64) G { int y = @; } other[2], x;",
        "constexpr int y = 1 < 2, x = @;",
        "constexpr int y = (1) ? (3) : 4, x = @;",
        "const int x __attribute__((unused)) = @;",
        "template <class T> requires requires(T t) { t[@]; } int x(T) { return 0; }",
        "template <int N, std::enable_if_t<N < 3, int> = 0> int x() { return @; }",
        "template <class T> T x(T) { return @; } namespace { int y; }",
    ],
)
def test_every_form_of_declaration_is_followed(declaration, tmp_path):
    region = "for (;;) use(x);"

    def taken(number):
        text = f"{declaration.replace('@', number)}\nvoid kernel() {{ {region} }}\n"
        return fingerprint(tmp_path / "main.cpp", text, text.index(region), text.index(region) + len(region))

    assert changes(taken("1"), taken("2"))
