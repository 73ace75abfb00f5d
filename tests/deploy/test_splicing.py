import subprocess

import pytest

from loopwright.deploy import Edit, splice
from loopwright.deploy.tokens import BOM


def edit(text, old, code):
    return Edit(text.index(old), text.index(old) + len(old), code)


def output(text, folder, *flags):
    (folder / "a.c").write_bytes(text.encode("latin-1"))
    subprocess.run(["gcc", "-Wall", "-Werror", *flags, "a.c"], cwd=folder, check=True)
    return subprocess.run([folder / "a.out"], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_edits_and_helpers_change(newline):
    text = (BOM + "/* caf\xe9 */\n// b\nint f() {\n\tA; B;\n}").replace("\n", newline)
    spliced = splice(text, [edit(text, "B;", "b;"), edit(text, "A;", "{\n a;\r\n}")], ["int h;", "int g;\n", "int h;"])
    expected = BOM + "/* caf\xe9 */\n// b\nint h;\n\nint g;\n\nint f() {\n\t{\n a;\n} b;\n}"
    assert spliced == expected.replace("\n", newline)


def test_nothing_to_do_changes_nothing():
    assert splice("int a = __LINE__;", []) == "int a = __LINE__;"


def test_directives_and_comments_get_their_own_lines():
    text = "/* c */ int f() { A; B; }"
    edits = [edit(text, "A;", "#if 1\na;\n#endif"), edit(text, "B;", "b; // c")]
    expected = "/* c */ \n#define H\n\nint f() { \n#if 1\na;\n#endif\n b; // c\n }"
    assert splice(text, edits, ["#define H"]) == expected


def test_an_assertion_keeps_its_line_where_lines_are_renumbered():
    text = "int f(int x) {\n    assert(x);\n    return __LINE__;\n}\n"
    assert "#line 2\nassert(x);" in splice(text, [edit(text, "assert(x);", "x++;\nassert(x);")])


def test_overlapping_edits_are_rejected():
    with pytest.raises(ValueError, match="overlap"):
        splice("abcd", [Edit(0, 2, ""), Edit(1, 3, "")])


@pytest.mark.parametrize("flags", [(), ("-DFIRST",)])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_line_numbers_keep_their_values(tmp_path, flags, newline):
    text = """#include <stdio.h>
#define SHOW() printf("%d ", __LINE__)
int main(void) {
    int x = 0; SHOW();
#ifdef FIRST
    x += 1; SHOW();
#else
    SHOW();
#endif
    SHOW();
#line 500
    { x += 2;
      SHOW();
    }
    SHOW();
    return x < 0;
}
""".replace("\n", newline)
    block = f"{{ x += 2;{newline}      SHOW();{newline}    }}"
    edits = [edit(text, "x += 1;", "{\nx++;\n}"), edit(text, block, "{\nx++;\nx++;\n\n  SHOW();\n}")]
    spliced = splice(text, edits, ["#define H 1\n#define G 2"])
    assert "x += " not in spliced
    assert output(spliced, tmp_path, *flags) == output(text, tmp_path, *flags)
