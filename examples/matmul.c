/* The textbook matrix product. Try: loopwright tune matmul.c -- 1000 */
#include <stdio.h>
#include <stdlib.h>

void matmul(int n, const double *a, const double *b, double *c) {
#pragma loopwright loop=matmul
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = 0; k < n; k++)
                sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 1000;
    size_t count = (size_t)n * n;
    double *a = malloc((3 * count + 1) * sizeof *a), *b = a + count, *c = b + count;
    if (!a)
        return 1;
    for (size_t x = 0; x < count; x++) {
        a[x] = (double)(x % 97) / 97;
        b[x] = (double)(x % 89) / 89;
        c[x] = 0;
    }

    matmul(n, a, b, c);

    double total = 0;
    for (size_t x = 0; x < count; x++)
        total += c[x];
    printf("sum of the product: %.10g\n", total);
    free(a);
    return 0;
}
