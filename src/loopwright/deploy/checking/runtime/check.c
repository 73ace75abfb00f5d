/* The course of a checked call. The code around a nest calls

       begin, variable and writes for what it may change, listed, turn until the original's turn has come, and end.

   The variant runs twice and the original once, each from the same memory. The first run only warms the caches.
   Every checked object file holds this runtime. The entry points are weak and hidden, so that a program, and each
   shared library, uses one copy. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "nests.h"
#include "sampling.h"
#include "memory.h"
#include "comparing.h"
#include "copying.h"
#include "report.h"

#define ENTRY __attribute__((weak, visibility("hidden"))) void

extern int omp_in_parallel(void) __attribute__((weak));

/* What the code around the nest does next. Its `variables` are taken from their copies in the first two. */
enum turn { UNCHECKED, VARIANT, ORIGINAL, ORIGINAL_BESIDE_COPY };

enum stage { IDLE, LISTING, WARMING, TIMING_VARIANT, TIMING_ORIGINAL, AWAITING_COPY };

/* A copy of the process shares this with the program. */
struct outcome {
    int is_in_variant, is_complete, guards_passed;
    long variant_ns, original_ns;
    struct difference difference;
};

static __thread struct call {
    enum stage stage;
    struct nest *nest;
    long number, began, since;
    int is_due, is_listed;
    struct ranges ranges;
    char *images;
    struct outcome *outcome;
    struct copy copy;
} call;

static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
static int has_own_threads, may_fork;

static int is_in_team(void)
{
    return omp_in_parallel && omp_in_parallel();
}

/* The images: before the call, and after the variant. */
static size_t room_for_images(void)
{
    return 2 * call.ranges.bytes + 1;
}

static void start_afresh(void)
{
    one_at_a_time = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (struct nest *nest = nests; nest; nest = nest->next)
        nest->tally = (struct tally){0};
}

static void set_up(void)
{
    const char *calls = getenv("LOOPWRIGHT_CHECK_CALLS");
    checks_every_call = calls && !strcmp(calls, "all");
    if (calls && *calls && !checks_every_call)
        dprintf(STDERR_FILENO, "loopwright check: LOOPWRIGHT_CHECK_CALLS can only be `all`; calls are sampled\n");
    prepare_report();
    /* A fork can spoil memory that is registered with a network card. */
    may_fork = !rank || (access("/dev/infiniband", F_OK) && access("/dev/cxi0", F_OK));
    pthread_atfork(NULL, NULL, start_afresh);
}

__attribute__((destructor(101))) static void report_all(void)
{
    for (struct nest *nest = nests; nest && !is_copy; nest = nest->next)
        report(nest, print_figures);
}

static enum turn conclude(enum fate fate)
{
    struct tally *tally = &call.nest->tally;
    const struct outcome *outcome = call.outcome;
    tally->fates[fate]++;
    if (fate == COMPARED) {
        tally->guards_passed += outcome->guards_passed;
        tally->variant_ns += outcome->variant_ns;
        tally->original_ns += outcome->original_ns;
    }
    if (fate <= FAILED && is_worse(&outcome->difference, &tally->worst)) {
        int is_news = tally->worst.verdict != WRONG && outcome->difference.verdict == WRONG;
        tally->worst = outcome->difference;
        tally->worst_call = call.number;
        if (is_news)
            report(call.nest, print_difference);
    }
    if (call.images)
        munmap(call.images, room_for_images());
    if (call.outcome)
        munmap(call.outcome, sizeof *call.outcome);
    charge(call.nest, call.began);
    return UNCHECKED;
}

static void release(void)
{
    forget(&call.ranges);
    call.stage = IDLE;
    pthread_mutex_unlock(&one_at_a_time);
}

static enum turn run(enum stage stage)
{
    restore(&call.ranges, call.images);
    call.stage = stage;
    call.outcome->is_in_variant = stage != TIMING_ORIGINAL;
    call.since = now();
    return stage == TIMING_ORIGINAL ? ORIGINAL : VARIANT;
}

