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

#ifdef LOOPWRIGHT_UNFUSED
#ifdef __clang__
#pragma clang fp contract(off)
#else
#pragma GCC optimize("fp-contract=off")
#endif
#endif

#ifdef LOOPWRIGHT_STRICT
#ifdef __clang__
#pragma float_control(precise, on)
#pragma clang fp contract(off)
#else
#pragma GCC optimize("no-fast-math", "fp-contract=off")
#endif
#endif

/* Each nest counts its own visits, so that every nest of a region gets sampled. A build that only times has no
   watching code at all: an address that escapes could slow the loop. */
#ifdef LOOPWRIGHT_TIME_ONLY
#define loopwright_watching(id) 0
#else
#define loopwright_watching(id) __extension__({ static long loopwright_visits; loopwright_wanted(id, &loopwright_visits); })
#endif

struct loopwright_time { long seconds, nanoseconds; };
extern int loopwright_clock_gettime(int, struct loopwright_time *) __asm__("clock_gettime");
extern char *loopwright_getenv(const char *) __asm__("getenv");
extern int loopwright_openat(int, const char *, int, ...) __asm__("openat");
extern void *loopwright_mmap(void *, unsigned long, int, int, int, long) __asm__("mmap");
extern long loopwright_pwrite(int, const void *, unsigned long, long) __asm__("pwrite");
extern int *loopwright_errno(void) __asm__("__errno_location");
extern void loopwright_exit(int) __asm__("_exit");

enum {
    loopwright_monotonic = 1, loopwright_cwd = -100, loopwright_read_write = 2, loopwright_protection = 3,
    loopwright_shared = 1, loopwright_page = 4096,
    loopwright_regions = 4096, loopwright_ranges = 1 << 18, loopwright_longest_range = 1 << 30
};

struct loopwright_region {
    long sample_bytes, watched_call, last_call, delay;
    long begun, ended, variant_calls, fallback_calls, first_variant_call, flops, nanoseconds, inside_since;
    long bytes_taken, open_ranges;
    long nanoseconds_by_power[51];
};

/* The image from before the call lies at `offset` in the file of images, and the one from after it right behind. */
struct loopwright_range { long region, call, start, bytes, kind, offset, ended, variant_ran; };

static volatile struct loopwright_board {
    long range_count, image_bytes;
    struct loopwright_region region[loopwright_regions];
    struct loopwright_range range[loopwright_ranges];
} *loopwright_board;

static int loopwright_images;
static __thread int loopwright_counting;

/* Constructors run on the main thread, the only one that counts. */
__attribute__((constructor)) static void loopwright_attach(void)
{
    const char *board = loopwright_getenv("LOOPWRIGHT_BOARD"), *images = loopwright_getenv("LOOPWRIGHT_IMAGES");
    void *mapped;
    if (!board || !images)
        return;
    loopwright_images = loopwright_openat(loopwright_cwd, images, loopwright_read_write);
    mapped = loopwright_mmap(0, sizeof *loopwright_board, loopwright_protection, loopwright_shared,
                             loopwright_openat(loopwright_cwd, board, loopwright_read_write), 0);
    loopwright_board = (struct loopwright_board *)mapped;
    loopwright_counting = (long)mapped != -1;
}

static long loopwright_now(void)
{
    struct loopwright_time now;
    loopwright_clock_gettime(loopwright_monotonic, &now);
    return now.seconds * 1000000000 + now.nanoseconds;
}

/* The kernel does the reading, so a page that is not mapped leaves a hole in the file instead of a crash. */
static void loopwright_dump(long start, long bytes, long offset)
{
    int saved = *loopwright_errno();
    long done = 0;
    while (done < bytes) {
        long written = loopwright_pwrite(loopwright_images, (const void *)(start + done), bytes - done, offset + done);
        done += written > 0 ? written : loopwright_page - ((start + done) & (loopwright_page - 1));
    }
    *loopwright_errno() = saved;
}

__attribute__((weak)) int loopwright_wanted(int id, long *visits)
{
    volatile struct loopwright_region *region;
    long visit;
    if (!loopwright_counting)
        return 0;
    region = &loopwright_board->region[id];
    visit = ++*visits;
    if (region->begun + 1 == region->watched_call)
        return 1;
    if (!region->sample_bytes || visit & (visit - 1))
        return 0;
    return visit == 1 || region->bytes_taken < region->sample_bytes;
}

__attribute__((weak)) void loopwright_watch(int id, const void *start, long bytes, int kind)
{
    volatile struct loopwright_region *region = &loopwright_board->region[id];
    volatile struct loopwright_range *range;
    long slot;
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

__attribute__((weak)) void loopwright_begin(int id)
{
    if (!loopwright_counting)
        return;
    loopwright_board->region[id].begun++;
    loopwright_board->region[id].inside_since = loopwright_now();
    /* Spinning shows on clocks of processor time too. */
    if (loopwright_board->region[id].delay && loopwright_board->region[id].begun == 1)
        while (loopwright_now() - loopwright_board->region[id].inside_since < loopwright_board->region[id].delay)
            continue;
}

static void loopwright_close_ranges(int id, int variant_ran)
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

/* `variant_ran` is 1 if the guards passed, 0 if they failed, and -1 for a nest that was not rewritten. */
__attribute__((weak)) void loopwright_end(int id, int variant_ran, double flops)
{
    volatile struct loopwright_region *region;
    long now, since, ended;
    if (!loopwright_counting)
        return;
    now = loopwright_now();
    region = &loopwright_board->region[id];
    since = region->inside_since;
    region->inside_since = 0;
    if (since)
        region->nanoseconds += now - since;
    ended = ++region->ended;
    if (!(ended & (ended - 1)))
        region->nanoseconds_by_power[__builtin_ctzl(ended)] = region->nanoseconds;
    region->fallback_calls += !variant_ran;
    if (variant_ran > 0 && !region->variant_calls++)
        region->first_variant_call = region->begun;
    region->flops += (long)flops;
    if (region->open_ranges)
        loopwright_close_ranges(id, variant_ran);
    if (ended == region->last_call)
        loopwright_exit(0);
}

#endif
