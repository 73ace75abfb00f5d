/* Which calls are checked: the first ones, those whose number is a power of two, those of a new size, and as many
   others as time allows. */

/* Checking may take a twentieth of the run, and so may looking at sizes. Up to a second's worth can be saved up. */
enum { TIME_SHARE = 20, SECOND = 1000000000 };

/* The first calls of a nest are all checked, until the process has spent this long on checking. */
enum { FIRST_CALLS = 32, FIRST_SECONDS = 5 };

static int checks_every_call, nests_in_use;
static long time_spent;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static int has_come(const long *time, long present)
{
    return __atomic_load_n(time, __ATOMIC_RELAXED) <= present;
}

/* Puts `time` off to pay for what has been done `since`. */
static void postpone(long *time, long since)
{
    long from = has_come(time, since - SECOND) ? since - SECOND : *time;
    long sharing = __atomic_load_n(&nests_in_use, __ATOMIC_RELAXED);
    __atomic_store_n(time, from + (now() - since) * TIME_SHARE * sharing, __ATOMIC_RELAXED);
}

static int is_due(const struct nest *nest, long call, long present)
{
    int is_early = call <= FIRST_CALLS && has_come(&time_spent, (long)FIRST_SECONDS * SECOND);
    return checks_every_call || is_early || !(call & (call - 1)) || has_come(&nest->next_check, present);
}

static void charge(struct nest *nest, long since)
{
    __atomic_add_fetch(&time_spent, now() - since, __ATOMIC_RELAXED);
    postpone(&nest->next_check, since);
}

/* Once there have been many sizes, only another power of two counts as new. */
static int is_new_size(struct nest *nest, unsigned long bytes)
{
    unsigned long magnitude = 1UL << __builtin_clzl(bytes | 1), known = nest->magnitudes;
    nest->magnitudes |= magnitude;
    for (unsigned long k = 0; k < nest->size_count; k++)
        if (nest->sizes[k] == bytes)
            return 0;
    if (nest->size_count == EXACT_SIZES)
        return !(known & magnitude);
    nest->sizes[nest->size_count++] = bytes;
    return 1;
}
