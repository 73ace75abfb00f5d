/* Linked with --wrap, it times a program's calls of the online library, and the steps between them.
 * For the steps before and after convergence, it prints their number, and the seconds spent in calls and in steps. */
#include <stdio.h>
#include <time.h>

#include "loopwright_online.h"

int __real_loopwright_fetch(loopwright_search *search);
void __real_loopwright_report_time(loopwright_search *search);
void __real_loopwright_leave(loopwright_search *search);

enum { STEPS_BETWEEN_LOOKS = 64 };

static struct {
    long steps;
    double calls, work;
} phases[2];
static int converged;
static double fetched;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

int __wrap_loopwright_fetch(loopwright_search *search)
{
    double start = now();
    int changed = __real_loopwright_fetch(search);
    fetched = now();
    phases[converged].calls += fetched - start;
    return changed;
}

void __wrap_loopwright_report_time(loopwright_search *search)
{
    double start = now();
    __real_loopwright_report_time(search);
    phases[converged].calls += now() - start;
    phases[converged].work += start - fetched;
    if (++phases[converged].steps % STEPS_BETWEEN_LOOKS == 0)
        converged = loopwright_converged(search);
}

void __wrap_loopwright_leave(loopwright_search *search)
{
    for (int phase = 0; phase < 2; phase++)
        printf("phase %ld %.9f %.9f\n", phases[phase].steps, phases[phase].calls, phases[phase].work);
    __real_loopwright_leave(search);
}
