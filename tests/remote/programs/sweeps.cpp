#include <cstdio>
#include <vector>

int main(int count, char **) {
    const int n = count > 1 ? 7 : 61;
    std::vector<float> u(n * n), v(n * n);
    for (int e = 0; e < n * n; e++) u[e] = 1.0f / (1 + e % 17);
#pragma loopwright loop=sweeps
    for (int t = 0; t < 9; t++) {
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++)
                v[i * n + j] = 0.3f * u[(i - 1) * n + j] + 0.3f * u[(i + 1) * n + j] + 0.4f * u[i * n + j - 1];
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++)
                u[i * n + j] = v[i * n + j] > 0.2f ? v[i * n + j + 1] : 2 * v[i * n + j];
    }
    for (float each : u) std::printf("%a\n", each);
}
