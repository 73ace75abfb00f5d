/* C[a][b][i][j] += T[a][e][i][m] V[e][b][m][j], a contraction of two tensors over two indices. */
#include "data.h"

void contract(int n, double t[n][n][n][n], double v[n][n][n][n], double c[n][n][n][n])
{
#pragma loopwright loop=contraction
    for (int a = 0; a < n; a++)
        for (int b = 0; b < n; b++)
            for (int i = 0; i < n; i++)
                for (int j = 0; j < n; j++)
                    for (int e = 0; e < n; e++)
                        for (int m = 0; m < n; m++)
                            c[a][b][i][j] += t[a][e][i][m] * v[e][b][m][j];
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 30, count = n * n * n * n;
    void *t = FILLED(double, count), *v = FILLED(double, count), *c = FILLED(double, count);
    contract(n, t, v, c);
    return show_double(c, count);
}
