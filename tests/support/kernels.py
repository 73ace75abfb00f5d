"""Nests of several shapes as a user's recipe gets them, called at sizes that leave remainders."""

from support.nests import Program

from loopwright.steps.storage import with_private_scalars

SIZES = (0, 1, 2, 3, 8, 9, 17)
CHECKED = ["-fopenmp", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

I, J, K = (f"for (int {c} = 0; {c} < n; {c}++)" for c in "ijk")  # noqa: E741
PRODUCT = f"{I} {J} {K} c[i*n + j] += a[i*n + k] * b[k*n + j];"
SUMMED = f"{I} {J} {{ t = 0; {K} t += a[i*n + k] * b[k*n + j]; c[i*n + j] = t; }}"
SCALED = f"{I} {{ {J} c[i*n + j] *= x; {K} {J} c[i*n + j] += a[i*n + k] * b[k*n + j]; }}"
TRIANGLE = f"{I} {{ for (int j = 0; j < i; j++) b[i] -= a[i*n + j] * b[j]; b[i] /= 3; }}"
DIAGONAL = "for (int i = 1; i < n; i++) for (int j = 0; j < n - 1; j++) a[i*n + j] += a[(i-1)*n + j+1];"
INNER = "for (int j = 1; j < n - 1; j++)"
SEIDEL = f"{I} {INNER} a[j] = (a[j-1] + a[j] + a[j+1]) / 3;"
JACOBI = f"{I} {{ {INNER} b[j] = (a[j-1] + a[j+1]) / 2; {INNER} a[j] = b[j]; }}"
SCRATCH = f"{I} {{ {J} c[j] = a[i*n + j]; {J} b[i*n + j] = c[n-1-j]; }}"


class Kernel(Program):
    def __init__(self, folder, body, marker="loop=f", after="", before="", **settings):
        ending = "#pragma loopwright endblock" if marker.startswith("block") else ""
        kernel = (
            "#define W 3\nvoid f(int n, double x, double *a, double *b, double *c, unsigned *u) { double t = 7;\n"
            f'#pragma loopwright {marker}\n{body}\n{ending}\n{after} printf("%a\\n", t); }}'
        )
        calls = "".join(f"f({n}, {n % 2 + 0.5}, D[0], D[1], D[2], U[0]);" for n in SIZES)
        super().__init__(folder, kernel, before + calls, **settings)

    @property
    def nest(self):
        [nest] = self.plan.nests
        return with_private_scalars(nest)

    def code(self, nest):
        return self.plan.rewrite([nest]).code()

    def keeps_answer(self, nest):
        """The variant itself runs at all but the smallest sizes."""
        return self.agrees(nest, flags=CHECKED) >= len(SIZES) - 3
