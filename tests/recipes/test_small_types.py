"""Loops over bytes whose values all fit 16 bits, and so get twice the lanes."""

import pytest
from support.cpp import PRELUDE, CppProgram
from support.nests import AVX2, Program

from loopwright.ir.target import Target
from loopwright.search import replay

AVX512 = Target(vector_bytes=64, vector_registers=32)
SANITIZED = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
SIZES = (1, 2, 15, 16, 31, 32, 33, 150)

NARROW = {
    "a rule of neighbours": """
        int around = (a[i - 1] & 1) + (a[i + 1] & 3);
        y[i] = around == 3 || (around == 2 && a[i]);""",
    "a clamped slope": """
        int slope = abs(3 * (a[i + 1] - a[i - 1])) / 5 + (s[i] >> 2) - ((a[i] & 15) << 3);
        if (slope < 0) slope = 0; else if (slope > 255) slope = 255;
        y[i] = slope;""",
    "a short loop, and wrapping": """
        int sum = 0;
        for (int k = -2; k <= 2; k++) sum += a[i + k];
        unsigned char low = sum;
        y[i] = low > 99 ? (signed char)sum / 3 : -sum;""",
}

WIDE = {
    "a product": "y[i] = a[i] * a[i + 1] > 33000;",
    "a sum that grows": "int sum = 0; for (int k = 0; k < 3; k++) sum += 100 * a[i + k]; y[i] = sum > 30000;",
    "one side of a branch": "int v = 1; if (s[i] > 0) v = 200 * (a[i] >> 1); y[i] = v + v > 20000;",
    "an argument": "y[i] = a[i] + 999 * n > 32000;",
}


def on_bytes(folder, body, target=AVX2):
    kernel = f"""
    static void each(int n, const unsigned char *a, const signed char *s, unsigned char *y) {{
    #pragma loopwright loop=each
        for (int i = 0; i < n; i++) {{ {body} }}
    }}"""
    calls = (f"each({n}, (unsigned char *)D[0] + 5, (signed char *)D[1], (unsigned char *)U + {9 * n});" for n in SIZES)
    return Program(folder, kernel, "".join(calls), target=target)


@pytest.mark.parametrize("name", NARROW)
@pytest.mark.parametrize("target", [AVX2, AVX512], ids=["32 bytes", "64 bytes"])
def test_values_that_fit_are_computed_in_half_words(tmp_path, name, target):
    program = on_bytes(tmp_path, NARROW[name], target)
    rewrite = replay(program.plan.space, {"i.register_blocks": False})[0]
    assert f"short_x{target.vector_bytes // 2}" in rewrite.code()
    assert program.agrees(rewrite, flags=SANITIZED if target is AVX2 else ["-O2", "-Wno-psabi"]) == len(SIZES)


@pytest.mark.parametrize("name", WIDE)
def test_values_that_might_not_fit_stay_words(tmp_path, name):
    program = on_bytes(tmp_path, WIDE[name])
    rewrite = replay(program.plan.space, {"i.across_elements": True})[0]
    assert "short_x16" not in rewrite.code()
    program.agrees(rewrite)


def test_a_fixed_truth_stays_small_in_cpp(tmp_path):
    text = """
    void each(int n, unsigned char p, const unsigned char *a, unsigned char *y) {
    #pragma loopwright loop=each
        for (int i = 0; i < n; i++) {
            int t = a[i] + a[i + 1] + (p > 100);
            y[i] = t > 255 ? p != 0 : t;
        }
    }
    int main() {
        unsigned char a[999], y[998];
        for (int k = 0; k < 999; k++) a[k] = k * 37;
        each(998, 200, a, y), show(y), each(998, 0, a, y), show(y);
    }"""
    program = CppProgram(tmp_path, PRELUDE + text)
    rewritten = program.rewritten()
    assert "short_x16" in rewritten
    assert program.agrees(rewritten)["each"] == 2
