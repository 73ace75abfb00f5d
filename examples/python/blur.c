/* Blurs an image with a small filter, walking down its columns. Usage: blur [SIDE [TAPS]] */
#include <stdio.h>
#include <stdlib.h>

static void blur(int n, int taps, const float *weight, const float *in, float *out) {
#pragma loopwright loop=blur short(tap)
    for (int x = 0; x < n; x++)
        for (int y = 0; y <= n - taps; y++)
            for (int tap = 0; tap < taps; tap++)
                out[y * n + x] += weight[tap] * in[(y + tap) * n + x];
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 2000, taps = argc > 2 ? atoi(argv[2]) : 5;
    size_t count = (size_t)n * n;
    float *in = calloc(2 * count + taps + 1, sizeof *in);
    if (!in)
        return 1;
    float *out = in + count, *weight = out + count;
    for (size_t c = 0; c < count; c++)
        in[c] = (float)(c % 251);
    for (int tap = 0; tap < taps; tap++)
        weight[tap] = (float)(tap % 3 + 1) / 8;

    blur(n, taps, weight, in, out);

    double checksum = 0;
    for (size_t c = 0; c < count; c++)
        checksum += out[c] * (double)(c % 7 + 1);
    printf("checksum: %.10g\n", checksum);
    free(in);
    return 0;
}
