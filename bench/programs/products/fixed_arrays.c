/* C = A B on global arrays whose size is a macro. */
#include "data.h"

#ifndef N
#define N 700
#endif

double a[N][N], b[N][N], c[N][N];

int main(void)
{
    fill_double(a, N * N);
    fill_double(b, N * N);
#pragma loopwright loop=fixed_arrays
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) {
            c[i][j] = 0;
            for (int k = 0; k < N; k++)
                c[i][j] += a[i][k] * b[k][j];
        }
    return show_double(c, N * N);
}
