/* Four different nests under one label. Usage: kernels [SIDE] */
#include <stdio.h>
#include <stdlib.h>

static void scale(int count, double *a) {
#pragma loopwright loop=kernel
    for (int i = 0; i < count; i++)
        a[i] = 0.5 * a[i] + 0.25;
}

static void transpose(int n, double (*a)[n], double (*b)[n]) {
#pragma loopwright loop=kernel
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            b[i][j] = a[j][i];
}

static void running_sums(int n, double (*a)[n]) {
#pragma loopwright loop=kernel
    for (int row = 0; row < n; row++)
        for (int column = 1; column <= row; column++)
            a[row][column] += 0.5 * a[row][column - 1];
}

static void times_vector(int n, double (*a)[n], const double *x, double *y) {
#pragma loopwright loop=kernel
    for (int i = 0; i < n; i++) {
        y[i] = 0;
        for (int j = 0; j < n; j++)
            y[i] += a[i][j] * x[j];
    }
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 2000, count = n * n;
    double *a = calloc(2 * (size_t)count + n + 1, sizeof *a);
    if (!a)
        return 1;
    double *b = a + count, *y = b + count;
    for (int c = 0; c < count; c++)
        a[c] = (double)(c % 97) / 97;

    scale(count, a);
    transpose(n, (void *)a, (void *)b);
    running_sums(n, (void *)b);
    times_vector(n, (void *)b, a, y);

    double checksum = 0;
    for (int i = 0; i < n; i++)
        checksum += y[i] * (i % 7 + 1);
    printf("checksum: %.10g\n", checksum);
    free(a);
    return 0;
}
