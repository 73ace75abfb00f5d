#include <math.h>
#include <stdio.h>
#include <stdlib.h>

void product(int n, const float *a, const float *b, float *c)
{
#pragma loopwright loop=product
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            float sum = 0;
            for (int k = 0; k < n; k++)
                sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
}

/* Takes the number of calls and the sizes. Small whole numbers keep every sum exact. */
int main(int argc, char **argv)
{
    for (int word = 2; word < argc; word++) {
        int n = atoi(argv[word]);
        float *a = malloc(4L * n * n), *b = malloc(4L * n * n), *c = malloc(4L * n * n);
        for (int k = 0; k < n * n; k++)
            a[k] = k % 7 - 2, b[k] = k % 11 - 4, c[k] = NAN;
        for (int call = 0; call < atoi(argv[1]); call++)
            product(n, a, b, c);
        for (int at = n * n - 1; at >= 0; at -= n + n / 3 + 1) {
            float sum = 0;
            for (int k = 0; k < n; k++)
                sum += a[at / n * n + k] * b[k * n + at % n];
            if (sum != c[at])
                return fputs("the answer is wrong\n", stderr), 1;
        }
        free(a), free(b), free(c);
    }
    return 0;
}
