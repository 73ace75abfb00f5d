/* A clock that only the versions move, by the costs of the $SCENE. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static long now = 1, runs[4], last;

int clock_gettime(clockid_t clock, struct timespec *time) {
    *time = (struct timespec){now / 1000000000, now % 1000000000};
    return 0;
}

static int is(const char *scene) { return !strcmp(getenv("SCENE"), scene); }

static long drawn(long below) {
    static unsigned long state;
    if (!state)
        state = getenv("SEED") ? atol(getenv("SEED")) : 1;
    state = state * 6364136223846793005UL + 1442695040888963407UL;
    return (long)(state >> 33) % below;
}

long size_of(long call) {
    if (is("levels"))
        return call % 20 == 19 ? 100000 : 100 << call % 4;
    if (is("shrinking"))
        return 100000 - 4 * call;
    if (is("scattered"))
        return (1000 + drawn(1000)) << drawn(8);
    return is("tiny") ? 2 : is("unknown") ? 0 : is("long") ? 10000000 : 10000;
}

void spend(long version, long size, long call) {
    static const long usual[] = {100, 12, 10, 14}, small[] = {100, 12, 30, 6}, tiny[] = {8, 12, 12, 12};
    static const long level[] = {1000, 1000, 990, 1005}, plain[] = {10, 15, 15, 15};
    const long *costs = is("tiny") ? tiny : is("level") ? level : is("plain") ? plain : usual;
    long time = (is("levels") && size < 1000 ? small : costs)[version] * size;
    if (is("noisy"))
        time += time * drawn(10) / 100 + (drawn(10) ? 0 : 4000000) + (version == 2 && !runs[2] ? 10000000 : 0);
    if (is("alternating") && call % 2)
        time += time / 10;
    now += time;
    runs[last = version]++;
}

void tell(void) { printf("%ld %ld %ld %ld %ld\n", last, runs[0], runs[1], runs[2], runs[3]); }
