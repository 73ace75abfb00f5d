/* The nests that are checked, and what has been found out about each. */

enum verdict { SAME, ROUNDING, UNCLEAR, WRONG };

/* `relative` is to the largest of the results beside it. `example` says what was seen, in words. */
struct difference {
    enum verdict verdict;
    long double relative;
    char example[200];
};

/* What became of a sampled call. */
enum fate { COMPARED, FAILED, UNFORESEEN, NO_ROOM, AMONG_THREADS, SHARED, FATES };

struct tally {
    long calls, fates[FATES], guards_passed, variant_ns, original_ns, worst_call;
    struct difference worst;
};

enum trait { HAS_GUARDS = 1, USES_OPENMP = 2, REASSOCIATED = 4, EXACT = 8 };

enum { BUCKETS = 256, EXACT_SIZES = 16 };

struct nest {
    long id;
    const char *label;
    int traits;
    struct nest *next, *next_in_bucket;
    struct tally tally;
    long next_check, next_look;
    unsigned long sizes[EXACT_SIZES], size_count, magnitudes;
};

static struct nest *nests, *buckets[BUCKETS];

static struct nest **bucket_of(long id)
{
    return &buckets[(unsigned long)id % (BUCKETS - 5)];
}

static struct nest *nest_with(long id)
{
    struct nest *nest = *bucket_of(id);
    while (nest && nest->id != id)
        nest = nest->next_in_bucket;
    return nest;
}

/* A nest in a header comes once from each file that includes it. */
static void add_nest(long id, const char *label, int traits)
{
    struct nest **last = &nests, *nest;
    if (nest_with(id) || !(nest = calloc(1, sizeof *nest)))
        return;
    *nest = (struct nest){.id = id, .label = label, .traits = traits, .next_in_bucket = *bucket_of(id)};
    while (*last)
        last = &(*last)->next;
    *last = *bucket_of(id) = nest;
}

static int is_worse(const struct difference *one, const struct difference *other)
{
    return one->verdict != other->verdict ? one->verdict > other->verdict : one->relative > other->relative;
}
