void product(int m, int n, int k, const double *a, const double *b, double *c)
{
#pragma loopwright loop=product
    for (int i = 0; i < m; i++)
        for (int p = 0; p < k; p++)
            for (int j = 0; j < n; j++)
                c[i * n + j] += a[i * k + p] * b[p * n + j];
}
