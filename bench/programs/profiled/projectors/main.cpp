// Argument: 1 for real coefficients, or 2 for complex ones. Prints the kernel's seconds, and a hash of its results.
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <vector>

void project(int parts, int waves, int projectors, const double *form, const double *coefficient, double *wave);

static std::vector<double> filled(int count)
{
    std::vector<double> values(count);
    for (int e = 0; e < count; e++)
        values[e] = 1.0 / (1 + e % 23);
    return values;
}

int main(int, char **argv)
{
    const int waves = 400003, projectors = 18, parts = std::atoi(argv[1]);
    auto form = filled(waves * projectors), coefficient = filled(parts * projectors), wave = filled(2 * waves);
    std::clock_t start = std::clock();
    for (int call = 0; call < 20; call++)
        project(parts, waves, projectors, form.data(), coefficient.data(), wave.data());
    double seconds = double(std::clock() - start) / CLOCKS_PER_SEC;
    unsigned long hash = 0;
    for (std::size_t b = 0; b < wave.size() * sizeof(double); b++)
        hash = hash * 31 + reinterpret_cast<unsigned char *>(wave.data())[b];
    std::printf("%f\n%lu\n", seconds, hash);
}
