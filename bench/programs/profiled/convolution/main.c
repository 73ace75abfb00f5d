/* Arguments: the filter's size and the stride. Prints the kernel's seconds, and a hash of its results. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void layer(int filters, int channels, int side, int size, int stride, const float *in, const float *weight, float *out);

static float *filled(int count)
{
    float *values = malloc(count * sizeof *values);
    for (int e = 0; e < count; e++)
        values[e] = (float)rand() / RAND_MAX - 0.5f;
    return values;
}

int main(int argc, char **argv)
{
    enum { FILTERS = 32, CHANNELS = 32, SIDE = 64 };
    int size = atoi(argv[1]), stride = atoi(argv[2]), row = (SIDE - 1) * stride + size;
    float *in = filled(CHANNELS * row * row), *weight = filled(FILTERS * CHANNELS * size * size);
    float *out = filled(FILTERS * SIDE * SIDE);
    clock_t start = clock();
    for (int call = 0; call < 4; call++)
        layer(FILTERS, CHANNELS, SIDE, size, stride, in, weight, out);
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    unsigned long hash = 0;
    for (size_t b = 0; b < FILTERS * SIDE * SIDE * sizeof *out; b++)
        hash = hash * 31 + ((unsigned char *)out)[b];
    printf("%f\n%lu\n", seconds, hash);
}
