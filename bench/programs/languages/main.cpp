#include <cstdio>
#include <cstdlib>

#include "matrix.hpp"

int main(int, char **argv) {
    const int n = std::atoi(argv[1]);
    Matrix a(n, n), b(n, n), c(n, n);
    for (int i = 0; i < n; ++i)
        for (int j = 0; j < n; ++j) {
            a(i, j) = (i * n + j) % 97 / 97.0;
            b(i, j) = (i * n + j) % 89 / 89.0;
        }
    multiply(a, b, c);
    std::printf("%g\n", c(n / 2, n / 3));
}
