/* Plain char is unsigned on these processors, long double is another format, and with an argument two arrays overlap. */
#include <stdio.h>
enum { N = 53 };
char code[N][N];
double a[N * N + 1], b[N * N], c[N * N];
long double weight[N];

static void mix(int n, double *out, const double *left, const double *right) {
#pragma loopwright loop=mix
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                out[i * n + j] += left[i * n + k] * right[k * n + j] + code[k][j] / 3;
}

int main(int count, char **words) {
    for (int e = 0; e < N * N; e++) code[e / N][e % N] = (char)(e * 7), b[e] = 1.0 / (e + 1), c[e] = 1e-4 * (e % 11);
    mix(N, a, count > 1 ? a + 1 : b, c);
#pragma loopwright loop=weigh
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++)
            if (code[i][j] > 100) weight[j] += a[i * N + j] / 7.0L;
    for (int e = 0; e < N * N; e++) printf("%a %La\n", a[e], weight[e % N]);
}