/* An OpenMP library cannot start threads in a copy of the process, so code that uses it is checked in place. */
static enum turn first_turn(void)
{
    int is_new = call.is_listed && is_new_size(call.nest, call.ranges.bytes), is_shared = 0;
    int in_place = !may_fork || (call.nest->traits & USES_OPENMP && omp_in_parallel);
    if (!call.is_due && !is_new)
        return UNCHECKED;
    if (!call.is_listed)
        return conclude(UNFORESEEN);
    if (in_place && (is_in_team() || __atomic_load_n(&has_own_threads, __ATOMIC_RELAXED)))
        return conclude(AMONG_THREADS);
    struct ranges writable = writable_part(&call.ranges, &is_shared);
    forget(&call.ranges);
    call.ranges = writable;
    if (is_shared)
        return conclude(SHARED);
    call.outcome = mapped(sizeof *call.outcome, MAP_SHARED);
    call.images = mapped(room_for_images(), MAP_PRIVATE);
    if (call.ranges.is_incomplete || !call.outcome || !call.images || !(in_place || make_copy(&call.copy)))
        return conclude(NO_ROOM);
    if (!in_place && !is_copy) {
        call.stage = AWAITING_COPY;
        call.since = now();
        return ORIGINAL_BESIDE_COPY;
    }
    save(&call.ranges, call.images);
    return run(WARMING);
}

static enum fate fate_after(int signal)
{
    struct difference *difference = &call.outcome->difference;
    if (call.outcome->is_complete)
        return COMPARED;
    if (!call.outcome->is_in_variant || signal == SIGKILL)
        return NO_ROOM;
    *difference = (struct difference){WRONG, __builtin_infl(), "the variant left the region or ended the program"};
    if (signal == SIGALRM)
        strcpy(difference->example, "the variant took far longer than the original, and was stopped");
    else if (signal)
        snprintf(difference->example, sizeof difference->example, "the variant crashed (%s)", strsignal(signal));
    return FAILED;
}

ENTRY loopwright_check_enlist(long id, const char *label, int traits)
{
    int saved = errno;
    if (!nests)
        set_up();
    add_nest(id, label, traits);
    errno = saved;
}

ENTRY loopwright_check_begin(long id, int *is_wanted)
{
    static __thread int is_known_thread;
    struct nest *nest = nest_with(id);
    *is_wanted = 0;
    if (!nest || call.stage != IDLE)
        return;
    if (!is_known_thread && !is_in_team() && syscall(SYS_gettid) != getpid())
        __atomic_store_n(&has_own_threads, 1, __ATOMIC_RELAXED);
    is_known_thread = 1;
    long number = __atomic_add_fetch(&nest->tally.calls, 1, __ATOMIC_RELAXED), present = now();
    if (number == 1)
        __atomic_add_fetch(&nests_in_use, 1, __ATOMIC_RELAXED);
    int due = is_due(nest, number, present);
    if ((*is_wanted = due || has_come(&nest->next_look, present)))
        call = (struct call){.stage = LISTING, .nest = nest, .number = number, .began = present, .is_due = due};
}

ENTRY loopwright_check_writes(unsigned long first, unsigned long end, int real_size)
{
    int saved = errno;
    add_range(&call.ranges, (struct range){first, end, real_size});
    errno = saved;
}

ENTRY loopwright_check_variable(const void *copy, long bytes, int real_size)
{
    loopwright_check_writes((unsigned long)copy, (unsigned long)copy + bytes, real_size);
}

ENTRY loopwright_check_listed(void)
{
    call.is_listed = 1;
}

ENTRY loopwright_check_guards(int passed)
{
    call.outcome->guards_passed = passed != 0;
}

ENTRY loopwright_check_turn(int *turn)
{
    int saved = errno;
    if (call.stage == LISTING) {
        postpone(&call.nest->next_look, call.began);
        pthread_mutex_lock(&one_at_a_time);
        call.began = now();
        if ((*turn = first_turn()) == UNCHECKED)
            release();
    } else if (call.stage == WARMING) {
        *turn = run(TIMING_VARIANT);
    } else {
        call.outcome->variant_ns = now() - call.since;
        call.outcome->is_in_variant = 0;
        save(&call.ranges, call.images + call.ranges.bytes);
        *turn = run(TIMING_ORIGINAL);
    }
    errno = saved;
}

ENTRY loopwright_check_end(void)
{
    int saved = errno;
    long time = now() - call.since;
    if (call.stage == TIMING_ORIGINAL) {
        const char *variant = call.images + call.ranges.bytes;
        call.outcome->original_ns = time;
        call.outcome->difference = compare(&call.ranges, call.images, variant, call.nest->traits & EXACT);
        call.outcome->is_complete = 1;
    }
    if (is_copy)
        vanish();
    conclude(fate_after(call.stage == AWAITING_COPY ? await_copy(&call.copy, time) : 0));
    release();
    errno = saved;
}
