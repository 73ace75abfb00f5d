/* Heat spreads over a plate, one direction at a time: each step smooths along the rows and transposes the grid.
 * The shape of the tiles and the order within them change the speed, and never the answer.
 *
 * usage: diffusion [SIZE [STEPS]]
 */
#include <stdio.h>
#include <stdlib.h>

#include "loopwright_online.h"

enum { READING, WRITING };

static int lesser(int a, int b)
{
    return a < b ? a : b;
}

static double smoothed(const double *at)
{
    return 0.25 * (at[-1] + at[1]) + 0.5 * at[0];
}

static void advance(int n, const double *restrict from, double *restrict to, int rows, int columns, int along)
{
    for (int top = 1; top < n - 1; top += rows)
        for (int left = 1; left < n - 1; left += columns) {
            int bottom = lesser(top + rows, n - 1), right = lesser(left + columns, n - 1);
            if (along == READING)
                for (long i = top; i < bottom; i++)
                    for (long j = left; j < right; j++)
                        to[j * n + i] = smoothed(&from[i * n + j]);
            else
                for (long j = left; j < right; j++)
                    for (long i = top; i < bottom; i++)
                        to[j * n + i] = smoothed(&from[i * n + j]);
        }
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 1024, steps = argc > 2 ? atoi(argv[2]) : 3000;
    size_t cells = n > 0 ? (size_t)n * n : 1;
    double *grid[2] = {calloc(cells, sizeof(double)), calloc(cells, sizeof(double))}, sum = 0;
    if (!grid[0] || !grid[1])
        return 1;
    for (size_t i = 0; i < cells; i++)
        grid[0][i] = grid[1][i] = 1 + i * i % 97;

    int rows = 64, columns = 64, along = READING;
    loopwright_search *search = loopwright_join("diffusion");
    loopwright_integer(search, "rows", &rows, 4, 256, 4);
    loopwright_integer(search, "columns", &columns, 4, 256, 4);
    loopwright_word(search, "along", &along, "reading writing");

    for (int step = 0; step < steps; step++) {
        loopwright_fetch(search);
        advance(n, grid[step % 2], grid[1 - step % 2], rows, columns, along);
        loopwright_report_time(search);
    }
    loopwright_leave(search);

    for (size_t i = 0; i < cells; i++)
        sum += grid[steps > 0 && steps % 2][i] * (i % 7 + 1);
    printf("checksum %.17g\n", sum);
    free(grid[0]);
    free(grid[1]);
    return 0;
}
