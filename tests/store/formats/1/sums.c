#include <stdio.h>
#include "size.h"

static double a[N][N], sums[N];

int main(void)
{
    for (int i = 0; i < N * N; i++)
        a[i / N][i % N] = i % 17 / 4.0;
#pragma loopwright loop=columns
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++)
            a[i][j] = 2 * a[i][j] + j;
#pragma loopwright loop=rows
    for (int j = 0; j < N; j++)
        for (int i = 0; i < N; i++)
            sums[i] += a[i][j];
    printf("%a\n", sums[1] + sums[N - 1]);
    return 0;
}
