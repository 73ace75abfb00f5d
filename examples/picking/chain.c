/* Steps a Markov chain forwards from many starting points at once. Usage: chain [STATES [STARTS [STEPS]]] */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void step(int states, int starts, const double *odds, const double *now, double *next) {
#pragma loopwright loop=step
    for (int to = 0; to < states; to++)
        for (int s = 0; s < starts; s++) {
            next[to * starts + s] = 0;
            for (int from = 0; from < states; from++)
                next[to * starts + s] += odds[to * states + from] * now[from * starts + s];
        }
}

static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int argc, char **argv) {
    int states = argc > 1 ? atoi(argv[1]) : 128, starts = argc > 2 ? atoi(argv[2]) : states;
    long steps = argc > 3 ? atol(argv[3]) : 300;
    size_t count = (size_t)states * starts;
    double *odds = calloc((size_t)states * states + 2 * count + 1, sizeof *odds);
    if (!odds)
        return 1;
    double *now = odds + (size_t)states * states, *next = now + count;
    for (int from = 0; from < states; from++) {
        double total = 0;
        for (int to = 0; to < states; to++)
            total += odds[to * states + from] = to == from ? 100.0 * states : 1 + (7 * to + 3 * from) % 11;
        for (int to = 0; to < states; to++)
            odds[to * states + from] /= total;
    }
    for (int s = 0; s < starts; s++)
        now[s % states * starts + s] = 1;

    double began = seconds();
    for (long t = 0; t < steps; t++) {
        step(states, starts, odds, now, next);
        double *old = now;
        now = next;
        next = old;
    }
    fprintf(stderr, "seconds: %.6f\n", seconds() - began);

    double checksum = 0;
    for (size_t c = 0; c < count; c++)
        checksum += now[c] * (double)(c % 7 + 1);
    printf("checksum: %.10g\n", checksum);
    free(odds);
    return 0;
}
