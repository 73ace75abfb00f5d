#include <stdio.h>
#include <stdlib.h>

void stencil(int n, const float *a, float *b)
{
#pragma loopwright loop=stencil
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++)
            b[i * n + j] = 0.5f * a[i * n + j] + 0.125f * (a[i * n + j - 1] + a[i * n + j + 1] + a[(i - 1) * n + j] + a[(i + 1) * n + j]);
}

/* Takes the number of calls and the size. Small whole numbers keep every sum exact. */
int main(int argc, char **argv)
{
    int n = atoi(argv[2]);
    float *a = malloc(4L * n * n), *b = calloc(n, 4L * n);
    for (int k = 0; k < n * n; k++)
        a[k] = k % 13;
    for (int call = 0; call < atoi(argv[1]); call++)
        stencil(n, a, b);
    for (int k = n; k < n * n - n; k++)
        if (b[k] != (k % n && k % n < n - 1 ? a[k] / 2 + (a[k - 1] + a[k + 1] + a[k - n] + a[k + n]) / 8 : 0))
            return fputs("the answer is wrong\n", stderr), 1;
    free(a), free(b);
    return 0;
}
