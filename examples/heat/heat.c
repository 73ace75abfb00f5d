/* Heat spreading through a cube, by a seven-point stencil. Usage: heat [SIDE [STEPS]] */
#include <stdio.h>
#include <stdlib.h>

static void step(int n, double (*now)[n][n], double (*next)[n][n]) {
#pragma loopwright loop=heat
    for (int z = 1; z < n - 1; z++)
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < n - 1; x++)
                next[z][y][x] = 0.25 * now[z][y][x] + 0.125 * (now[z - 1][y][x] + now[z + 1][y][x] +
                                                               now[z][y - 1][x] + now[z][y + 1][x] +
                                                               now[z][y][x - 1] + now[z][y][x + 1]);
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 256, steps = argc > 2 ? atoi(argv[2]) : 10;
    size_t count = (size_t)n * n * n;
    double *cells = calloc(2 * count + 1, sizeof *cells);
    if (!cells)
        return 1;
    double *now = cells, *next = cells + count;
    for (size_t c = 0; c < count; c++)
        now[c] = next[c] = (double)(c % 101) / 101;

    for (int t = 0; t < steps; t++) {
        step(n, (void *)now, (void *)next);
        double *old = now;
        now = next;
        next = old;
    }

    double checksum = 0;
    for (size_t c = 0; c < count; c++)
        checksum += now[c] * (double)(c % 7 + 1);
    printf("checksum: %.10g\n", checksum);
    free(cells);
    return 0;
}
