/* Runs a function on random operands, in each of several cases. Those with a weight are timed.
   With LOOPWRIGHT_RECORD set, it writes the results to the file LOOPWRIGHT_ANSWERS; otherwise it compares with those.
   A call that takes more than LOOPWRIGHT_LIMIT seconds ends the program. `real` is defined in front of this text. */
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>

enum { WRONG = 3, CANARIES = 16, CHUNK = 4096, MOST_CALLS = 20001, FEWEST_CALLS = 3, MARGIN = 64 };
static const double ENOUGH_SECONDS = 0.1, LONG_SECONDS = 0.5;

/* A role is 'i' for an input, 'o' for a result and 'b' for both. */
extern const int loopwright_cases;
extern const double loopwright_weights[];
extern const char loopwright_roles[], *const loopwright_names[];
long loopwright_length(int which, int operand);
void loopwright_call(int which, real **operands);

static int which, count;
static real **operands, **saved;
static FILE *answers;
static double limit, largest_difference;

static void *needed(void *room)
{
    if (!room) {
        perror("the harness");
        exit(1);
    }
    return room;
}

/* The elements after the end show whether anything is written there. */
static long length(int operand) { return loopwright_length(which, operand) + CANARIES; }

static real *copy(int operand)
{
    return memcpy(needed(malloc(length(operand) * sizeof(real))), operands[operand], length(operand) * sizeof(real));
}

/* Every other small case has negative numbers too. The rest stay where roots and logarithms are defined. */
static void prepare(void)
{
    real offset = which % 2 && !loopwright_weights[which] ? 0.5 : 0;
    unsigned long state = 1 + which;
    for (int o = 0; o < count; o++) {
        long n = length(o);
        free(operands[o]), free(saved[o]);
        real *data = operands[o] = needed(malloc(n * sizeof(real)));
        for (long e = 0; e < n; e++) {
            state = state * 6364136223846793005u + 1442695040888963407u;
            data[e] = (real)((long)(state >> 11) + 1) * 0x1p-53 - offset;
        }
        saved[o] = loopwright_roles[o] == 'b' ? copy(o) : NULL;
    }
}

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + 1e-9 * t.tv_nsec;
}

static void stop_after(double seconds)
{
    struct itimerval timer = {{0, 0}, {(long)seconds, (long)(1e6 * (seconds - (long)seconds))}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

static double call(void)
{
    for (int o = 0; o < count; o++)
        if (saved[o]) memcpy(operands[o], saved[o], length(o) * sizeof(real));
    double start = now();
    loopwright_call(which, operands);
    return now() - start;
}

/* How far the results move when all is rounded up, or down, tells how much another order of the sums may change. */
static void record(void)
{
    real *nearest[count];
    double scale[count], spread[count];
    call();
    for (int o = 0; o < count; o++) {
        nearest[o] = loopwright_roles[o] == 'i' ? NULL : copy(o), scale[o] = spread[o] = 0;
        for (long e = 0, n = nearest[o] ? length(o) - CANARIES : 0; e < n; e++)
            if (isfinite(nearest[o][e]) && fabs(nearest[o][e]) > scale[o]) scale[o] = fabs(nearest[o][e]);
    }
    for (int up = 0; up < 2; up++) {
        fesetround(up ? FE_UPWARD : FE_DOWNWARD);
        call();
        fesetround(FE_TONEAREST);
        for (int o = 0; o < count; o++)
            for (long e = 0, n = nearest[o] ? length(o) : 0; e < n; e++)
                if (isfinite(nearest[o][e]) && fabs(operands[o][e] - nearest[o][e]) > spread[o])
                    spread[o] = fabs(operands[o][e] - nearest[o][e]);
    }
    for (int o = 0; o < count; o++) {
        double head[] = {scale[o], MARGIN * (spread[o] + scale[o] * (sizeof(real) == 4 ? 0x1p-24 : 0x1p-53))};
        if (nearest[o] && !(fwrite(head, sizeof head, 1, answers) && fwrite(nearest[o], length(o) * sizeof(real), 1, answers)))
            needed(NULL);
        free(nearest[o]);
    }
}

static void compare(int operand)
{
    static real wanted[CHUNK];
    double head[2], worst = 0;
    long n = length(operand);
    if (!fread(head, sizeof head, 1, answers)) needed(NULL);
    for (long start = 0; start < n; start += CHUNK) {
        long part = n - start < CHUNK ? n - start : CHUNK;
        const real *found = operands[operand] + start;
        if (!fread(wanted, part * sizeof(real), 1, answers)) needed(NULL);
        for (long e = 0; e < part; e++) {
            if (found[e] == wanted[e] || (isnan(found[e]) && isnan(wanted[e]))) continue;
            double difference = fabs(found[e] - wanted[e]);
            if (!(difference <= head[1]) || start + e >= n - CANARIES) {
                printf("element %ld of %s is %.17g, and %.17g in the unfused loops\n", start + e,
                       loopwright_names[operand], (double)found[e], (double)wanted[e]);
                exit(WRONG);
            }
            worst = difference > worst ? difference : worst;
        }
    }
    if (head[0] > 0 && worst / head[0] > largest_difference) largest_difference = worst / head[0];
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_time(double first)
{
    static double times[MOST_CALLS];
    int calls = 0;
    if (first > LONG_SECONDS) return first;
    for (double start = now(); calls < FEWEST_CALLS || (calls < MOST_CALLS && now() - start < ENOUGH_SECONDS);)
        times[calls++] = call();
    qsort(times, calls, sizeof *times, ascending);
    return times[calls / 2];
}

int main(void)
{
    int is_recording = getenv("LOOPWRIGHT_RECORD") != NULL;
    double seconds = 0, times[loopwright_cases];
    count = strlen(loopwright_roles), limit = atof(needed(getenv("LOOPWRIGHT_LIMIT")));
    operands = needed(calloc(count, sizeof *operands)), saved = needed(calloc(count, sizeof *saved));
    answers = needed(fopen(needed(getenv("LOOPWRIGHT_ANSWERS")), is_recording ? "wb" : "rb"));
    for (which = 0; which < loopwright_cases; which++) {
        int is_timed = loopwright_weights[which] > 0;
        prepare();
        if (is_recording) {
            record();
            continue;
        }
        stop_after(is_timed ? limit : 0);
        double first = call();
        stop_after(0);
        for (int o = 0; o < count; o++)
            if (loopwright_roles[o] != 'i') compare(o);
        if (is_timed) seconds += loopwright_weights[which] * (times[which] = median_time(first));
    }
    if (fclose(answers)) needed(NULL);
    for (which = 0; which < loopwright_cases && !is_recording; which++)
        if (loopwright_weights[which]) printf("took %.4g ", times[which]);
    printf("seconds %.9g difference %g\n", seconds, largest_difference);
    return 0;
}
