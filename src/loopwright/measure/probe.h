/* Times regions and records what they write. probe.py holds the other side of `loopwright_board`.

   This is the first thing in a probed file, so the link needs no change and no macro of the user's can reach it. It
   includes no header, since one would fix the feature macros too early and could collide with the user's names.
   The entry points are weak: probed files share one copy, and the optimiser cannot look inside. */
#ifndef LOOPWRIGHT_PROBE
#define LOOPWRIGHT_PROBE
#pragma GCC system_header

#if defined LOOPWRIGHT_EXACT && (defined __FAST_MATH__ || defined __ASSOCIATIVE_MATH__ || \
    defined __RECIPROCAL_MATH__ || defined __NO_SIGNED_ZEROS__ || __FINITE_MATH_ONLY__)
#error "these flags change the arithmetic"
#endif

/* Each nest counts its own visits, so that every nest of a region gets sampled. A build that only times has no
   watching code at all: an address that escapes could slow the loop. */
#ifdef LOOPWRIGHT_TIME_ONLY
#define loopwright_watching(id) 0
#else
#define loopwright_watching(id) __extension__({ static long loopwright_visits; loopwright_wanted(id, &loopwright_visits); })
#endif

#ifdef __cplusplus
extern "C" {
#endif

int loopwright_wanted(int id, long *visits);
void loopwright_watch(int id, const void *start, long bytes, int kind);
void loopwright_size(int id, int key, long value);
void loopwright_begin(int id);
void loopwright_end(int id, int variant_ran, double flops);
int loopwright_rehearsing(void);
int loopwright_sampling(int id, long work);
int loopwright_experiment(int id, int copies, int ran);
void loopwright_value(int id, long value);
void loopwright_trips(int id, int loop, long trips, long weight);
int loopwright_gap(int id, int loop);
void loopwright_turn(int id, int loop, int is_trip);
void loopwright_tally(int id, int loop, long entries, long trips, long least, long most);

/* A plain build links probe.c, which is compiled only once. A trial's library uses the probe of the program. */
#ifndef LOOPWRIGHT_LINKED

/* Inlining or vectorising these would add to the build of every trial. An `optimize` attribute would save more, but it
   changes how gcc compiles the user's functions too. */
#define LOOPWRIGHT_RARE __attribute__((cold, noinline))

struct loopwright_time { long seconds, nanoseconds; };
extern int loopwright_clock_gettime(int, struct loopwright_time *) __asm__("clock_gettime");
extern char *loopwright_getenv(const char *) __asm__("getenv");
extern int loopwright_openat(int, const char *, int, ...) __asm__("openat");
extern int loopwright_close(int) __asm__("close");
extern int loopwright_ftruncate(int, long) __asm__("ftruncate");
extern void *loopwright_mmap(void *, unsigned long, int, int, int, long) __asm__("mmap");
extern long loopwright_pread(int, void *, unsigned long, long) __asm__("pread");
extern long loopwright_pwrite(int, const void *, unsigned long, long) __asm__("pwrite");
extern long loopwright_readv(int, const void *, int) __asm__("readv");
extern int loopwright_fcntl(int, int, ...) __asm__("fcntl");
extern long loopwright_syscall(long, ...) __asm__("syscall");
extern int loopwright_yield(void) __asm__("sched_yield");
extern int loopwright_snprintf(char *, unsigned long, const char *, ...) __asm__("snprintf");
extern int *loopwright_errno(void) __asm__("__errno_location");
extern void loopwright_exit(int) __asm__("_exit");
/* What pthread_atfork does, without the library that older systems need for it. */
extern int loopwright_at_fork(void (*)(void), void (*)(void), void (*)(void), void *)
    __asm__("__register_atfork") __attribute__((weak));
extern void *loopwright_module __asm__("__dso_handle") __attribute__((visibility("hidden")));

enum {
    loopwright_monotonic = 1, loopwright_cwd = -100, loopwright_read_write = 2, loopwright_create = 0100,
    loopwright_protection = 3, loopwright_shared = 1, loopwright_page = 4096,
    loopwright_regions = 4096, loopwright_ranges = 1 << 20, loopwright_ranges_of_a_call = 1 << 14,
    loopwright_longest_range = 1 << 30, loopwright_marks = 128, loopwright_sizes = 128,
    loopwright_private_memory = 0x22, loopwright_duplicate = 1030, loopwright_high_descriptor = 900,
    loopwright_events = 12, loopwright_copies = 1024, loopwright_ranks = 256, loopwright_line = 64
};

struct loopwright_orders { long sample_bytes, watched_call, last_call, delay, late_call; };

/* What all regions of a run share. The first `vital_events` are counted however much that slows the program. */
struct loopwright_setting {
    long filler_bytes, copies, copy, system_call, event_count, vital_events;
    long event[loopwright_events][8];
};

/* The call that was under way when the region's time passed a multiple of its `quantum`. */
struct loopwright_mark { long call, nanoseconds, flops; };

/* A value that a size parameter had in a watched call. `key` stands for its name. */
struct loopwright_seen { long key, value; };

struct loopwright_region {
    long begun, ended, variant_calls, fallback_calls, first_variant_call, flops, nanoseconds, inside_since;
    long bytes_taken, open_ranges, first_at, last_at, quantum, mark_count;
    long aside_calls, aside_variant_calls, aside_fallback_calls, aside_nanoseconds;
    long nanoseconds_by_power[51];
    struct loopwright_mark mark[loopwright_marks];
    long size_count;
    struct loopwright_seen size[loopwright_sizes];
    long weight, lost_events, counted[loopwright_events][3], counted_before[loopwright_events][3];
};

/* The image from before the call lies at `offset` in the file of images, and the one from after it right behind. */
struct loopwright_range { long region, call, start, bytes, kind, offset, ended, variant_ran; };

static volatile struct loopwright_board {
    struct loopwright_orders orders[loopwright_regions];
    struct loopwright_setting setting;
    char on_main_thread[loopwright_regions];
    long range_count, image_bytes;
    struct loopwright_region region[loopwright_regions];
    struct loopwright_range range[loopwright_ranges];
} *loopwright_board;

static char loopwright_folder[4096], loopwright_own_rank[32];
static __thread int loopwright_counting;
static __thread long loopwright_aside_since;

LOOPWRIGHT_RARE static const char *loopwright_rank(void)
{
    static const char *const names[] = {
        "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID", "MV2_COMM_WORLD_RANK", "SLURM_PROCID"
    };
    unsigned i;
    for (i = 0; i < sizeof names / sizeof *names; i++)
        if (loopwright_getenv(names[i]))
            return loopwright_getenv(names[i]);
    return "0";
}

LOOPWRIGHT_RARE static int loopwright_open(const char *folder, const char *name, const char *rank)
{
    char path[4096];
    loopwright_snprintf(path, sizeof path, "%s/%s.%s", folder, name, rank);
    return loopwright_openat(loopwright_cwd, path, loopwright_read_write | loopwright_create, 0600);
}

/* Each MPI rank has a board of its own, and takes its orders from that of rank 0. The calling thread will count. */
LOOPWRIGHT_RARE static void loopwright_attach_to(const char *folder)
{
    int board = loopwright_open(folder, "board", loopwright_rank()), first = loopwright_open(folder, "board", "0");
    void *mapped;
    loopwright_ftruncate(board, sizeof *loopwright_board);
    mapped = loopwright_mmap(0, sizeof *loopwright_board, loopwright_protection, loopwright_shared, board, 0);
    if ((long)mapped != -1) {
        loopwright_board = (struct loopwright_board *)mapped;
        loopwright_pread(first, mapped, sizeof loopwright_board->orders + sizeof loopwright_board->setting, 0);
        loopwright_snprintf(loopwright_folder, sizeof loopwright_folder, "%s", folder);
        loopwright_snprintf(loopwright_own_rank, sizeof loopwright_own_rank, "%s", loopwright_rank());
        loopwright_counting = 1;
    }
    loopwright_close(board);
    loopwright_close(first);
}

/* A forked worker is counted as another thread is, since its calls would be mixed up with its parent's. */
static void loopwright_step_aside(void)
{
    loopwright_counting = 0;
}

/* Probed files share them, like the entry points. */
__attribute__((weak)) int loopwright_counters[loopwright_events];

/* They open before any thread starts, so that all are counted. High numbers leave the program's own as they were. */
LOOPWRIGHT_RARE static void loopwright_open_counters(void)
{
    struct loopwright_setting *setting = (struct loopwright_setting *)&loopwright_board->setting;
    int saved = *loopwright_errno(), i;
    for (i = 0; i < setting->event_count && !loopwright_counters[i]; i++) {
        int low = loopwright_syscall(setting->system_call, setting->event[i], 0L, -1L, -1L, 0L);
        loopwright_counters[i] = loopwright_fcntl(low, loopwright_duplicate, loopwright_high_descriptor);
        loopwright_close(low);
    }
    *loopwright_errno() = saved;
}

/* Open MPI passes on to other nodes only the variables with this prefix. */
__attribute__((constructor)) static void loopwright_attach(void)
{
    if (loopwright_getenv("OMPI_LOOPWRIGHT_RUN"))
        loopwright_attach_to(loopwright_getenv("OMPI_LOOPWRIGHT_RUN"));
    if (loopwright_board)
        loopwright_open_counters();
    if (loopwright_at_fork)
        loopwright_at_fork(0, 0, loopwright_step_aside, &loopwright_module);
}

static long loopwright_now(void)
{
    struct loopwright_time now;
    loopwright_clock_gettime(loopwright_monotonic, &now);
    return now.seconds * 1000000000 + now.nanoseconds;
}

#include "values.h"
#include "experiments.h"

/* The kernel does the reading, so a page that is not mapped leaves a hole in the file instead of a crash.
   The file is not kept open: the program may close it, and get the same number for one of its own. */
LOOPWRIGHT_RARE static void loopwright_dump(long start, long bytes, long offset)
{
    int saved = *loopwright_errno(), images = loopwright_open(loopwright_folder, "images", loopwright_own_rank);
    long done = 0;
    while (done < bytes) {
        long written = loopwright_pwrite(images, (const void *)(start + done), bytes - done, offset + done);
        done += written > 0 ? written : loopwright_page - ((start + done) & (loopwright_page - 1));
    }
    loopwright_close(images);
    *loopwright_errno() = saved;
}

/* Other threads are counted only for a region that the main thread does not run, and nothing is watched there. */
static int loopwright_is_aside(int id)
{
    return loopwright_board && !loopwright_board->on_main_thread[id];
}

__attribute__((weak)) int loopwright_wanted(int id, long *visits)
{
    volatile struct loopwright_region *region;
    volatile struct loopwright_orders *orders;
    long visit;
    if (!loopwright_counting)
        return 0;
    region = &loopwright_board->region[id];
    orders = &loopwright_board->orders[id];
    visit = ++*visits;
    if (region->begun + 1 == orders->watched_call || region->begun + 1 == orders->late_call)
        return 1;
    if (!orders->sample_bytes || visit & (visit - 1))
        return 0;
    return visit == 1 || region->bytes_taken < orders->sample_bytes;
}

__attribute__((weak)) void loopwright_watch(int id, const void *start, long bytes, int kind)
{
    volatile struct loopwright_region *region = &loopwright_board->region[id];
    volatile struct loopwright_range *range;
    long slot;
    /* A scatter has a range for each element, and would leave no room for other regions. */
    if (region->open_ranges && loopwright_board->range_count - region->open_ranges >= loopwright_ranges_of_a_call - 1)
        return;
    if (bytes <= 0 || (slot = __sync_fetch_and_add(&loopwright_board->range_count, 1)) >= loopwright_ranges)
        return;
    if (bytes > loopwright_longest_range)
        bytes = loopwright_longest_range;
    range = &loopwright_board->range[slot];
    range->region = id;
    range->call = region->begun + 1;
    range->start = (long)start;
    range->bytes = bytes;
    range->kind = kind;
    range->offset = __sync_fetch_and_add(&loopwright_board->image_bytes, 2 * bytes);
    region->bytes_taken += 2 * bytes + loopwright_page;
    if (!region->open_ranges)
        region->open_ranges = slot + 1;
    loopwright_dump(range->start, bytes, range->offset);
}

__attribute__((weak)) void loopwright_size(int id, int key, long value)
{
    volatile struct loopwright_region *region = &loopwright_board->region[id];
    long i;
    for (i = 0; i < region->size_count; i++)
        if (region->size[i].key == key && region->size[i].value == value)
            return;
    if (i < loopwright_sizes) {
        region->size[i].key = key;
        region->size[i].value = value;
        region->size_count = i + 1;
    }
}

/* Returns how many calls this one stands for, or 0 if it is not timed. Emptying the caches takes milliseconds, so
   each doubling of the calls gets only 16 cold ones. They fall unevenly, lest they all be of one nest. */
LOOPWRIGHT_RARE static long loopwright_chill(long earlier_calls)
{
    static volatile char *filler;
    long bytes = loopwright_board->setting.filler_bytes, i;
    long stride = earlier_calls < 32 ? 1 : 1L << (59 - __builtin_clzl(earlier_calls));
    if ((earlier_calls ^ (earlier_calls / stride * stride * 0x9e3779b97f4a7c15UL >> 32)) & (stride - 1))
        return 0;
    if (!filler) {
        filler = (char *)loopwright_mmap(0, bytes, loopwright_protection, loopwright_private_memory, -1, 0);
        for (i = 0; i < bytes; i += loopwright_page)
            filler[i] = 1;
    }
    for (i = 0; i < bytes; i += loopwright_line)
        i += filler[i] >> 1;
    return stride;
}

/* A copy that is ahead waits for the same rank of the others, unless it has only just done so. The one that is last
   never waits. If copies take different ways and one waits in vain, it goes on alone. */
LOOPWRIGHT_RARE static void loopwright_meet(void)
{
    static volatile struct meeting {
        long started, padding[7], gone[loopwright_copies];
        struct { long calls, padding[7]; } seat[loopwright_ranks][loopwright_copies];
    } *meeting;
    static long rank, next;
    long now = loopwright_now(), calls, copy;
    if (!meeting) {
        int file = loopwright_open(loopwright_folder, "meeting", "0");
        const char *digit;
        meeting = (struct meeting *)loopwright_mmap(0, sizeof *meeting, loopwright_protection, loopwright_shared, file, 0);
        loopwright_close(file);
        for (digit = loopwright_own_rank; *digit; digit++)
            rank = (10 * rank + (*digit & 15)) % loopwright_ranks;
    }
    calls = __sync_add_and_fetch(&meeting->seat[rank][loopwright_board->setting.copy].calls, 1);
    if (now < next)
        return;
    for (copy = 0; copy < loopwright_board->setting.copies; copy++)
        while (meeting->seat[rank][copy].calls < calls && !meeting->gone[copy]) {
            if (loopwright_now() - now > 4000000000 + now - meeting->started) {
                next = ~0UL >> 1;
                return;
            }
            loopwright_yield();
        }
    next = loopwright_now() + 200000;
}

/* Adds what has been counted since the last time, `weight` times over. */
LOOPWRIGHT_RARE static void loopwright_count(volatile struct loopwright_region *region, long weight)
{
    long now[3], i, part;
    int saved = *loopwright_errno();
    struct { long *start, bytes; } into;
    into.start = now;
    into.bytes = sizeof now;
    for (i = 0; i < loopwright_board->setting.event_count; i++) {
        if (region->lost_events >> i & 1 || loopwright_readv(loopwright_counters[i], &into, 1) != sizeof now)
            region->lost_events |= 1L << i;
        else
            for (part = 0; part < 3; part++) {
                region->counted[i][part] += weight * (now[part] - region->counted_before[i][part]);
                region->counted_before[i][part] = now[part];
            }
    }
    *loopwright_errno() = saved;
}

/* Reading counters takes microseconds, so they are given up once the calls prove to be many and short. */
LOOPWRIGHT_RARE static void loopwright_prepare(volatile struct loopwright_region *region)
{
    volatile struct loopwright_setting *setting = &loopwright_board->setting;
    int saved = *loopwright_errno();
    region->weight = setting->filler_bytes ? loopwright_chill(region->begun - 1) : 1;
    if (setting->copies)
        loopwright_meet();
    if (region->ended >= 64 && region->nanoseconds < 250000 * region->ended)
        region->lost_events |= -(1L << setting->vital_events);
    if (~region->lost_events)
        loopwright_count(region, 0);
    *loopwright_errno() = saved;
}

__attribute__((weak)) void loopwright_begin(int id)
{
    volatile struct loopwright_region *region;
    if (!loopwright_counting) {
        loopwright_aside_since = loopwright_is_aside(id) ? loopwright_now() : 0;
        return;
    }
    region = &loopwright_board->region[id];
    if (!region->begun++) {
        loopwright_board->on_main_thread[id] = 1;
        region->first_at = loopwright_now();
    }
    if (~region->lost_events || loopwright_board->setting.filler_bytes || loopwright_board->setting.copies)
        loopwright_prepare(region);
    region->inside_since = loopwright_now();
}

LOOPWRIGHT_RARE static void loopwright_close_ranges(int id, int variant_ran)
{
    volatile struct loopwright_region *region = &loopwright_board->region[id];
    long slot;
    for (slot = region->open_ranges - 1; slot < loopwright_board->range_count && slot < loopwright_ranges; slot++) {
        volatile struct loopwright_range *range = &loopwright_board->range[slot];
        if (range->region == id && range->call == region->begun) {
            loopwright_dump(range->start, range->bytes, range->offset + range->bytes);
            range->variant_ran = variant_ran > 0;
            range->ended = 1;
        }
    }
    region->open_ranges = 0;
}

/* When the marks run out, every other one goes, so they stay evenly spread over the region's time. */
static void loopwright_set_marks(volatile struct loopwright_region *region, long nanoseconds, long flops)
{
    struct loopwright_mark *mark = (struct loopwright_mark *)region->mark;
    long i;
    if (!region->quantum)
        region->quantum = 1;
    while (region->nanoseconds >= (region->mark_count + 1) * region->quantum) {
        if (region->mark_count == loopwright_marks) {
            for (i = 0; i < loopwright_marks / 2; i++)
                mark[i] = mark[2 * i + 1];
            region->mark_count = loopwright_marks / 2;
            region->quantum = 2 * region->quantum;
            continue;
        }
        i = region->mark_count++;
        mark[i].call = region->begun;
        mark[i].nanoseconds = nanoseconds;
        mark[i].flops = flops;
    }
}

/* Spinning shows on clocks of processor time too. Every call takes twice as long, so every timer around one moves. */
LOOPWRIGHT_RARE static long loopwright_held_up(long since, long delay)
{
    long now = loopwright_now(), until = now + (now - since) + delay;
    while (now < until)
        now = loopwright_now();
    return now;
}

static void loopwright_end_aside(int id, int variant_ran)
{
    volatile struct loopwright_region *region = &loopwright_board->region[id];
    long earlier = __sync_fetch_and_add(&region->aside_calls, 1), delay = loopwright_board->orders[id].delay;
    long now = delay ? loopwright_held_up(loopwright_aside_since, earlier ? 0 : delay) : loopwright_now();
    __sync_fetch_and_add(&region->aside_nanoseconds, now - loopwright_aside_since);
    __sync_fetch_and_add(&region->aside_variant_calls, variant_ran > 0);
    __sync_fetch_and_add(&region->aside_fallback_calls, !variant_ran);
}

/* `variant_ran` is 1 if the guards passed, 0 if they failed, and -1 for a nest that was not rewritten. */
__attribute__((weak)) void loopwright_end(int id, int variant_ran, double flops)
{
    volatile struct loopwright_region *region;
    volatile struct loopwright_orders *orders;
    long now, since, ended, spent;
    if (!loopwright_counting) {
        if (loopwright_aside_since)
            loopwright_end_aside(id, variant_ran);
        return;
    }
    now = loopwright_now();
    region = &loopwright_board->region[id];
    orders = &loopwright_board->orders[id];
    since = region->inside_since ? region->inside_since : now;
    if (orders->delay)
        now = loopwright_held_up(since, region->ended ? 0 : orders->delay);
    region->inside_since = 0;
    if (~region->lost_events)
        loopwright_count(region, region->weight);
    region->nanoseconds += spent = (now - since) * region->weight;
    region->last_at = now;
    loopwright_end_case(id, spent);
    loopwright_set_marks(region, spent, (long)flops);
    ended = ++region->ended;
    if (!(ended & (ended - 1)))
        region->nanoseconds_by_power[__builtin_ctzl(ended)] = region->nanoseconds;
    region->fallback_calls += !variant_ran;
    if (variant_ran > 0 && !region->variant_calls++)
        region->first_variant_call = region->begun;
    region->flops += (long)flops;
    if (region->open_ranges)
        loopwright_close_ranges(id, variant_ran);
    if (ended == orders->last_call)
        loopwright_exit(0);
}

#endif
#ifdef __cplusplus
}
#endif
#endif
